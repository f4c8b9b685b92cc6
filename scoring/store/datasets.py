"""The versions of each dataset. `contents` reads their cases, and `saving` makes new ones."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import select, update

from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.spec import DatasetFacts, ScorerSpec
from scoring.store.database import reading, writing
from scoring.store.encoding import to_json
from scoring.store.schema import datasets

_COLUMNS = [datasets.c[name] for name in Dataset.__struct_fields__]
_read_facts = msgspec.json.Decoder(DatasetFacts).decode


def get(dataset_id: int) -> Dataset:
    """Fetch one version by its number."""
    found = find(datasets.c.id == dataset_id)
    if not found:
        raise InputError(f"There is no dataset number {dataset_id}. It may have been deleted.")
    return found[0]


def versions(name: str) -> list[Dataset]:
    """List a dataset's versions, newest first."""
    return sorted(find(datasets.c.name == name), key=lambda dataset: -dataset.version)


def latest(name: str) -> Dataset:
    """Fetch a dataset's newest version."""
    if not (found := versions(name)):
        raise InputError(f"No stored dataset is named “{name}”. The Datasets page lists them.")
    return found[0]


def find(*conditions: Any) -> list[Dataset]:
    """List the versions that meet the conditions, newest first."""
    query = select(*_COLUMNS).where(datasets.c.version.is_not(None), *conditions).order_by(datasets.c.id.desc())
    with reading() as connection:
        return [Dataset(*row[:-1], _read_facts(row[-1])) for row in connection.execute(query)]  # type: ignore[call-arg]


def suggest_scorers(dataset: Dataset, scorers: Sequence[ScorerSpec]) -> None:
    """Keep the scorers that the form of the dataset's next run starts with."""
    with writing() as connection:
        connection.execute(
            update(datasets).where(datasets.c.id == dataset.id).values(suggested_scorers=to_json(scorers))
        )


def suggested_scorers(dataset: Dataset) -> list[ScorerSpec]:
    """Fetch the scorers that `suggest_scorers` kept."""
    with reading() as connection:
        stored = connection.scalar(select(datasets.c.suggested_scorers).where(datasets.c.id == dataset.id))
    return msgspec.json.decode(stored or "[]", type=list[ScorerSpec])
