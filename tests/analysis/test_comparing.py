import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.analysis import changes
from scoring.analysis.case_filter import CaseFilter, matching
from scoring.analysis.failures import all_failure_groups
from scoring.analysis.leaderboard import rank
from scoring.analysis.rates import histogram, slices, summarise
from scoring.services import history
from scoring.services.baselines import baseline_for
from scoring.services.comparisons import RunComparison
from scoring.services.results import scores_of
from scoring.store import results, runs
from scoring.wording import sentences
from tests.support.stored import row, rows, stored

BOTH = ("ToolTrajectory", "ResponseMatch")


def test_a_regression_is_named_with_its_cause_and_its_slice():
    comparison = RunComparison(stored("++" * 10, "v1"), stored("+-" * 10, "v2"))
    assert [group.told for group in comparison.break_groups] == ["10 cases called `book` with a different `nights`."]
    moved = changes.slice_changes(comparison.after, comparison.result.scorers[0])
    assert sentences.moved_most(moved) == "The slice that moved most is half = odd: from 100% to 0% on 10 cases."


def test_holm_holds_back_a_verdict_that_one_scorer_alone_would_get():
    assert RunComparison(stored("+" * 6), stored("-" * 6)).result.verdict == "worse"
    assert RunComparison(stored("+" * 6, scorers=BOTH), stored("-" * 6, scorers=BOTH)).result.verdict == "unclear"


def test_only_shared_cases_with_equal_expectations_are_compared_in_any_order():
    changed = row(1) | {"expectations": row(1)["expectations"] | {"expected_response": "something else"}}
    unchecked = row(2) | {"expectations": None}
    baseline = stored([row(0), row(1), unchecked, row(3), row(4, False)], "old")
    comparison = RunComparison(
        baseline, stored([row(9), row(4), unchecked, changed, row(0)], "new", experiment="other")
    )
    [found] = comparison.result.scorers
    assert (found.paired, found.fixed, found.broken) == (2, 1, 0)
    assert comparison.cautions == [
        "Left out: 1 case only old has.",
        "Left out: 1 case only new has.",
        "Left out: 1 case whose question or expectations changed.",
        "Left out of “Used the right tools”: 1 case where there was nothing to check.",
    ]


def test_the_baselines_threshold_holds_and_other_options_must_agree():
    baseline = stored("+" * 8, "v1", BOTH)
    candidate = stored("-" * 8, "v2", ["ToolTrajectory:args=ignore", "ResponseMatch:threshold=0"])
    comparison = RunComparison(baseline, candidate)
    assert candidate.summary["ResponseMatch"].pass_rate == 1
    assert [(found.scorer.name, found.verdict) for found in comparison.result.scorers] == [("ResponseMatch", "worse")]
    assert "settings differ (args: exact → ignore)" in comparison.cautions[0]
    assert "at the pass mark of v1, 0.5; that of v2 is 0" in comparison.cautions[1]


def test_the_case_is_the_unit_when_it_has_repeats():
    run = stored([row(0), row(0), row(0, False), row(1, False)])
    summary = run.summary["ToolTrajectory"]
    assert (summary.passed, summary.failed, summary.scored_cases) == (2, 2, 2)
    assert summary.pass_rate == summary.mean_score == pytest.approx(1 / 3)
    assert matching(scores_of(run), CaseFilter("flaky")).tolist() == [0]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 4)), min_size=1, max_size=15), st.floats(0, 1))
def test_every_view_of_a_run_agrees_with_its_stored_results_at_any_threshold(answers, threshold):
    words = ["the", "booking", "is", "confirmed"]
    data = [row(case, tags={"all": "yes"}) | {"outputs": " ".join([*words[:length], "x"])} for case, length in answers]
    run = stored(data, scorers=["ResponseMatch"])
    scores = scores_of(run).at({"ResponseMatch": threshold})
    failed = [a.position for a in results.attempts(run) if a.scores["ResponseMatch"].status(threshold) == "failed"]
    summary, [scorer] = summarise(scores)["ResponseMatch"], scores.scorers
    assert summary.failed == sum(band[3] for band in histogram(scores, scorer)) == len(failed)
    assert summary.passed == sum(band[2] for band in histogram(scores, scorer)) == len(answers) - len(failed)
    assert {p for group in all_failure_groups(scores) for p in group.positions} == set(failed)
    assert set(matching(scores, CaseFilter("failed"))) == set(failed)
    assert slices(scores, scorer)[0].pass_rate == pytest.approx(summary.pass_rate)


