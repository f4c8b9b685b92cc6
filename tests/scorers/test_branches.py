"""The order in which parallel branches happened to call is no part of a tool check."""

from hypothesis import given
from hypothesis import strategies as st

from scoredeck import ToolTrajectory
from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.outcomes import Outcome
from scoring.core.steps import AGENT, TOOL, Step

EXPECTED = ["first", "a1", "b1", "a2", "b2", "last"]


def score(branches, times, marked):
    def calls(names):
        return [Step(TOOL, name, {}, started_at=times.get(name, 0.5 + 9 * (name == "last"))) for name in names]

    both = [Step(AGENT, str(n), steps=calls(names), started_at=1, seconds=5) for n, names in enumerate(branches)]
    middle = [Step(AGENT, "both", steps=both, side_by_side=True, started_at=1)] if marked else both
    turn = Step(steps=[*calls(["first"]), *middle, *calls(["last"])])
    case = Case("", [Turn("Go", None, list(map(ToolCall, EXPECTED)))])
    return (
        ToolTrajectory().scoredeck_scorer.score_without_judge(case, Outcome(Step(steps=[turn], source="plugin"))).value
    )


@given(st.permutations([2, 3, 4, 5]), st.booleans())
def test_any_interleaving_passes_and_a_wrong_order_within_a_branch_fails(moments, marked):
    times = dict(zip(EXPECTED[1:5], moments, strict=True))
    in_order = times["a1"] < times["a2"] and times["b1"] < times["b2"]
    branches = [sorted(names, key=times.get) for names in (["a1", "a2"], ["b1", "b2"])]
    assert score(branches, times, marked) == float(in_order)
