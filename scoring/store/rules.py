"""Each experiment's rules."""

import msgspec
from sqlalchemy import delete, insert, select

from scoring.core.rules import Rules
from scoring.store import runs
from scoring.store.database import reading, writing
from scoring.store.encoding import to_json
from scoring.store.schema import experiment_rules


def rules_of(experiment: str) -> Rules:
    """Fetch an experiment's rules, which are empty until someone sets them."""
    query = select(experiment_rules.c.body).where(experiment_rules.c.experiment == experiment)
    with reading() as connection:
        return msgspec.json.decode(connection.scalar(query) or "{}", type=Rules)


def save(experiment: str, rules: Rules) -> None:
    """Replace an experiment's rules."""
    with writing(alone=True) as connection:
        connection.execute(delete(experiment_rules).where(experiment_rules.c.experiment == experiment))
        connection.execute(insert(experiment_rules).values(experiment=experiment, body=to_json(rules)))


def drop_unused() -> None:
    """Remove the rules of experiments that have no run left, so that whatever takes the name next starts clean."""
    with writing(alone=True) as connection:
        in_use = runs.experiments()
        connection.execute(delete(experiment_rules).where(experiment_rules.c.experiment.not_in(in_use)))
