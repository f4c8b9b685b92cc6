"""Checks a source's rows and sets them aside on disk, so that bad input never touches the store."""

import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import IO, Any

import msgspec
import numpy as np
from msgspec import structs

from scoring.core import identity, settings
from scoring.core.cases import Case
from scoring.core.errors import InputError, ServiceError
from scoring.core.outcomes import Outcome, Row
from scoring.core.spec import DatasetFacts
from scoring.core.text import checked_name, shorten
from scoring.store.encoding import outcome_columns, read_case, read_outcome, to_json
from scoring.store.manifests import ENTRY, ID, Manifest

_HASH_BYTES = 16
_SPOOL_BUFFER_BYTES = 2**18
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(tuple[Any, ...]).decode


class Intake:
    """A source's cases, checked and not yet stored. It keeps a few numbers a case in memory, and the rest on disk.

    In its manifest, negative ids stand for what is on disk.
    """

    def __init__(self, name: str, source: str, spool: IO[bytes] | None, rows: Iterable[Row]) -> None:
        self.name = name
        self.source = source
        self._spool = spool
        self._offsets = array("q", [0])
        self.manifest = _Collector(source, self).collect(rows)
        self.facts = self.manifest.facts()

    def set_aside(self, columns: tuple[Any, ...]) -> tuple[int, int, int]:
        """Keep a row for a table of content, whose last column is its body. Returns its id, digest and size."""
        body = columns[-1].encode()
        content_hash = sha256(body).digest()[:_HASH_BYTES]
        self._offsets.append(
            self._offsets[-1] + (self._spool.write(_pack((content_hash, *columns))) if self._spool else 0)
        )
        return 1 - len(self._offsets), int.from_bytes(content_hash[:8]), len(body)

    def row(self, spooled_id: int) -> tuple[Any, ...]:
        """Read back what `set_aside` kept: the hash, then the columns."""
        assert self._spool
        start, end = self._offsets[-spooled_id - 1], self._offsets[-spooled_id]
        self._spool.seek(start)
        return _unpack(self._spool.read(end - start))

    def read(self, positions: Sequence[int]) -> Iterator[tuple[Case, list[Outcome]]]:
        """Yield the cases at these positions, each with its recorded outcomes."""
        for position in positions:
            one = self.manifest.take([position])
            outcomes = [read_outcome(self.row(spooled)[-1]) for spooled in one.recording_ids.tolist()]
            yield read_case(self.row(int(one.case_ids[0]))[-1]), outcomes


class _Collector:
    """Gives each row its case and its repeat."""

    def __init__(self, source: str, intake: Intake) -> None:
        self._source = source
        self._set_aside = intake.set_aside
        self._positions: dict[int, int] = {}
        self._places: list[str] = []
        self._tag_sets: dict[tuple[tuple[str, str], ...], int] = {}
        self._fields = {name: array(ENTRY[name].char) for name in ENTRY.names or ()}
        self._inputs = array("Q")
        self._case_ids, self._recording_ids, self._recording_positions = array("q"), array("q"), array("q")

    def collect(self, rows: Iterable[Row]) -> Manifest:
        for row in rows:
            try:
                self._add(row.case, row)
            except UnicodeEncodeError:
                # Half a character cannot be hashed, so the case is taken as it will be read back.
                self._add(read_case(to_json(row.case)), row)
        entries = np.empty(len(self._places), ENTRY)
        for name, values in self._fields.items():
            entries[name] = values
        recording_ids = np.array(self._recording_ids, ID)[np.argsort(self._recording_positions, kind="stable")]
        return Manifest(np.array(self._case_ids, ID), recording_ids, entries, [dict(tags) for tags in self._tag_sets])

    def _add(self, case: Case, row: Row) -> None:
        outcome, asked = row.outcome, identity.input_digest(case)
        expected = identity.expectations_digest(case, asked), identity.extras_digest(case)
        named = bool(case.id)
        if not named:
            case = structs.replace(case, id=identity.derived_id(asked))
        key = identity.digest(case.id)
        position = self._positions.get(key)
        if position is None:
            position = self._positions[key] = len(self._places)
            self._places.append(row.place)
            self._inputs.append(asked)
            self._add_case(case, key, expected)
        elif asked != self._inputs[position]:
            raise self._clash(position, row, f"have the id “{shorten(case.id, 60)}” but different inputs")
        elif expected != (self._fields["expectations"][position], self._fields["extras"][position]):
            if outcome is None:
                same = f"the id “{shorten(case.id, 60)}”" if named else "the same input"
                raise self._clash(position, row, f"have {same} but different expectations")
            outcome = structs.replace(outcome, turns=case.turns)
        if outcome is not None:
            self._add_outcome(position, outcome)

    def _add_case(self, case: Case, key: int, expected: tuple[int, int]) -> None:
        case_id, content, size = self._set_aside((to_json(case),))
        self._case_ids.append(case_id)
        calls, expects_answer = -1, False
        for turn in case.turns:
            expects_answer |= turn.expected_response is not None
            if turn.expected_tool_calls is not None:
                calls = max(calls, 0) + len(turn.expected_tool_calls)
        tags = self._tag_sets.setdefault(tuple(sorted(case.tags.items())), len(self._tag_sets))
        entry = content, size, key, *expected, tags, 0, len(case.turns), calls, expects_answer
        for values, value in zip(self._fields.values(), entry, strict=True):
            values.append(value)

    def _add_outcome(self, position: int, outcome: Outcome) -> None:
        recording_id, content, size = self._set_aside(outcome_columns(outcome))
        self._recording_ids.append(recording_id)
        self._recording_positions.append(position)
        fields = self._fields
        # Multiplied first, so that the order of the repeats counts.
        fields["content"][position] = (fields["content"][position] * 31 + content) % 2**64
        fields["bytes"][position] += size
        fields["recordings"][position] += 1

    def _clash(self, position: int, row: Row, problem: str) -> InputError:
        return InputError(
            f"{self._source}: {self._places[position]} and {row.place} {problem}. Give each of them an id of its own."
        )


@contextmanager
def taken_in(name: str, rows: Iterable[Row], source: str = "", *, may_be_empty: bool = False) -> Iterator[Intake]:
    """Check every row of what would be the dataset `name`. `source` is what messages call the rows."""
    name = checked_name(name, "dataset name")
    source = source or name
    try:
        with tempfile.TemporaryFile(dir=settings.home(), buffering=_SPOOL_BUFFER_BYTES) as spool:
            intake = Intake(name, source, spool, rows)
            yield intake if may_be_empty else _with_cases(intake)
    except OSError as error:
        raise ServiceError(f"{source} could not be stored: {error.strerror or error}.") from error


def count_rows(source: str, rows: Iterable[Row]) -> DatasetFacts:
    """Check and count a source without keeping any of it."""
    return _with_cases(Intake(source, source, None, rows)).facts


def _with_cases(intake: Intake) -> Intake:
    if not intake.facts.cases:
        raise InputError(f"{intake.source} holds no cases.")
    return intake
