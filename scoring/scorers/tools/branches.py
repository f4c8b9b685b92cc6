"""The calls of a turn as a tool check reads them. Which of two parallel branches came first is chance."""

from collections.abc import Sequence
from itertools import accumulate

from scoring.core.cases import ToolCall
from scoring.core.outcomes import checked_steps
from scoring.core.steps import TOOL, Step, branches_of


def calls_in_order(turn: Step, expected: Sequence[ToolCall], *, nested: bool) -> list[Step]:
    """List the calls by time, with those of branches that ran at once interleaved as they are expected."""
    calls = [step for step in checked_steps(turn, nested=nested) if step.kind is TOOL]
    forks = [group for parent in turn.walk() for group in branches_of(parent) if len(group) > 1]
    places = _expected_places(calls, expected) if forks else {}
    # Inner forks first, as an outer one keeps the order within each of its branches.
    for fork in reversed(forks):
        ranks: dict[int, int] = {}
        for branch in fork:
            within = set(map(id, branch.walk()))
            own = [id(call) for call in calls if id(call) in within]
            ranks |= zip(own, accumulate((places.get(call, -1) for call in own), max), strict=True)
        merged = iter(sorted((call for call in calls if id(call) in ranks), key=lambda call: ranks[id(call)]))
        calls = [next(merged) if id(call) in ranks else call for call in calls]
    return calls


def _expected_places(calls: list[Step], expected: Sequence[ToolCall]) -> dict[int, int]:
    """By each call's id, the place of an expected call like it: with its arguments, or else with its name."""
    places: dict[int, int] = {}
    left = dict(enumerate(expected))
    for exactly in (True, False):
        for call in (call for call in calls if id(call) not in places):
            alike = (n for n, due in left.items() if due.name == call.name and (not exactly or due.args == call.input))
            if (place := next(alike, None)) is not None:
                places[id(call)] = place
                del left[place]
    return places
