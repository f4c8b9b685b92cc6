"""What a case's timeline marks, opens, folds and leaves out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from dashboard.views.blocks import block
from scoredeck import ToolTrajectory
from scoring.core.outcomes import Outcome, outcome_of
from scoring.core.scores import Attempt, Score
from scoring.core.spending import spending_of
from scoring.core.steps import AgentFailure
from scoring.scorers.registry import parse
from scoring.services.case_views import IN_BRIEF, IN_DEPTH, attempt_view, case_result
from scoring.wording import steps
from tests.told_steps import REFUND, agent, attempt, crashed, long_case, model, nested, reversed_calls, tool, waiting

EXACT = parse("ToolTrajectory").spec()


def view(row, *scorers, limits=IN_DEPTH, **more):
    return attempt_view(Attempt(row.case, 0, row.outcome, {}, **more), scorers or [EXACT], limits)


def marks(shown, turn=0):
    rows = shown.turns[turn].timelines[0][1].rows
    return [(row.step.name, *(words for _, words in row.marks)) for row in rows if row.marks]


def test_a_crash_keeps_the_calls_before_it_and_blames_nothing_after_it():
    shown = view(crashed(questions=("Refund order 7", "Thanks")))

    assert marks(shown) == [
        ("find_order", "Expected call"),
        ("refund", "Error", "Wrong argument"),
        ("send_receipt", "Not reached"),
    ]
    assert [row.step.name for row in shown.turns[0].timelines[0][1].rows if row.opened] == ["refund"]
    assert (shown.stopped_at.number, shown.stopped_at.agent) == (7, "billing")
    assert marks(shown, 1) == [(name, "Not run") for name, _ in REFUND]


@pytest.mark.parametrize(
    ("outcome", "answered", "words"),
    [
        (Outcome(), False, "Not run"),
        (outcome_of([], AgentFailure("outage", "429")), True, "Not run"),
        (outcome_of([], AgentFailure("crash", "Boom")), True, "Not recorded"),
        (Outcome(), True, "Not recorded"),
    ],
)
def test_a_turn_without_steps_has_no_missing_calls(outcome, answered, words):
    shown = view(structs.replace(crashed(), outcome=outcome), answered=answered)

    assert marks(shown) == [(name, words) for name, _ in REFUND]
    assert "sd-flagged" not in block("cases.conversation", shown)


def test_a_case_that_was_not_run_or_met_an_outage_says_so_in_lists():
    case, outage = crashed().case, outcome_of([], AgentFailure("outage", "429"))

    assert case_result([Attempt(case, 0, Outcome(), {}, answered=False)], EXACT).words == "Not run"
    assert case_result([Attempt(case, 0, outage, {EXACT.name: Score("error")})], EXACT).words == "Outage"


def test_an_outage_is_not_worded_or_coloured_as_the_agents_fault():
    outage = AgentFailure("outage", "The model's quota is used up.")
    html = block(
        "cases.conversation", view(attempt("a", REFUND, agent("shop", model(error=outage)), error=outage)), False
    )

    assert "no fault of the agent" in html and "Resuming" in html
    assert "✕" not in html and 'sd-bad"' not in html


def test_an_error_that_the_agent_got_over_is_not_where_it_stopped():
    caught = tool("find_order", fields={"error": AgentFailure("crash", "KeyError: 7")})
    shown = view(
        attempt("a", None, agent("shop", caught, model(), model()), error=AgentFailure("timeout", "Too slow."))
    )

    assert (shown.stopped_at.number, marks(shown)) == (1, [("shop", "Out of time"), ("find_order", "Error")])


def test_a_tool_that_returns_an_error_is_marked_and_never_folded_away():
    row = long_case(100, wrong_at=None)
    row.outcome.root.steps[0].steps[0].steps[51].output = {"error": "No such page"}
    stretches = view(row).turns[0].timelines[0][1].stretches

    on_show = [row for stretch in stretches if not stretch.folded for row in stretch.rows]
    assert [row.step.input["page"] for row in on_show if ("error", steps.REPORTED_ERROR) in row.marks] == [25]


def test_the_expected_order_is_told_when_a_call_is_out_of_it():
    shown = view(reversed_calls())

    assert shown.turns[0].timelines[0][1].expected_order == ["find_order", "refund", "send_receipt"]
    assert marks(shown) == [("refund", "Out of order"), ("find_order", "Expected call"), ("send_receipt", "Missing")]


def test_a_missing_call_stands_where_it_was_due_and_a_waiting_one_says_so():
    skipped = attempt("a", REFUND[:2], agent("shop", model(), tool("refund", order=7, amount=30), model()))

    assert marks(view(skipped)) == [("find_order", "Missing"), ("refund", "Expected call")]
    ended = view(attempt("a", REFUND[:1], agent("shop", model(said="No."), said="No."))).turns[0].timelines[0][1]
    assert [row.number for row in ended.rows] == [1, 0, 2]
    assert marks(view(waiting())) == [("refund", "Waiting for approval")]


def test_calls_inside_a_tool_are_marked_only_for_a_check_that_counts_them():
    deep = parse("ToolTrajectory:nested=true,name=deep").spec()
    plain, counted = view(nested(), EXACT, deep).turns[0].timelines

    assert [row.step.name for row in plain[1].rows if row.unchecked] == ["delete_account"]
    assert [row.step.name for row in counted[1].rows if row.wrong] == ["delete_account"]


def test_sums_say_what_is_unknown():
    rows = view(nested()).turns[0].timelines[0][1].rows
    took = {steps.name(row.step): steps.took(row.step, row.spent)[1:] for row in rows}
    unmeasured = structs.replace(model(), input_tokens=None, output_tokens=None)

    assert took["our-own-model"] == ("1,050 tokens", "cost unknown")
    assert took["shop"][0] == "14,300 tokens" and took["shop"][1].startswith("over $0.0")
    assert took["delete_account"] == ("", "")
    assert steps.took(unmeasured, spending_of(unmeasured))[1:] == ("", "cost unknown")
    assert (
        "leave out 1 model call" in steps.caveats(attempt("a", None, agent("a", model(), unmeasured)).outcome.root)[0]
    )


def test_in_brief_nothing_is_told_of_results_state_or_tracebacks():
    html = "".join(block("cases.conversation", view(row, limits=IN_BRIEF), False) for row in (crashed(), nested()))

    assert "delete_account" in html
    assert [
        text for text in ("gone", "last_order", "/agents/shop", "30 days", "10 * 3", "policy”") if text in html
    ] == []


@pytest.mark.parametrize("limits", [IN_DEPTH, IN_BRIEF], ids=["in depth", "in brief"])
def test_the_fault_in_a_long_case_is_never_folded_or_left_out(limits):
    timeline = view(long_case(3000, 1400), limits=limits).turns[0].timelines[0][1]
    on_show = [row for stretch in timeline.stretches if not stretch.folded for row in stretch.rows]

    assert [(row.step.input["page"], row.opened) for row in on_show if row.wrong] == [(-1, True)]
    assert len(on_show) <= 20 and "reader" in [row.step.name for row in on_show]
    assert len(timeline.rows) == limits.steps and timeline.hidden


def test_a_loop_of_the_same_fault_is_folded():
    row = attempt("a", [("find", {})], agent("shop", *(tool("find") for _ in range(250)), said="Done."))
    timeline = view(row).turns[0].timelines[0][1]
    assert sum(len(stretch.rows) for stretch in timeline.stretches if not stretch.folded) < 15 and not timeline.hidden


CALLS = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 1)), max_size=4)


@given(CALLS, CALLS, CALLS, CALLS, st.sampled_from(["EXACT", "IN_ORDER", "ANY_ORDER"]), st.booleans())
def test_the_marks_are_on_the_right_steps_and_agree_with_the_score(expected, left, right, hidden, match_type, deep):
    def branch(name, calls):
        return agent(name, *(tool(called, n=n) for called, n in calls))

    both = agent("both", branch("left", left), branch("right", right), side_by_side=True)
    turn = agent("shop", both, tool("a", steps=[branch("helper", hidden)], n=0), said="Done.")
    row = attempt("a", [(name, {"n": n}) for name, n in expected], turn)
    scorer = ToolTrajectory(match_type=match_type, nested=deep).scoredeck_scorer
    rows = view(row, scorer.spec()).turns[0].timelines[0][1].rows

    made = [one for one in rows if one.call and one.call.actual]
    assert all((one.step.name, one.step.input) == (one.call.actual.name, one.call.actual.args) for one in made)
    assert sum(bool(one.call and one.call.expected) for one in rows) == len(expected)
    assert any(one.wrong for one in rows) == (scorer.score_without_judge(row.case, row.outcome).value == 0)
