from functools import cache

import pytest
from google.adk.evaluation import eval_case
from google.adk.evaluation.eval_metrics import EvalMetric, ToolTrajectoryCriterion
from google.adk.evaluation.trajectory_evaluator import TrajectoryEvaluator
from google.genai.types import Content, FunctionCall
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.core.cases import FRAMEWORK_TOOLS, Case, ToolCall, Turn
from scoring.core.outcomes import Reply, outcome_of
from scoring.core.steps import AgentFailure
from scoring.scorers.custom.direct_calls import score_now
from scoring.scorers.registry import build, parse
from scoring.scorers.tools.alignment import diff_calls
from tests.support.scoring_helpers import attempt, call

MATCH_TYPES = ["EXACT", "IN_ORDER", "ANY_ORDER"]
values = st.sampled_from([1, 1.0, True, "1", None, [1, 2], [2, 1], {"k": [1]}, {"k": [1.0]}, {}, []])
calls = st.builds(
    ToolCall,
    st.sampled_from(["a", "a", "a", "b", "adk_request_confirmation"]),
    st.dictionaries(st.sampled_from("xy"), values, max_size=2),
)
# Drawn from one small pool, so that the two sides often match.
trajectories = st.lists(calls, min_size=1, max_size=4).flatmap(
    lambda pool: st.tuples(*[st.lists(st.sampled_from(pool), max_size=6)] * 2)
)
options = st.fixed_dictionaries(
    {
        "args": st.sampled_from(["exact", "subset", "ignore"]),
        "ignore_tools": st.sampled_from([[], ["b"]]),
        "ignore_arg_names": st.sampled_from([[], ["y"]]),
    }
)
a, b, c, d = map(call, "abcd")


def scored(scorer, expected, actual):
    scorer = parse(scorer) if isinstance(scorer, str) else scorer
    return score_now(scorer, *attempt(calls=actual, expected_calls=expected))


def invocation(trajectory):
    uses = [FunctionCall(name=one.name, args=one.args) for one in trajectory]
    return eval_case.Invocation(user_content=Content(), intermediate_data=eval_case.IntermediateData(tool_uses=uses))


@settings(max_examples=400)
@given(trajectories, st.sampled_from(MATCH_TYPES), st.booleans())
def test_equals_adk(pair, match_type, ignore_args):
    criterion = ToolTrajectoryCriterion(threshold=1, match_type=match_type, ignore_args=ignore_args)
    evaluator = TrajectoryEvaluator(eval_metric=EvalMetric(metric_name="t", criterion=criterion))
    theirs = evaluator.evaluate_invocations([invocation(pair[1])], [invocation(pair[0])]).overall_score
    ours = build("ToolTrajectory", {"match_type": match_type, "args": "ignore" if ignore_args else "exact"})
    assert scored(ours, *pair).value == theirs


def test_leaves_out_the_calls_that_adk_does():
    assert FRAMEWORK_TOOLS == eval_case._FRAMEWORK_FUNCTION_CALL_NAMES


def most_matches(expected, actual, chosen, in_order):
    """By trying every pairing. Also returns how many calls count on each side."""
    ignored = FRAMEWORK_TOOLS.union(chosen["ignore_tools"])
    expected, actual = ([one for one in side if one.name not in ignored] for side in (expected, actual))

    def same(wanted, made):
        x, y = ({k: v for k, v in one.args.items() if k not in chosen["ignore_arg_names"]} for one in (wanted, made))
        return wanted.name == made.name and {"exact": x == y, "subset": y | x == y, "ignore": True}[chosen["args"]]

    @cache
    def best(position, free):
        if position == len(expected):
            return 0
        fits = [n for n in free if same(expected[position], actual[n])]
        rests = [tuple(m for m in free if (m > n if in_order else m != n)) for n in fits]
        return max([best(position + 1, free), *(1 + best(position + 1, rest) for rest in rests)])

    return best(0, tuple(range(len(actual)))), len(expected), len(actual)


@settings(max_examples=600)
@given(trajectories, options, st.sampled_from([*MATCH_TYPES, None]))
def test_diff_and_verdict_agree_with_each_other_and_with_brute_force(pair, chosen, match_type):
    scorer = build("ToolTrajectory", chosen | {"match_type": match_type}) if match_type else build("ToolCallF1", chosen)
    result, steps = scored(scorer, *pair), diff_calls(*pair, scorer.spec().options)
    matched, wanted, made = most_matches(*pair, chosen, match_type in ("EXACT", "IN_ORDER"))
    if match_type:
        assert result.value == (matched == wanted and (match_type != "EXACT" or wanted == made))
    else:
        assert result.value == (2 * matched / (wanted + made) if wanted + made else 1)
    assert (result.value < 1) == any(step.fails for step in steps) == bool(result.causes)
    assert [step.actual for step in steps if step.actual] == pair[1]
    assert sorted(id(step.expected) for step in steps if step.expected) == sorted(map(id, pair[0]))
    assert all(bool(step.arguments) == (step.kind == "wrong_argument") for step in steps)


def test_a_loose_expectation_gives_its_call_to_a_strict_one():
    expected, actual = [call("f"), call("f", x=1)], [call("f", x=1), call("f", x=2)]
    assert scored("ToolTrajectory:match_type=ANY_ORDER,args=subset", expected, actual).value == 1


