"""The first step at which two attempts at one case part in a way that matters."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from scoring.analysis.agent_changes import AgentChange
from scoring.analysis.moves import Move, MoveKind
from scoring.core.cases import TRANSFER
from scoring.core.steps import AGENT, CODE

# A place, with the argument or the field of a result.
Spot = tuple[str, MoveKind, str, str]
# Seconds or milliseconds since 1970, a time to a fraction of a second, or a UUID.
_TIME_OR_ID = re.compile(
    r"[12]\d{9}(\.\d+|\d{3})|[\d-]{10}[T ][\d:]{8}\.\d+\S*|(?i:[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12})"
)
_TELLING = re.compile(r"\d+|\b(?:no|not|never|cannot)\b|n['’]t\b", re.IGNORECASE)


class Parting(Struct, gc=False):
    """Either move is `None` where its attempt had ended."""

    before: Move | None
    after: Move | None
    # Where the same move has other values: the arguments, or a result's fields, that differ.
    fields: list[str] = []
    # For a move that the new version makes more often: how often each does.
    repeats: tuple[int, int] | None = None
    # Whether the new version passed over the old one's move.
    skips: bool = False

    @property
    def move(self) -> Move:
        """The move to name: the new version's, unless its fault is what it left out."""
        move = self.before if self.skips or self.after is None else self.after
        assert move
        return move

    @property
    def step_name(self) -> str:
        return TRANSFER if self.move.kind == "transfer" else self.move.name

    @property
    def spots(self) -> set[Spot]:
        return {(*self.move.place, field) for field in self.fields}

    @property
    def is_wording(self) -> bool:
        """Whether only free text differs, as it nearly always does between two tries of a real model."""
        if not (self.fields and self.before and self.after and self.is_free_text):
            return False
        old, new = self.before.value, self.after.value
        return self.move.kind != "answer" or (
            isinstance(old or new, str) and _telling_words(old) == _telling_words(new)
        )

    @property
    def is_free_text(self) -> bool:
        """Whether the move is an answer, code, or a request to an agent."""
        move = self.move
        is_request = move.step.kind is CODE or any(inner.kind is AGENT for inner in move.step.steps)
        return move.kind == "answer" or (move.kind in ("call", "result") and is_request)


def differences(before: Sequence[Move], after: Sequence[Move]) -> Iterator[Parting]:
    """Yield each move whose values differ and, last, the first at which the two do different things."""
    for index in range(max(len(before), len(after))):
        old, new = (moves[index] if index < len(moves) else None for moves in (before, after))
        if old and new and old.place == new.place:
            if fields := _differing_fields(old, new):
                yield Parting(old, new, fields)
            continue
        still_due = new and any(move.place == new.place for move in before[index:])
        comes_later = old and any(move.place == old.place for move in after[index:])
        is_action = old is not None and old.kind in ("call", "transfer", "run")
        skips = is_action and not comes_later and bool(new is None or new.kind == "answer" or still_due)
        times = [sum(move.place == new.place for move in moves if new) for moves in (before, after)]
        repeats = new and new.kind in ("call", "transfer", "run") and 0 < times[0] < times[1] and not skips
        yield Parting(old, new, repeats=(times[0], times[1]) if repeats else None, skips=skips)
        return


def harmless_spots(unbroken: Iterable[tuple[Sequence[Move], Sequence[Move]]]) -> set[Spot]:
    """Find where values, such as a time or a new id, differ in most of the cases that pass in both versions."""
    differing: Counter[Spot] = Counter()
    reached: Counter[tuple[str, MoveKind, str]] = Counter()
    for before, after in unbroken:
        differing.update({spot for p in differences(before, after) if not p.is_wording for spot in p.spots})
        reached.update({move.place for move in before} & {move.place for move in after})
    return {spot for spot, count in differing.items() if 2 * count > reached[spot[:3]]}


def first_parting(
    before: Sequence[Move], after: Sequence[Move], changes: Sequence[AgentChange] = (), harmless: Collection[Spot] = ()
) -> Parting | None:
    """Find where two attempts part. `None` if they do not.

    They have parted at the latest where they act differently. Of the differences up to there, one in a part that was
    changed goes before the others, and one of substance before wording and values that differ anyway.
    """
    found: list[tuple[tuple[bool, bool, bool], Parting]] = []
    for parting in differences(before, after):
        telling = [field for field in parting.fields if not _differs_anyway(parting, field, harmless)]
        is_noise = bool(parting.fields) and not telling
        parting.fields = telling or parting.fields
        is_changed = any(_could_cause(change, parting.move) for change in changes)
        found.append(((not is_changed, is_noise, parting.is_wording), parting))
        if parting.move.kind in ("call", "approval") and not is_noise and not parting.is_wording:
            break
    if found and found[-1][1].move.kind == "error":
        # The same calls were made up to the error, so other words did not cause it.
        found = [ranked for ranked in found if not ranked[1].is_free_text]
    return min(found, key=lambda ranked: ranked[0])[1] if found else None


def changes_behind(parting: Parting, changes: Sequence[AgentChange]) -> list[AgentChange]:
    """Pick the changes to the blamed agent, and to how it is told of the agents that it chose between."""
    named = {move.name for move in (parting.before, parting.after) if move}
    own = [change for change in changes if change.agent == parting.move.agent]
    chosen = [c for c in changes if c.agent in named and c.kind in ("description", "agent added", "agent removed")]
    # A change to another tool than those that were called comes last.
    return sorted(
        own + chosen, key=lambda c: (not _could_cause(c, parting.move), "tool" in c.kind and c.name not in named)
    )


def _telling_words(text: object) -> set[str]:
    """Its numbers and whether it denies something, in which two wordings of one answer agree."""
    return {word if word[0].isdigit() else "not" for word in _TELLING.findall(str(text or ""))}


def _differs_anyway(parting: Parting, field: str, harmless: Collection[Spot]) -> bool:
    moves = (move for move in (parting.before, parting.after) if move)
    values = (move.value.get(field) if field else move.value for move in moves)
    is_fresh = parting.move.kind in ("result", "state") and all(
        _TIME_OR_ID.fullmatch(str(value)[:100]) for value in values
    )
    return is_fresh or (parting.move.kind != "approval" and (*parting.move.place, field) in harmless)


def _could_cause(change: AgentChange, move: Move) -> bool:
    is_tools_own = move.kind in ("result", "state", "error") and bool(move.name)
    if (
        change.kind == "code"
        and not change.name.endswith("_callback")
        and change.name not in ("instruction", move.agent)
    ):
        return change.agent == move.agent and is_tools_own and change.name == move.name
    return change.agent == move.agent and (not is_tools_own or change.name.endswith("tool_callback"))


def _differing_fields(old: Move, new: Move) -> list[str]:
    # An argument or a result that one side did not record is not known to differ.
    if old.value == new.value or (old.kind != "answer" and None in (old.value, new.value)):
        return []
    if old.kind != "answer" and isinstance(old.value, dict) and isinstance(new.value, dict):
        return [key for key in {**old.value, **new.value} if old.value.get(key, ...) != new.value.get(key, ...)]
    return [""]
