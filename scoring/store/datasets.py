"""Datasets: named series of versions that never change once stored."""

from __future__ import annotations

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct, structs
from sqlalchemy import Connection, Table, delete, func, insert, select, update

from scoring.core import settings
from scoring.core.cases import Case
from scoring.core.errors import InputError, ScoredeckError, ServiceError
from scoring.core.outcomes import Outcome, Row
from scoring.core.spec import DatasetFacts, ScorerSpec
from scoring.core.text import checked_name
from scoring.store.database import reading, writing
from scoring.store.encoding import pack_arrays, read_case, read_outcome, to_json, unpack_arrays
from scoring.store.queries import holds_text, insert_rows
from scoring.store.schema import cases, datasets, recorded_outcomes

if TYPE_CHECKING:
    from scoring.core.tables import CaseIndex
    from scoring.store.intake import Intake

PAGE = 500
# An import that has not ended after this long was killed.
_ABANDONED_AFTER_SECONDS = 24 * 3600


class Dataset(Struct):
    id: int
    name: str
    version: int
    note: str
    created_at: float
    content_hash: str
    cases_hash: str
    facts: DatasetFacts

    @property
    def label(self) -> str:
        return self.name if self.version == 1 else f"{self.name} (version {self.version})"

    def same_as(self, other: Dataset) -> bool:
        """The same cases under any file name, or two versions of one dataset."""
        return self.cases_hash == other.cases_hash or self.name == other.name


class Superseded(ScoredeckError):
    """Someone saved another version first."""


_COLUMNS = [datasets.c[name] for name in Dataset.__struct_fields__]
_read_facts = msgspec.json.Decoder(DatasetFacts).decode


def add(name: str, rows: Iterable[Row], *, source: str = "", note: str = "", after: Dataset | None = None) -> Dataset:
    """Store the rows as the next version of `name`, whole or not at all; or return the version that equals them.

    With `after`, the rows are an edit of that version, and `Superseded` is raised unless it is still the latest.
    """
    from scoring.store.intake import Intake

    name = checked_name(name, "dataset name")
    try:
        with tempfile.TemporaryFile(dir=settings.home()) as spool:
            intake = Intake(source or name, spool)
            intake.take(rows)
            with reading() as connection:
                same = _equal_version(connection, name, intake, after)
            return get(same or _write(name, note, intake, after))
    except OSError as error:
        raise ServiceError(f"{source or name} could not be stored: {error.strerror or error}.") from error


def get(dataset_id: int) -> Dataset:
    found = find(datasets.c.id == dataset_id)
    if not found:
        raise InputError(f"There is no dataset number {dataset_id}.")
    return found[0]


def versions(name: str) -> list[Dataset]:
    return find(datasets.c.name == name)


def find(*conditions: Any) -> list[Dataset]:
    """Newest first."""
    query = select(*_COLUMNS).where(datasets.c.version.is_not(None), *conditions).order_by(datasets.c.id.desc())
    with reading() as connection:
        return [Dataset(*row[:-1], _read_facts(row[-1])) for row in connection.execute(query)]  # type: ignore[call-arg]


def case_index(dataset_id: int) -> CaseIndex:
    from scoring.core.tables import CaseIndex

    with reading() as connection:
        packed = connection.execute(select(datasets.c.case_index).where(datasets.c.id == dataset_id)).scalar_one()
    return unpack_arrays(packed, CaseIndex)


def suggest_scorers(dataset: Dataset, scorers: Sequence[ScorerSpec]) -> None:
    with writing() as connection:
        connection.execute(
            update(datasets).where(datasets.c.id == dataset.id).values(suggested_scorers=to_json(scorers))
        )


def suggested_scorers(dataset: Dataset) -> list[ScorerSpec]:
    with reading() as connection:
        stored = connection.scalar(select(datasets.c.suggested_scorers).where(datasets.c.id == dataset.id))
    return msgspec.json.decode(stored or "[]", type=list[ScorerSpec])


def cases_at(dataset_id: int, positions: Sequence[int]) -> dict[int, Case]:
    query = select(cases.c.position, cases.c.body).where(cases.c.dataset == dataset_id, among(cases, positions))
    with reading() as connection:
        return {position: read_case(body) for position, body in connection.execute(query).all()}


