"""Changing a stored dataset. Each change is made to its latest version, so that two people's changes add up."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np
from msgspec import Struct, structs

from scoring.core import identity
from scoring.core.actors import Actor
from scoring.core.cases import Case, ToolCall
from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome, Row
from scoring.core.text import checked_name, counted, shorten
from scoring.formats.rows import json_row, to_record
from scoring.services.acts import acting
from scoring.services.merging import Merge, same
from scoring.store import contents, datasets, saving
from scoring.store.saving import Around, Superseded

__all__ = [
    "Conflict",
    "Edit",
    "accepted",
    "add_case",
    "asks_the_same",
    "change_case",
    "check_case",
    "current_case",
    "delete_case",
    "restore",
    "same",
    "start",
    "tag_cases",
]


class _Revision(Struct):
    note: str
    # In place of the cases of the same ids, or after the last.
    rows: Iterable[Row] = ()
    deleted: list[int] = []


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


def asks_the_same(one: Case, other: Case) -> bool:
    """Tell whether two cases give the agent the same questions, starting state and setup."""
    return identity.input_digest(one) == identity.input_digest(other)


def check_case(case: Case) -> None:
    """Refuse a typed case that a file could not hold, or the dataset's export could not be read back."""
    json_row(to_record(Row(case)), "This case")


def current_case(name: str, case_id: str) -> Case | None:
    """Fetch a case as the dataset's latest version has it."""
    return _find(datasets.latest(name), case_id)[1]


def start(actor: Actor, name: str, case: Case) -> Dataset:
    """Make a dataset of one case. If the name is taken, the case joins that dataset."""
    if datasets.versions(name := name.strip()):
        return add_case(actor, name, case)
    return saving.add(name, [Row(case)], note="Typed in", around=acting(actor, "dataset.add", name))


def add_case(actor: Actor, name: str, case: Case) -> Dataset:
    """Add a case after the last."""

    def revise(dataset: Dataset) -> _Revision:
        case_id = case.id or identity.derived_id(identity.input_digest(case))
        while taken := _find(dataset, case_id)[1]:
            if case.id:
                raise InputError(f"Another case has the id “{shorten(case.id, 60)}”. Give this one another.")
            if asks_the_same(taken, case):
                raise InputError("Another case asks the same. Change that one, or give this one an id of its own.")
            case_id += "+"
        new = structs.replace(case, id=case_id)
        return _Revision(f"Added {_named(new)}", [Row(new)])

    return _revise(actor, "case.add", name.strip(), revise)


def change_case(actor: Actor, name: str, edit: Edit) -> Dataset:
    """Apply an edit, keeping what others have changed in the case since. Raises `Conflict` if they clash."""

    def revise(dataset: Dataset) -> _Revision:
        position, theirs = _find(dataset, edit.before.id)
        if theirs is None:
            if not edit.overrule:
                raise Conflict("Someone else has deleted this case.", None)
            return _Revision(f"Added {_named(edit.after)} again", [Row(edit.after)])
        merge = Merge()
        merged = merge.case(edit.before, edit.after, theirs)
        if merge.clashes and not edit.overrule:
            raise Conflict(f"Someone else has also changed {', '.join(merge.clashes)}.", theirs)
        fit = asks_the_same(merged, theirs) or (edit.answers_still_fit and len(merged.turns) == len(theirs.turns))
        rows = [_edited(row, theirs, merged, fit) for row in contents.rows(dataset, position)]
        return _Revision(f"Changed {_named(merged)}", rows)

    return _revise(actor, "case.change", name, revise)


def delete_case(actor: Actor, name: str, case: Case) -> Dataset:
    """Leave a case out of the next version. Raises `Conflict` if someone else has changed it since."""

    def revise(dataset: Dataset) -> _Revision:
        position, theirs = _find(dataset, case.id)
        if theirs and not same(theirs, case):
            raise Conflict("Someone else has changed this case. Open the latest version to delete it there.", theirs)
        if theirs and dataset.facts.cases == 1:
            raise InputError("This is the dataset's only case. Add another first, or delete the whole dataset.")
        return _Revision(f"Deleted {_named(case)}", deleted=position)

    return _revise(actor, "case.delete", name, revise)


def tag_cases(actor: Actor, seen: Dataset, positions: Sequence[int], tag: str, value: str) -> Dataset:
    """Tag the cases at these positions of the version that the person was looking at."""
    tags = {checked_name(tag, "tag's name"): checked_name(value.strip() or "yes", "tag's value")}
    keys = contents.case_index(seen).keys[list(positions)]

    def revise(dataset: Dataset) -> _Revision:
        rows = contents.rows(dataset, np.flatnonzero(np.isin(contents.case_index(dataset).keys, keys)).tolist())
        tagged = (Row(structs.replace(row.case, tags=row.case.tags | tags), row.outcome, row.place) for row in rows)
        return _Revision(f"Tagged {counted(len(keys), 'case')} with {shorten(tag, 60)}", tagged)

    return _revise(actor, "dataset.tag", seen.name, revise)


def restore(actor: Actor, old: Dataset) -> Dataset:
    """Make an earlier version's cases the latest again."""
    note = f"Brought back version {old.version}"
    return _save(
        actor, "dataset.restore", old.name, lambda latest, around: saving.restore(old, latest, note=note, around=around)
    )


def accepted(case: Case, outcome: Outcome, *, tool_calls: bool) -> Case:
    """Return the case, expecting what the agent did. A turn without an answer keeps the one that it expected."""
    turns = list(case.turns)
    for number, (turn, reply) in enumerate(zip(case.turns, outcome.replies, strict=False)):
        turn = structs.replace(turn, expected_response=reply.answer or turn.expected_response)
        if tool_calls:
            if not all(call.args_captured for call in reply.tool_calls):
                raise InputError("The arguments of these tool calls were not recorded, so they cannot be expected.")
            turn.expected_tool_calls = [ToolCall(call.name, call.args) for call in reply.tool_calls]
        turns[number] = turn
    return structs.replace(case, turns=turns)


def _find(dataset: Dataset, case_id: str) -> tuple[list[int], Case | None]:
    """Its position, in a list that is empty if the version has no such case."""
    position = contents.case_index(dataset).position_of(case_id)
    return ([], None) if position is None else ([position], contents.cases_at(dataset, [position])[0])


def _revise(actor: Actor, action: str, name: str, revise: Callable[[Dataset], _Revision]) -> Dataset:
    def save(latest: Dataset, around: Around) -> Dataset:
        revision = revise(latest)
        return saving.revise(latest, revision.rows, deleted=revision.deleted, note=revision.note, around=around)

    return _save(actor, action, name, save)


def _save(actor: Actor, action: str, name: str, save: Callable[[Dataset, Around], Dataset]) -> Dataset:
    # Each further round means that someone else's save went through.
    while True:
        latest = datasets.latest(name)
        with suppress(Superseded):
            return save(latest, acting(actor, action, f"{name} (version {latest.version + 1})"))


def _named(case: Case) -> str:
    return f"“{shorten(case.turns[0].question, 60)}”"


def _edited(row: Row, before: Case, after: Case, answers_fit: bool) -> Row:
    if not answers_fit or row.outcome is None:
        return Row(after, None, row.place)
    # A recorded repeat may have expectations of its own. It keeps those that the edit left alone.
    turns = [Merge().turn(*three, "") for three in zip(before.turns, after.turns, row.case.turns, strict=True)]
    return Row(structs.replace(after, turns=turns), row.outcome, row.place)
