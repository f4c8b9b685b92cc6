"""Checks a source's rows and sets them aside on disk, so that bad input never touches the store."""

import pickle
from array import array
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import xxhash
from msgspec import structs

from scoring.core import identity
from scoring.core.cases import Case
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome, Row
from scoring.core.spec import DatasetFacts
from scoring.core.tables import CaseIndex
from scoring.core.text import shorten
from scoring.store.encoding import encodable, outcome_columns, to_json

_BATCH_ROWS = 2000
_BATCH_CHARACTERS = 8_000_000

Columns = tuple[Any, ...]


class Intake:
    """Gives each row its case and repeat. It keeps a few numbers a case in memory, and the rest in `spool`."""

    def __init__(self, source: str, spool: IO[bytes] | None) -> None:
        self.facts = DatasetFacts()
        self._source = source
        self._spool = spool
        self._content = xxhash.xxh3_128()
        self._positions: dict[int, int] = {}
        self._places: list[str] = []
        self._keys, self._inputs, self._expectations, self._extras, self._recordings, self._tag_codes = (
            array("Q") for _ in range(6)
        )
        self._tag_sets: dict[tuple[tuple[str, str], ...], int] = {}
        self._cases: list[Columns] = []
        self._outcomes: list[Columns] = []
        self._characters = 0
        self._batches = 0

    def take(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._add(row)
            if len(self._cases) + len(self._outcomes) >= _BATCH_ROWS or self._characters >= _BATCH_CHARACTERS:
                self._set_aside()
        self._set_aside()
        if not self.facts.cases:
            raise InputError(f"{self._source} holds no cases.")
        self.facts.unrecorded_cases = self._recordings.count(0)

    def batches(self) -> Iterator[tuple[list[Columns], list[Columns]]]:
        """Rows for the cases and recorded outcomes, less their dataset column."""
        assert self._spool
        self._spool.seek(0)
        for _ in range(self._batches):
            yield pickle.load(self._spool)

    def content_hash(self) -> str:
        return self._content.hexdigest()

    def cases_hash(self) -> str:
        """The same for the same questions and expectations, in any order."""
        index = self.index()
        return xxhash.xxh3_128_hexdigest(np.sort(index.keys ^ index.expectations).tobytes())

    def index(self) -> CaseIndex:
        keys, expectations, extras = (np.array(a, np.uint64) for a in (self._keys, self._expectations, self._extras))
        tag_sets = [dict(tags) for tags in self._tag_sets]
        return CaseIndex(keys, expectations, extras, np.array(self._tag_codes, np.int32), tag_sets)

    def _add(self, row: Row) -> None:
        case, outcome = encodable(row.case), row.outcome
        asked = identity.input_digest(case)
        expected = identity.expectations_digest(case, asked), identity.extras_digest(case)
        named = bool(case.id)
        if not named:
            case = structs.replace(case, id=identity.derived_id(asked))
        key = identity.digest(case.id)
        position = self._positions.get(key)
        if position is None:
            position = self._add_case(case, row.place, key, asked, expected)
        elif asked != self._inputs[position]:
            raise self._clash(position, row, f"have the id “{shorten(case.id, 60)}” but different inputs")
        elif expected != (self._expectations[position], self._extras[position]):
            if outcome is None:
                same = f"the id “{shorten(case.id, 60)}”" if named else "the same input"
                raise self._clash(position, row, f"have {same} but different expectations")
            outcome = structs.replace(outcome, turns=case.turns)
        if outcome is not None:
            self._add_outcome(position, outcome)

    def _add_case(self, case: Case, place: str, key: int, asked: int, expected: tuple[int, int]) -> int:
        position = self._positions[key] = len(self._keys)
        self._places.append(place)
        self._keys.append(key)
        self._inputs.append(asked)
        self._expectations.append(expected[0])
        self._extras.append(expected[1])
        self._recordings.append(0)
        self._tag_codes.append(self._tag_sets.setdefault(tuple(sorted(case.tags.items())), len(self._tag_sets)))
        self._cases.append((position, self._noted(to_json(case))))
        calls = [len(turn.expected_tool_calls) for turn in case.turns if turn.expected_tool_calls is not None]
        facts = self.facts
        facts.cases += 1
        facts.turns += len(case.turns)
        facts.expected_tool_calls += sum(calls)
        facts.with_expected_tool_calls += bool(calls)
        facts.expecting_no_calls += bool(calls) and not any(calls)
        facts.with_expected_response += any(turn.expected_response is not None for turn in case.turns)
        return position

    def _add_outcome(self, position: int, outcome: Outcome) -> None:
        columns = outcome_columns(outcome)
        self._content.update(b"%d" % position)
        self._noted(columns[-1])
        self._outcomes.append((position, self._recordings[position], *columns))
        self._recordings[position] += 1
        self.facts.recordings += 1

    def _noted(self, body: str) -> str:
        self._content.update(body.encode())
        self._characters += len(body)
        return body

    def _set_aside(self) -> None:
        if self._spool:
            pickle.dump((self._cases, self._outcomes), self._spool)
            self._batches += 1
        self._cases, self._outcomes, self._characters = [], [], 0

    def _clash(self, position: int, row: Row, problem: str) -> InputError:
        return InputError(
            f"{self._source}: {self._places[position]} and {row.place} {problem}. Give each of them an id of its own."
        )


def count_rows(source: str, rows: Iterable[Row]) -> DatasetFacts:
    """Check and count a source without storing it."""
    intake = Intake(source, spool=None)
    intake.take(rows)
    return intake.facts