def test_the_leaderboard_shows_which_ranks_cannot_be_told_apart():
    entrants = [stored("-" * 20), stored("+" * 19 + "-"), stored("+" * 21), stored("+" * 20, scorers=["ToolCallF1"])]
    board = rank([scores_of(run) for run in entrants], entrants[0].spec.scorers[0])
    assert [(s.run, s.best_rank, s.worst_rank) for s in board.standings] == [(2, 1, 2), (1, 1, 2), (0, 3, 3)]
    assert (board.cases, board.left_out) == (20, [3])


def test_the_baseline_is_the_pinned_run_or_else_the_previous_comparable_one():
    first, second = stored("++"), stored("+-")
    stored([row(7)], dataset="other cases")
    stored("+-", scorers=["ResponseMatch"])
    latest = stored("--")
    assert baseline_for(latest, runs.listed("travel")).id == second.id
    runs.pin(second)
    runs.pin(first)
    assert [run.id for run in runs.listed() if run.pinned] == [first.id]
    assert baseline_for(latest, runs.listed("travel")).id == first.id
    assert baseline_for(first, runs.listed("travel")) is None


def test_a_trend_joins_only_runs_that_were_measured_alike():
    stored("++", "v1", dataset="first file")
    stored(rows("+-")[::-1], "v1", dataset="second file")
    stored("+-+", "v2")
    stored("+-", "v3", ["ToolTrajectory:threshold=0.5"])
    [trend] = history.trends(runs.listed())
    assert [(point.label, point.setup) for point in trend.points] == [("v1", 0), ("v1 (2)", 0), ("v2", 1), ("v3", 2)]


def test_time_tokens_and_cost_are_compared_on_shared_cases():
    def measured(seconds, model, extra=()):
        spent = {"latency_seconds": seconds, "input_tokens": 1000, "output_tokens": 0, "agent_model": model}
        return stored([row(0, **spent), *(row(n, **spent | {"latency_seconds": 99}) for n in extra)])

    comparison = RunComparison(measured(2, "gemini-2.5-flash"), measured(3, "home-made", extra=[1]))
    rows = {name: tuple(rest) for name, *rest in comparison.spending}
    assert rows["Cost per 1,000 cases"] == ("$0.30", "unknown", "")
    assert rows["Median time"] == ("2.0 s", "3.0 s", "50% longer")
    assert rows["Tokens per case"] == ("1,000", "1,000", "same")
    shared, unpriced = comparison.spending_notes
    assert "the 1 case that both runs answered" in shared and "no price is listed for home-made" in unpriced


def test_the_baseline_is_never_an_unrelated_dataset_of_the_same_name():
    first, unrelated, latest = stored("++"), stored([row(7)]), stored("+-+")
    runs.pin(unrelated)
    assert baseline_for(latest, runs.listed("travel")).id == first.id
    assert baseline_for(unrelated, runs.listed("travel")) is None


def test_one_lucky_try_is_not_better_than_the_mean_of_ten():
    def repeated(passes):
        return stored([row(number, repeat < passes) for number in range(20) for repeat in range(10)])

    once, mostly = stored("+" * 20), repeated(9)
    assert RunComparison(once, mostly).result.verdict == "unclear"
    assert RunComparison(once, repeated(5)).result.verdict == "worse"
    board = rank([scores_of(once), scores_of(mostly)], once.spec.scorers[0])
    assert [(standing.best_rank, standing.worst_rank) for standing in board.standings] == [(1, 2), (1, 2)]
