"""Each experiment's rules."""

import msgspec
from sqlalchemy import select

from scoring.core.rules import Rules
from scoring.store.database import reading
from scoring.store.schema import experiment_rules


def rules_of(experiment: str) -> Rules:
    """Fetch an experiment's rules, which are empty until someone sets them."""
    query = select(experiment_rules.c.body).where(experiment_rules.c.experiment == experiment)
    with reading() as connection:
        return msgspec.json.decode(connection.scalar(query) or "{}", type=Rules)
