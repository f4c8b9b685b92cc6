"""Changing a stored dataset. Each change is made to its latest version, so that two people's changes add up."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from msgspec import UNSET, Struct, structs

from scoring.core import identity
from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome, Row
from scoring.core.text import checked_name, counted, shorten
from scoring.store import datasets
from scoring.store.datasets import Dataset, Superseded

_TURN_FIELDS = {
    "input": "the question",
    "expected_response": "the expected answer",
    "expected_tool_calls": "the expected tool calls",
    "context": "the background facts",
    "extra": "the other expectations",
}
# A new version's rows and its note.
_Revision = tuple[Iterable[Row], str]


class Conflict(InputError):
    """Someone else changed the same thing in another way. `theirs` is missing if they deleted the case."""

    def __init__(self, message: str, theirs: Case | None) -> None:
        super().__init__(message)
        self.theirs = theirs


class Edit(Struct):
    before: Case
    after: Case
    # Recorded answers are dropped when the question changes, unless they are said to fit it still.
    answers_still_fit: bool = False
    # In a conflict, this edit wins.
    overrule: bool = False


def same(one: Any, other: Any) -> bool:
    """Unlike `==`, it tells 1 from 1.0 and from True."""
    return one is other if UNSET in (one, other) else identity.digest(one) == identity.digest(other)


def asks_the_same(one: Case, other: Case) -> bool:
    return identity.input_digest(one) == identity.input_digest(other)


def find_case(dataset: Dataset, case_id: str) -> Case | None:
    position = datasets.case_index(dataset.id).position_of(case_id)
    return None if position is None else datasets.cases_at(dataset.id, [position])[position]


def latest(name: str) -> Dataset:
    return datasets.versions(name)[0]


def start(name: str, case: Case) -> Dataset:
    """A dataset of one case. If the name is taken, the case joins that dataset."""
    return add_case(name, case) if datasets.versions(name.strip()) else datasets.add(name, [Row(case)], note="Typed in")


def add_case(name: str, case: Case) -> Dataset:
    def revise(dataset: Dataset) -> _Revision:
        case_id = case.id or identity.derived_id(identity.input_digest(case))
        while taken := find_case(dataset, case_id):
            if case.id:
                raise InputError(f"Another case has the id “{shorten(case.id, 60)}”. Give this one another.")
            if asks_the_same(taken, case):
                raise InputError("Another case asks the same. Change that one, or give this one an id of its own.")
            case_id += "+"
        new = structs.replace(case, id=case_id)
        return chain(datasets.rows(dataset), [Row(new)]), f"Added {_named(new)}"

    return _save(name.strip(), revise)


def change_case(name: str, edit: Edit) -> Dataset:
    def revise(dataset: Dataset) -> _Revision:
        theirs = find_case(dataset, edit.before.id)
        if theirs is None:
            if not edit.overrule:
                raise Conflict("Someone else has deleted this case.", None)
            return chain(datasets.rows(dataset), [Row(edit.after)]), f"Added {_named(edit.after)} again"
        merge = _Merge()
        merged = merge.case(edit.before, edit.after, theirs)
        if merge.clashes and not edit.overrule:
            raise Conflict(f"Someone else has also changed {', '.join(merge.clashes)}.", theirs)
        fit = asks_the_same(merged, theirs) or (edit.answers_still_fit and len(merged.turns) == len(theirs.turns))
        rows = (
            _edited(row, theirs, merged, fit) if row.case.id == theirs.id else row for row in datasets.rows(dataset)
        )
        return rows, f"Changed {_named(merged)}"

    return _save(name, revise)


def delete_case(name: str, case: Case) -> Dataset:
    def revise(dataset: Dataset) -> _Revision:
        theirs = find_case(dataset, case.id)
        if theirs and not same(theirs, case):
            raise Conflict("Someone else has changed this case. Open the latest version to delete it there.", theirs)
        if theirs and dataset.facts.cases == 1:
            raise InputError("This is the dataset's only case. Add another before you delete it.")
        return (row for row in datasets.rows(dataset) if row.case.id != case.id), f"Deleted {_named(case)}"

    return _save(name, revise)


def tag_cases(seen: Dataset, positions: Sequence[int], tag: str, value: str) -> Dataset:
    """Tag the cases at these positions of the version that the person was looking at."""
    tags = {checked_name(tag, "tag's name"): checked_name(value.strip() or "yes", "tag's value")}
    keys = set(datasets.case_index(seen.id).keys[list(positions)].tolist())

    def tagged(row: Row) -> Row:
        if identity.digest(row.case.id) in keys:
            row.case.tags = row.case.tags | tags
        return row

    note = f"Tagged {counted(len(keys), 'case')} with {shorten(tag, 60)}"
    return _save(seen.name, lambda dataset: (map(tagged, datasets.rows(dataset)), note))


def restore(old: Dataset) -> Dataset:
    return _save(old.name, lambda _: (datasets.rows(old), f"Brought back version {old.version}"))


def accepted(case: Case, outcome: Outcome, *, tool_calls: bool) -> Case:
    """The case, expecting what the agent did. A turn without an answer keeps the answer that it expected."""
    turns = list(case.turns)
    for number, (turn, reply) in enumerate(zip(case.turns, outcome.replies, strict=False)):
        turn = structs.replace(turn, expected_response=reply.answer or turn.expected_response)
        if tool_calls:
            if not all(call.args_captured for call in reply.tool_calls):
                raise InputError("The arguments of these tool calls were not recorded, so they cannot be expected.")
            turn.expected_tool_calls = [ToolCall(call.name, call.args) for call in reply.tool_calls]
        turns[number] = turn
    return structs.replace(case, turns=turns)


def _save(name: str, revise: Callable[[Dataset], _Revision]) -> Dataset:
    # Each further round means that someone else's save went through.
    while True:
        dataset = latest(name)
        rows, note = revise(dataset)
        with suppress(Superseded):
            return datasets.add(name, rows, note=note, after=dataset)


def _named(case: Case) -> str:
    return f"“{shorten(case.turns[0].question, 60)}”"


def _edited(row: Row, before: Case, after: Case, answers_fit: bool) -> Row:
    if not answers_fit or row.outcome is None:
        return Row(after, None, row.place)
    # A recorded repeat may have expectations of its own. It keeps those that the edit left alone.
    turns = [_Merge().turn(*three, "") for three in zip(before.turns, after.turns, row.case.turns, strict=True)]
    return Row(structs.replace(after, turns=turns), row.outcome, row.place)


class _Merge:
    """Joins my changes to a case with theirs. Where they clash, mine is taken and the clash is noted."""

    def __init__(self) -> None:
        self.clashes: list[str] = []

    def case(self, base: Case, mine: Case, theirs: Case) -> Case:
        return structs.replace(
            theirs,
            turns=list(self._turns(base.turns, mine.turns, theirs.turns)),
            tags=self._entries(base.tags, mine.tags, theirs.tags, "the tag"),
            state=self._entries(base.state, mine.state, theirs.state, "the starting value"),
        )

    def turn(self, base: Turn, mine: Turn, theirs: Turn, where: str) -> Turn:
        fields = {
            field: self._value(getattr(base, field), getattr(mine, field), getattr(theirs, field), words + where)
            for field, words in _TURN_FIELDS.items()
        }
        return structs.replace(theirs, **fields)

    def _turns(self, base: list[Turn], mine: list[Turn], theirs: list[Turn]) -> Iterator[Turn]:
        shared = len(base) if _in_place(base, mine) and _in_place(base, theirs) else 0
        for number in range(shared):
            where = f" of turn {number + 1}" if shared > 1 else ""
            yield self.turn(base[number], mine[number], theirs[number], where)
        yield from self._value(base[shared:], mine[shared:], theirs[shared:], "the conversation's turns")

    def _entries(self, base: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any], what: str) -> dict[str, Any]:
        merged = {
            key: self._value(
                base.get(key, UNSET), mine.get(key, UNSET), theirs.get(key, UNSET), f"{what} “{shorten(key, 40)}”"
            )
            for key in theirs | mine
        }
        return {key: value for key, value in merged.items() if value is not UNSET}

    def _value(self, base: Any, mine: Any, theirs: Any, what: str) -> Any:
        if same(mine, base):
            return theirs
        if not same(theirs, base) and not same(theirs, mine):
            self.clashes.append(what)
        return mine


def _in_place(base: list[Turn], edited: list[Turn]) -> bool:
    """Whether no turn was removed or moved, so that turns can be paired by their number."""
    asked, now = ([identity.digest(turn.input) for turn in turns] for turns in (base, edited))
    moved = (new != old and (new in asked or old in now) for old, new in zip(asked, now, strict=False))
    return len(now) >= len(asked) and not any(moved)
