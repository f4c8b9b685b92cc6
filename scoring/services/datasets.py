"""Adding datasets, and looking into them."""

from collections.abc import Sequence

import numpy as np
from cachetools.func import lru_cache

from scoring.analysis.rates import tag_values
from scoring.core.actors import Actor
from scoring.core.datasets import Dataset
from scoring.core.spec import ScorerSpec
from scoring.core.tables import Array
from scoring.core.text import shorten
from scoring.services.acts import acting
from scoring.services.sources import Source
from scoring.store import contents, datasets, saving, searching
from scoring.store.contents import cases_at
from scoring.store.datasets import get, latest, suggested_scorers, versions

__all__ = [
    "add",
    "cases_at",
    "count_recordings",
    "get",
    "latest",
    "listed",
    "matching",
    "suggest_scorers",
    "suggested_scorers",
    "tags",
    "versions",
]


def add(actor: Actor, source: Source, name: str) -> Dataset:
    """Store a source as the next version of `name`, whole or not at all; or return the version that equals it."""
    note, recorded = f"From {shorten(source.label, 200)}", acting(actor, "dataset.add", name.strip())
    return saving.add(name, source.rows, source=source.label, note=note, around=recorded)


def suggest_scorers(actor: Actor, dataset: Dataset, scorers: Sequence[ScorerSpec]) -> None:
    """Have the form of the dataset's next run start with these scorers."""
    with acting(actor, "dataset.suggest", dataset.label):
        datasets.suggest_scorers(dataset, scorers)


def listed() -> list[Dataset]:
    """List every version of every dataset, newest first."""
    return datasets.find()


def tags(dataset: Dataset) -> list[tuple[str, str]]:
    """List the tags, with their values, that a version's cases can be narrowed by."""
    return tag_values(contents.case_index(dataset))


def matching(dataset: Dataset, text: str = "", tag: tuple[str, str] | None = None) -> Sequence[int]:
    """Find the positions of the cases that show all the words of the text, and have the tag."""
    if not text and not tag:
        return range(dataset.facts.cases)
    found = _holding(dataset.id, dataset.created_at, text) if text else np.arange(dataset.facts.cases)
    positions: list[int] = (found[contents.case_index(dataset).tagged(*tag)[found]] if tag else found).tolist()
    return positions


def count_recordings(dataset: Dataset, position: int) -> int:
    """Count a case's recorded answers."""
    return int(contents.manifest_of(dataset).entries["recordings"][position])


@lru_cache(maxsize=16)
def _holding(dataset_id: int, _created_at: float, text: str) -> Array:
    return searching.search_cases(datasets.get(dataset_id), text)