def outcomes_at(table: Table, owner: int, positions: Sequence[int]) -> dict[int, dict[int, Outcome]]:
    """By position, then by repeat."""
    query = select(table.c.position, table.c.repeat, table.c.body).where(
        table.c.owner == owner, among(table, positions)
    )
    found: dict[int, dict[int, Outcome]] = defaultdict(dict)
    with reading() as connection:
        for position, repeat, body in connection.execute(query.order_by(table.c.position, table.c.repeat)).all():
            found[position][repeat] = read_outcome(body)
    return found


def rows(dataset: Dataset) -> Iterator[Row]:
    """The rows that would store this version again."""
    for positions in pages(range(dataset.facts.cases)):
        stored, recorded = cases_at(dataset.id, positions), outcomes_at(recorded_outcomes, dataset.id, positions)
        for position in positions:
            case = stored[position]
            place = f"case {position + 1}"
            if not recorded[position]:
                yield Row(case, None, place)
            for outcome in recorded[position].values():
                own = structs.replace(case, turns=outcome.turns) if outcome.turns else case
                yield Row(own, structs.replace(outcome, turns=None), place)


def search(dataset_id: int, text: str) -> list[int]:
    """The positions of the cases that hold the text anywhere."""
    return positions_holding(cases, cases.c.dataset == dataset_id, text)


def positions_holding(table: Table, owned: Any, text: str) -> list[int]:
    with reading() as connection:
        query = select(table.c.position).where(owned, holds_text(connection, table.c.body, text))
        return list(connection.scalars(query.order_by(table.c.position)))


def pages(positions: Sequence[int], size: int = PAGE) -> Iterator[Sequence[int]]:
    for start in range(0, len(positions), size):
        yield positions[start : start + size]


def among(table: Table, positions: Sequence[int]) -> Any:
    if isinstance(positions, range) and positions.step == 1:
        return table.c.position.between(positions.start, positions.stop - 1)
    return table.c.position.in_(positions)


def delete_in_steps(table: Table, owned: Any, case_count: int) -> None:
    """Short transactions, so that a large deletion holds up no run."""
    for positions in pages(range(case_count), 10_000):
        with writing() as connection:
            connection.execute(delete(table).where(owned, among(table, positions)))


def _equal_version(connection: Connection, name: str, intake: Intake, after: Dataset | None) -> int | None:
    named = (datasets.c.name == name) & datasets.c.version.is_not(None)
    equal = select(datasets.c.id).where(named, datasets.c.content_hash == intake.content_hash())
    if after:
        if connection.scalar(select(func.max(datasets.c.version)).where(named)) != after.version:
            raise Superseded(f"Someone has just saved a newer version of {name}.")
        equal = equal.where(datasets.c.id == after.id)
    found: int | None = connection.scalar(equal.order_by(datasets.c.id.desc()))
    return found


def _write(name: str, note: str, intake: Intake, after: Dataset | None) -> int:
    """Many short transactions, and a last one that makes the version visible."""
    _discard(datasets.c.created_at < time.time() - _ABANDONED_AFTER_SECONDS)
    unfinished = insert(datasets).values(
        name=name,
        note=note,
        created_at=time.time(),
        content_hash=intake.content_hash(),
        cases_hash=intake.cases_hash(),
        facts=to_json(intake.facts),
        case_index=pack_arrays(intake.index()),
    )
    with writing() as connection:
        new: int = connection.execute(unfinished.returning(datasets.c.id)).scalar_one()
    try:
        for case_rows, outcome_rows in intake.batches():
            with writing() as connection:
                insert_rows(connection, cases, [(new, *row) for row in case_rows])
                insert_rows(connection, recorded_outcomes, [(new, *row) for row in outcome_rows])
        with writing(alone=True) as connection:
            if same := _equal_version(connection, name, intake, after):
                return same
            latest = connection.scalar(select(func.max(datasets.c.version)).where(datasets.c.name == name))
            connection.execute(update(datasets).where(datasets.c.id == new).values(version=(latest or 0) + 1))
        return new
    finally:
        with suppress(ServiceError):
            _discard(datasets.c.id == new)


def _discard(condition: Any) -> None:
    """Remove versions that never became visible."""
    with reading() as connection:
        query = select(datasets.c.id, datasets.c.facts).where(datasets.c.version.is_(None), condition)
        unfinished = connection.execute(query).all()
    for dataset_id, facts in unfinished:
        count = _read_facts(facts).cases
        delete_in_steps(cases, cases.c.dataset == dataset_id, count)
        delete_in_steps(recorded_outcomes, recorded_outcomes.c.owner == dataset_id, count)
        with writing() as connection:
            connection.execute(delete(datasets).where(datasets.c.id == dataset_id))
