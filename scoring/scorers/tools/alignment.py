"""Expected and actual tool calls, side by side. The tool scorers read their verdicts from this alignment."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from scoring.core.cases import ToolCall, UnapprovedCall
from scoring.scorers.tools.matching import MatchRules, pair_calls

Kind = Literal["matched", "missing", "extra", "out_of_order", "wrong_argument", "waiting", "ignored"]
# An expected call's position -> the position of the actual call that answers it, and how well it does.
_Partners = dict[int, tuple[int, Kind]]


class AlignedCall(Struct, gc=False):
    kind: Kind
    expected: ToolCall | None
    actual: ToolCall | None
    # The names of the arguments that differ.
    arguments: list[str] = []
    # Whether this step costs the turn its full score.
    fails: bool = False
    # The expected call's position in the list of expected calls, from 0.
    expected_at: int | None = None


def diff_calls(
    expected: Sequence[ToolCall], actual: Sequence[ToolCall], options: Mapping[str, Any]
) -> list[AlignedCall]:
    """Align the calls under the `options` of a ToolTrajectory or ToolCallF1."""
    return align(expected, actual, MatchRules.from_options(options))


def align(expected: Sequence[ToolCall], actual: Sequence[ToolCall], rules: MatchRules) -> list[AlignedCall]:
    """Align the calls in the order of the actual ones, with each call that was never made where it was due."""
    wanted = [e for e, call in enumerate(expected) if call.name not in rules.ignore_tools]
    made = [a for a, call in enumerate(actual) if call.name not in rules.ignore_tools]
    partners = _partners(expected, actual, wanted, made, rules)

    steps = [AlignedCall("ignored", None, call) for call in actual]
    for a in made:
        steps[a] = AlignedCall("extra", None, actual[a], fails=rules.extras_fail)
    for e, (a, kind) in partners.items():
        arguments = rules.differing(expected[e], actual[a]) if kind == "wrong_argument" else []
        steps[a] = AlignedCall(kind, expected[e], actual[a], arguments, kind != "matched", e)

    order = [(a, len(expected)) for a in range(len(actual))]
    due = len(actual)
    for e in reversed(range(len(expected))):
        if e in partners:
            due = min(due, partners[e][0])
            continue
        counts = expected[e].name not in rules.ignore_tools
        steps.append(AlignedCall("missing" if counts else "ignored", expected[e], None, fails=counts, expected_at=e))
        order.append((due, e))
    return [steps[position] for position in sorted(range(len(steps)), key=order.__getitem__)]


def _partners(
    expected: Sequence[ToolCall], actual: Sequence[ToolCall], wanted: list[int], made: list[int], rules: MatchRules
) -> _Partners:
    """Calls that ran are paired first, so that one which waits for approval never takes their place."""

    def paired(wanted: list[int], made: list[int], *kinds: Kind) -> _Partners:
        found = pair_calls([expected[e] for e in wanted], [actual[a] for a in made], rules)
        return {wanted[e]: (made[a], kind) for kind, pairs in zip(kinds, found, strict=True) for e, a in pairs.items()}

    ran = [a for a in made if not isinstance(actual[a], UnapprovedCall)]
    partners = paired(wanted, ran, "matched", "out_of_order" if rules.order_matters else "matched", "wrong_argument")
    if len(ran) < len(made):
        unmet = [e for e in wanted if e not in partners or partners[e][1] == "wrong_argument"]
        for e, (a, kind) in paired(unmet, sorted({*made} - {*ran}), "waiting", "waiting", "wrong_argument").items():
            if kind == "waiting" or e not in partners:
                partners[e] = a, kind
    return partners
