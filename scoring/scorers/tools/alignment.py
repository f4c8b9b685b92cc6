"""Expected and actual tool calls, side by side. The tool scorers read their verdicts from this alignment."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from scoring.core.cases import ToolCall
from scoring.scorers.tools.matching import Rules, pair_calls

Kind = Literal["matched", "missing", "extra", "out_of_order", "wrong_argument", "ignored"]


class AlignedCall(Struct, gc=False):
    kind: Kind
    expected: ToolCall | None
    actual: ToolCall | None
    # The names of the arguments that differ.
    arguments: list[str] = []
    # Whether this step costs the turn its full score.
    fails: bool = False


def diff_calls(
    expected: Sequence[ToolCall], actual: Sequence[ToolCall], options: Mapping[str, Any]
) -> list[AlignedCall]:
    """Align the calls under the `options` of a ToolTrajectory or ToolCallF1."""
    return align(expected, actual, Rules.from_options(options))


def align(expected: Sequence[ToolCall], actual: Sequence[ToolCall], rules: Rules) -> list[AlignedCall]:
    """Align the calls in the order of the actual ones, with each call that was never made where it was due."""
    wanted = [e for e, call in enumerate(expected) if call.name not in rules.ignore_tools]
    made = [a for a, call in enumerate(actual) if call.name not in rules.ignore_tools]
    in_order, moved, near = pair_calls([expected[e] for e in wanted], [actual[a] for a in made], rules)
    places = {wanted[e]: made[a] for e, a in (in_order | moved | near).items()}

    steps = [AlignedCall("ignored", None, call) for call in actual]
    for a in made:
        steps[a] = AlignedCall("extra", None, actual[a], fails=rules.extras_fail)
    for number, e in enumerate(wanted):
        if e not in places:
            continue
        pair = expected[e], actual[places[e]]
        if number in near:
            steps[places[e]] = AlignedCall("wrong_argument", *pair, rules.differing(*pair), fails=True)
        elif number in moved and rules.order_matters:
            steps[places[e]] = AlignedCall("out_of_order", *pair, fails=True)
        else:
            steps[places[e]] = AlignedCall("matched", *pair)

    order = [(a, len(expected)) for a in range(len(actual))]
    due = len(actual)
    for e in reversed(range(len(expected))):
        if e in places:
            due = min(due, places[e])
            continue
        counts = expected[e].name not in rules.ignore_tools
        steps.append(AlignedCall("missing" if counts else "ignored", expected[e], None, fails=counts))
        order.append((due, e))
    return [steps[position] for position in sorted(range(len(steps)), key=order.__getitem__)]
