"""Joining two people's changes to one case."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from msgspec import UNSET, structs

from scoring.core import identity
from scoring.core.cases import Case, Setup, Turn
from scoring.core.text import shorten

_TURN_FIELDS = {
    "input": "the question",
    "expected_response": "the expected answer",
    "expected_tool_calls": "the expected tool calls",
    "context": "the background facts",
    "extra": "the other expectations",
}


def same(one: Any, other: Any) -> bool:
    """Tell whether two values are equal. Unlike `==`, it tells 1 from 1.0 and from True."""
    return one is other if UNSET in (one, other) else identity.digest(one) == identity.digest(other)


class Merge:
    """Joins my changes to a case with theirs. Where they clash, mine is taken and the clash is noted."""

    def __init__(self) -> None:
        self.clashes: list[str] = []

    def case(self, base: Case, mine: Case, theirs: Case) -> Case:
        """Merge a whole case."""
        return structs.replace(
            theirs,
            turns=list(self._turns(base.turns, mine.turns, theirs.turns)),
            tags=self._entries(base.tags, mine.tags, theirs.tags, "the tag"),
            state=self._entries(base.state, mine.state, theirs.state, "the starting value"),
            setup=self._setup(base.setup or Setup(), mine.setup or Setup(), theirs.setup or Setup()),
        )

    def turn(self, base: Turn, mine: Turn, theirs: Turn, where: str) -> Turn:
        """Merge one turn. `where` ends the words for a clash in it."""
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

    def _setup(self, base: Setup, mine: Setup, theirs: Setup) -> Setup | None:
        user = attrgetter("user_id", "user_recorded")
        user_id, recorded = self._value(user(base), user(mine), user(theirs), "the user")
        events = self._value(base.events, mine.events, theirs.events, "the earlier events")
        approve = self._value(base.approve, mine.approve, theirs.approve, "the approval")
        return Setup(user_id, events, approve, recorded).or_none()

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
