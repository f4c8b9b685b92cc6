"""What a dataset version lists: for each case, where its content is stored and a few numbers about it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import xxhash
from msgspec import Struct

from scoring.core.spec import DatasetFacts
from scoring.core.tables import Array, CaseIndex
from scoring.store.encoding import to_json

# Cases are listed, read and written in pages of at most this many, and of about this many bytes.
PAGE_CASES = 500
PAGE_BYTES = 8_000_000

ID = np.dtype("<i8")
ENTRY = np.dtype(
    [
        # Stands for the case together with its recorded outcomes, as does `bytes`.
        ("content", "<u8"),
        ("bytes", "<i8"),
        # The digests of `core.identity`.
        ("key", "<u8"),
        ("expectations", "<u8"),
        ("extras", "<u8"),
        # An index into the tag sets.
        ("tags", "<i4"),
        ("recordings", "<i4"),
        ("turns", "<i4"),
        # -1 if tool calls are not checked.
        ("expected_calls", "<i4"),
        ("expects_answer", "<i1"),
    ]
)


class Manifest(Struct, dict=True):
    """Consecutive cases: a whole version, or one page of it."""

    case_ids: Array
    # Each case's, one case after the other.
    recording_ids: Array
    entries: Array
    tag_sets: list[dict[str, str]]

    def __len__(self) -> int:
        return len(self.entries)

    @classmethod
    def from_columns(cls, case_ids: bytes, recording_ids: bytes, entries: bytes, tag_sets: str) -> Manifest:
        """Read one row of the table of pages."""
        ids = np.frombuffer(case_ids, ID), np.frombuffer(recording_ids, ID)
        return cls(*ids, np.frombuffer(entries, ENTRY), msgspec.json.decode(tag_sets))

    def columns(self) -> dict[str, Any]:
        """Write it as a row of the table of pages."""
        arrays = {name: getattr(self, name).tobytes() for name in ("case_ids", "recording_ids", "entries")}
        return arrays | {"tag_sets": to_json(self.tag_sets)}

    @classmethod
    def joined(cls, parts: Sequence[Manifest]) -> Manifest:
        """Put several one after the other."""
        if len(parts) == 1:
            return parts[0]
        entries = np.frombuffer(bytearray().join(part.entries.data for part in parts), ENTRY)
        sets = np.array([len(part.tag_sets) for part in parts], np.int32)
        entries["tags"] += np.repeat(np.cumsum(sets) - sets, [len(part) for part in parts]).astype(np.int32)
        return cls(
            np.concatenate([part.case_ids for part in parts]),
            np.concatenate([part.recording_ids for part in parts]),
            entries,
            [tags for part in parts for tags in part.tag_sets],
        )

    def take(self, positions: Sequence[int] | Array) -> Manifest:
        """Pick out the cases at these positions, in the order given."""
        chosen = np.asarray(positions, ID)
        entries = self.entries.take(chosen)
        used, entries["tags"] = np.unique(entries["tags"], return_inverse=True)
        counts = entries["recordings"]
        moved_by = np.repeat(self._first_recordings[chosen] - (np.cumsum(counts) - counts), counts)
        recording_ids = self.recording_ids[np.arange(len(moved_by)) + moved_by]
        return Manifest(self.case_ids[chosen], recording_ids, entries, [self.tag_sets[code] for code in used])

    def recording_positions(self) -> Array:
        """Give the position of the case that each recording belongs to."""
        return np.repeat(np.arange(len(self)), self.entries["recordings"])

    @cached_property
    def index(self) -> CaseIndex:
        fields = (np.ascontiguousarray(self.entries[name]) for name in ("key", "expectations", "extras", "tags"))
        return CaseIndex(*fields, self.tag_sets)  # type: ignore[arg-type, call-arg]

    def facts(self) -> DatasetFacts:
        """Count what the cases hold."""
        calls, recordings = self.entries["expected_calls"], self.entries["recordings"]
        return DatasetFacts(
            cases=len(self),
            turns=int(self.entries["turns"].sum()),
            expected_tool_calls=int(calls[calls > 0].sum()),
            recordings=int(recordings.sum()),
            unrecorded_cases=int((recordings == 0).sum()),
            with_expected_response=int(self.entries["expects_answer"].sum()),
            with_expected_tool_calls=int((calls >= 0).sum()),
            expecting_no_calls=int((calls == 0).sum()),
        )

    def content_hash(self) -> str:
        """Hash the cases and their recorded outcomes, in order."""
        return xxhash.xxh3_128_hexdigest(self.entries["content"].tobytes())

    def cases_hash(self) -> str:
        """Hash the questions and expectations alone, in any order."""
        return xxhash.xxh3_128_hexdigest(np.sort(self.entries["key"] ^ self.entries["expectations"]).tobytes())

    @cached_property
    def _first_recordings(self) -> Array:
        firsts: Array = np.cumsum(self.entries["recordings"]) - self.entries["recordings"]
        return firsts


def page_slices(sizes: Array) -> Iterator[slice]:
    """Cut cases of these sizes in bytes into pages. A case that is larger than a page gets one to itself."""
    start = 0
    while start < len(sizes):
        fitting = int(np.searchsorted(np.cumsum(sizes[start : start + PAGE_CASES]), PAGE_BYTES, "right"))
        yield slice(start, start := start + max(fitting, 1))