@pytest.mark.parametrize(("args", "value"), [("exact", 0), ("subset", 1), ("ignore", 1)])
def test_an_extra_argument(args, value):
    actual = [call("f", city="Oslo", units="C")]
    assert scored(f"ToolTrajectory:args={args}", [call("f", city="Oslo")], actual).value == value


def test_one_missing_call_of_four():
    assert scored("ToolTrajectory", [a, b, c, d], [a, b, c]).value == 0
    assert scored("ToolCallF1", [a, b, c, d], [a, b, c]).value == pytest.approx(0.857, abs=5e-4)
    steps = diff_calls([a, b, c, d], [a, b, c], {"match_type": "EXACT"})
    assert [(step.kind, step.expected) for step in steps][2:] == [("matched", c), ("missing", d)]


def test_no_calls_expected_and_one_made():
    assert scored("ToolTrajectory", [], [a]).value == 0
    for match_type in MATCH_TYPES[1:]:
        result = scored(f"ToolTrajectory:match_type={match_type}", [], [a])
        assert (result.value, result.explanation[:19]) == (1, "Nothing was checked")


def test_steps_read_in_order():
    expected, actual = [a, b, call("f", x=1, y=1), d], [c, a, call("f", x=1, y=2), call("log")]
    steps = diff_calls(expected, actual, {"match_type": "IN_ORDER", "ignore_tools": ["log"]})
    assert [(step.kind, step.arguments, step.fails) for step in steps] == [
        ("extra", [], False),
        ("matched", [], False),
        ("missing", [], True),
        ("wrong_argument", ["y"], True),
        ("ignored", [], False),
        ("missing", [], True),
    ]


def test_long_trajectories_pair_each_call_with_its_near_miss():
    expected = [call("set", id=n, value="new") for n in range(3000)]
    actual = [call("set", id=n, value="old" if n % 2 else "new") for n in reversed(range(3000))]
    steps = diff_calls(expected, actual, {"match_type": "EXACT"})
    assert all(step.expected.args["id"] == step.actual.args["id"] for step in steps)
    assert sum(step.kind == "wrong_argument" for step in steps) == 1500


@pytest.mark.parametrize(
    ("expected", "actual", "causes"),
    [
        ([a], [], ["made no tool calls"]),
        ([a, b], [a], ["never called `b`"]),
        ([a, a], [a], ["called `a` too few times"]),
        ([a], [a, a, b], ["called `a` too many times", "called `b` when it was not expected"]),
        ([a, b, c], [b, c, a], ["called `a` out of order"]),
        ([call("x", to=1)], [call("y", to=1)], ["called `y` instead of `x`"]),
        ([call("f", x=1)], [call("f", x=2)], ["called `f` with a different `x`"]),
        ([call("f", x=1)], [call("f", y=1)], ["called `f` without `x`", "called `f` with an extra `y`"]),
        ([call("f", x=1)], [call("f", x="1")], ["called `f` with the right `x` in the wrong type"]),
        ([call("f", x="Oslo")], [call("f", x="oslo ")], ["called `f` with other capitals or spacing in `x`"]),
        ([call("f", x=[{"n": 1}])], [call("f", x=[{"n": 2}])], ["called `f` with a different `x.n`"]),
        ([a, b], [call("a", {"error": "down"})], ["never called `b`", "stopped after an error from `a`"]),
        ([a, b], [call("a", [])], ["never called `b`", "stopped after `a` found nothing"]),
        ([a, a, a, b], [a, a, a], ["never called `b`", "got stuck repeating one call to `a`"]),
    ],
)
def test_causes(expected, actual, causes):
    assert scored("ToolTrajectory", expected, actual).causes == causes


def test_a_look_up_is_not_a_replacement_and_the_explanation_shows_values():
    result = scored("ToolTrajectory:match_type=IN_ORDER", [call("cancel", id=7)], [call("get", id=7)])
    assert result.explanation == "Never called `cancel`. Its last call was to `get`."
    result = scored("ToolTrajectory", [call("fly", to="Paris")], [call("fly", to="Rome")])
    assert result.explanation == 'Called `fly` with a different `to`. `to` was "Rome", not "Paris".'


def test_arguments_that_were_not_captured():
    expected, actual = [call("f", x=1)], [ToolCall("f", args_captured=False)]
    result = scored("ToolTrajectory", expected, actual)
    assert result.state == "error"
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in result.explanation
    assert scored("ToolTrajectory:args=ignore", expected, actual).value == 1


def test_a_conversation_scores_the_mean_of_the_turns_that_expect_something():
    case = Case("a", [Turn("1", None, [a]), Turn("2"), Turn("3", None, [b])])
    result = score_now(parse("ToolTrajectory"), case, outcome_of([Reply("", [a]), Reply("", [c])]))
    assert (result.value, result.explanation, result.status(1)) == (0.5, "Turn 3: Made no tool calls.", "failed")


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (AgentFailure("timeout", "No reply in 300 seconds."), "hit the agent's time limit"),
        (AgentFailure("crash", "KeyError: 'city'"), "crashed with `KeyError`"),
        (AgentFailure("crash", "The agent's process ended."), "crashed"),
    ],
)
def test_an_agent_error_fails_unless_the_case_is_skipped_anyway(failure, cause):
    case, outcome = Case("a", [Turn("q", None, [])]), outcome_of(failure=failure)
    result = score_now(parse("ToolTrajectory"), case, outcome)
    assert (result.state, result.value, result.causes, result.status(0)) == ("agent_error", 0, [cause], "failed")
    assert score_now(parse("ResponseMatch"), case, outcome).state == "skipped"
