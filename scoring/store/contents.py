"""Reading a dataset version's cases and recorded outcomes."""

import threading
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from cachetools import LRUCache, cached
from msgspec import structs
from sqlalchemy import Table, select

from scoring.core.cases import Case
from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome, Row
from scoring.core.tables import Array, CaseIndex
from scoring.store.database import reading
from scoring.store.encoding import read_case, read_outcome
from scoring.store.manifests import ID, Manifest, page_slices
from scoring.store.queries import among, in_steps
from scoring.store.schema import dataset_pages, datasets, recordings, stored_cases

IDS_A_QUERY = 10_000
# Room for the largest dataset that a file can hold, and as much again.
_CASES_IN_MEMORY = 4_000_000


def pages_of(dataset: Dataset) -> dict[int, Manifest]:
    """Fetch a version's pages by id, in order."""
    c = dataset_pages.c
    found: dict[int, Manifest] = {}
    with reading() as connection:
        ids = np.frombuffer(connection.scalar(select(datasets.c.pages).where(datasets.c.id == dataset.id)) or b"", ID)
        for some in in_steps(ids.tolist(), IDS_A_QUERY):
            query = select(c.id, c.case_ids, c.recording_ids, c.entries, c.tag_sets).where(among(c.id, some))
            found |= {page: Manifest.from_columns(*columns) for page, *columns in connection.execute(query)}
    if not found or len(found) < len(ids):
        raise _deleted(dataset)
    return {page: found[page] for page in ids.tolist()}


@cached(LRUCache(_CASES_IN_MEMORY, len), key=lambda d: (d.id, d.created_at), condition=threading.Condition())
def manifest_of(dataset: Dataset) -> Manifest:
    """Fetch all that a version lists. Versions never change, so it is kept in memory."""
    return Manifest.joined(list(pages_of(dataset).values()))


def case_index(dataset: Dataset) -> CaseIndex:
    """Fetch what tells a version's cases apart, and their tags."""
    return manifest_of(dataset).index


def cases_at(dataset: Dataset, positions: Sequence[int]) -> list[Case]:
    """Fetch the cases at a page or so of positions, in the order given."""
    return list(map(read_case, _bodies(dataset, stored_cases, manifest_of(dataset).case_ids[list(positions)])))


def recordings_at(dataset: Dataset, positions: Sequence[int]) -> list[list[Outcome]]:
    """Fetch each of these cases' recorded outcomes."""
    chosen = manifest_of(dataset).take(positions)
    outcomes = map(read_outcome, _bodies(dataset, recordings, chosen.recording_ids))
    return [list(islice(outcomes, count)) for count in chosen.entries["recordings"].tolist()]


def read(dataset: Dataset, positions: Sequence[int]) -> Iterator[tuple[Case, list[Outcome]]]:
    """Yield the cases at any number of positions, each with its recorded outcomes."""
    for page in page_slices(manifest_of(dataset).entries["bytes"][np.asarray(positions, ID)]):
        yield from zip(cases_at(dataset, positions[page]), recordings_at(dataset, positions[page]), strict=True)


def rows(dataset: Dataset, positions: Sequence[int] | None = None) -> Iterator[Row]:
    """Yield the rows that would store these cases, or the whole version, again."""
    positions = range(dataset.facts.cases) if positions is None else positions
    for position, (case, recorded) in zip(positions, read(dataset, positions), strict=True):
        place = f"case {position + 1}"
        if not recorded:
            yield Row(case, None, place)
        for outcome in recorded:
            own = structs.replace(case, turns=outcome.turns) if outcome.turns else case
            yield Row(own, structs.replace(outcome, turns=None), place)


def _bodies(dataset: Dataset, table: Table, ids: Array) -> list[str]:
    wanted = ids.tolist()
    found: dict[int, str] = {}
    with reading() as connection:
        for some in in_steps(wanted, IDS_A_QUERY):
            found |= dict(connection.execute(select(table.c.id, table.c.body).where(among(table.c.id, some))).all())
        # Afterwards, as the numbers of a deleted version's content may have gone to other content by now.
        if connection.scalar(select(datasets.c.version).where(datasets.c.id == dataset.id)) is None:
            raise _deleted(dataset)
    return [found[number] for number in wanted]


def _deleted(dataset: Dataset) -> InputError:
    return InputError(f"The dataset “{dataset.name}” has been deleted.")
