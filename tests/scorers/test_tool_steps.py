"""What the tool checks and the causes of a crash read from a tree of steps."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoring.core.cases import Case, ToolCall, Turn, UnapprovedCall
from scoring.core.outcomes import Outcome
from scoring.core.steps import AGENT, MODEL, TOOL, AgentFailure, Step
from scoring.scorers.custom.direct_calls import score_now
from scoring.scorers.registry import from_spec, parse
from scoring.scorers.tools.alignment import diff_calls
from tests.support.scoring_helpers import call

SPECS = [*(f"ToolTrajectory:match_type={way}" for way in ("EXACT", "IN_ORDER", "ANY_ORDER")), "ToolCallF1"]
PAY = call("pay", amount=5)


def scored(spec, expected, *steps, **root):
    return score_now(
        parse(spec), Case("a", [Turn("q", None, expected)]), Outcome(Step(steps=[Step(steps=[*steps])], **root))
    )


def paying(approval, amount=5):
    return Step(TOOL, "pay", {"amount": amount}, approval=approval)


@pytest.mark.parametrize("spec", SPECS)
def test_a_call_that_waits_for_approval_fails_until_the_case_answers(spec):
    waiting = scored(spec, [PAY], paying("waiting"))
    assert (waiting.value, waiting.causes) == (0, ["left `pay` waiting for approval"])
    assert [scored(spec, [PAY], paying(answer)).value for answer in ("approved", "denied", None)] == [1, 1, 1]
    assert scored(spec, [PAY], paying("waiting", 50)).causes == ["called `pay` with a different `amount`"]


def test_a_waiting_call_gets_no_credit_and_takes_none_from_one_that_ran():
    assert scored("ToolCallF1", [call("find"), PAY], Step(TOOL, "find", {}), paying("waiting")).value == 0.5
    assert scored(SPECS[1], [PAY], paying("waiting"), paying("approved")).value == 1
    assert scored(SPECS[0], [], paying("waiting")).causes == ["called `pay` when it was not expected"]


def calls(*kinds):
    one = st.builds(lambda kind, name, x: kind(name, {"x": x}), *map(st.sampled_from, (kinds, "ab", (1, 2))))
    return st.lists(one, max_size=5)


@given(calls(ToolCall), calls(ToolCall, UnapprovedCall), st.sampled_from([*SPECS, "ToolCallF1:ignore_tools=b"]))
def test_each_expected_call_keeps_its_place_and_only_calls_that_ran_match(expected, actual, spec):
    options = parse(spec).spec().options
    steps = diff_calls(expected, actual, options)
    assert sorted(step.expected_at for step in steps if step.expected) == list(range(len(expected)))
    assert all(step.expected is (None if step.expected_at is None else expected[step.expected_at]) for step in steps)
    assert [step.actual for step in steps if step.actual] == actual
    ran = diff_calls(expected, [one for one in actual if type(one) is ToolCall], options)
    assert [step for step in steps if step.kind == "matched"] == [step for step in ran if step.kind == "matched"]


def test_calls_inside_a_tool_count_when_asked_for():
    helper = Step(TOOL, "helper", {}, steps=[Step(AGENT, "helper", steps=[Step(TOOL, "delete_account", {})])])
    outer, both = [call("helper")], [call("helper"), call("delete_account")]
    assert [scored("ToolTrajectory", expected, helper).value for expected in (outer, both)] == [1, 0]
    assert [scored("ToolTrajectory:nested=true", expected, helper).value for expected in (outer, both)] == [0, 1]
    unseen = scored("ToolTrajectory:nested=true", both, Step(TOOL, "helper", {}), source="events")
    assert unseen.state == "error"
    assert scored("ToolTrajectory:nested=true", both, source="events").causes == ["made no tool calls"]


def test_runs_that_were_stored_without_the_option_still_compare():
    assert parse("ToolCallF1").spec().options == {"args": "exact", "ignore_tools": [], "ignore_arg_names": []}
    assert from_spec(parse("ToolCallF1:nested=true").spec()).nested


CRASH, LATE = AgentFailure("crash", "ValueError: no"), AgentFailure("timeout", "Too late.")


@pytest.mark.parametrize(
    ("failure", "within", "cause"),
    [
        (CRASH, Step(TOOL, "refund", error=CRASH), "crashed with `ValueError` in `refund`"),
        (CRASH, Step(MODEL, author="billing", error=CRASH), "crashed with `ValueError` in `billing`"),
        (CRASH, Step(TOOL, "find", error=AgentFailure("crash", "KeyError")), "crashed with `ValueError` in `billing`"),
        (LATE, Step(TOOL, "refund", error=LATE), "hit the agent's time limit in `refund`"),
    ],
)
def test_a_failure_is_grouped_by_where_it_happened(failure, within, cause):
    billing = Step(AGENT, "billing", steps=[within], error=failure)
    assert scored("ToolTrajectory", [], billing, error=failure).causes == [cause]
