import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import insert

from benchmarks.leaderboard import proven
from dashboard.views import charts
from dashboard.views.blocks import block
from dashboard.views.cost_chart import place_labels, quality_against_cost
from scoring.analysis import statistics
from scoring.analysis.leaderboard import unbeaten
from scoring.services import best_versions, leaderboards
from scoring.services.comparisons import RunComparison
from scoring.store import database, runs, schema
from tests.support.stored import RIGHT, WRONG, row, rows, stored


def versions(cases, *passing, **settings):
    return [stored("+" * right + "-" * (cases - right), f"v{n}", **settings) for n, right in enumerate(passing, 1)]


def best():
    return best_versions.best_version(runs.listed())


def test_it_names_the_best_the_slide_and_why_each_is_worse():
    first, second, third = versions(60, 56, 36, 47)
    found = best()
    assert (found.headline, found.findings) == (
        "v1 is the best of 3 versions, at 93%.",
        ["It is clearly ahead of the rest."],
    )
    assert found.slide == (
        "From v1 to v3, using the right tools fell by 15 points: 93% → 60% → 78%. That is more than luck explains. "
        "It has come part of the way back."
    )
    assert [(one.figures, one.proven, one.cause.told) for one in found.behind] == [
        ("78% against 93% for v1", True, RunComparison(first, third).break_groups[0].told),
        ("60% against 93% for v1", True, RunComparison(first, second).break_groups[0].told),
    ]
    assert "href" not in block("rankings.best_version", found)


def test_few_cases_prove_neither_a_lead_nor_a_slide():
    versions(12, 12, 11, 10)
    found = best()
    assert found.headline == "v1 is the best of 3 versions so far, at 100%."
    assert found.findings == [
        "Its lead over v3 and v2 is not proven by the pass rates. Among several versions, one is bound to lead by luck."
    ]
    assert found.slide.endswith("100% → 92% → 83%. The pass rates alone do not prove it.") and not found.slide_proven


def test_steps_that_are_each_too_small_to_show_add_up_to_a_slide():
    made = versions(100, 100, 98, 96, 94, 92)
    assert {RunComparison(*made[n : n + 2]).result.verdict for n in range(4)} == {"unclear"}
    found = best()
    assert found.slide_proven and found.behind[0].proven
    assert "v5" not in found.findings[0]


@pytest.mark.parametrize(
    ("passing", "headline"),
    [
        ((5, 5, 5), "All 3 versions tie at 100%."),
        ((4, 2, 4), "v1 and v3 tie for best of 3 versions, at 80%."),
        ((2, 3, 4), "v3 is the best of 3 versions so far, at 80%."),
        ((5, 5, 1), "v1 and v2 tie for best of 3 versions, at 100%."),
    ],
)
def test_ties_rises_and_single_falls_are_no_slide(passing, headline):
    versions(5, *passing)
    assert (best().headline, best().slide) == (headline, "")


def test_checks_that_disagree_each_get_their_leader():
    for version, tools, words in (("v1", 20, 5), ("v2", 19, 20), ("v3", 19, 5)):
        cases = [row(n, n < tools, outputs=RIGHT if n < words else WRONG) for n in range(20)]
        stored(cases, version, ["ToolTrajectory", "ResponseMatch"])
    assert [best().headline, *best().findings] == [
        "No version is best at everything.",
        "v1 leads at using the right tools, with 100%, but the lead is not proven.",
        "v2 leads at matching the expected wording, with 100%.",
    ]
    assert [(one.label, one.best.spec.version) for one in best().behind] == [("v3", "v2"), ("v2", "v1"), ("v1", "v2")]


def test_only_like_is_compared_with_like():
    stored("+" * 10, "loose", ["ToolTrajectory:args=ignore"])
    stored("+", "smoke")
    stored("+" * 8 + "-" * 2 + "+" * 30, "longer")
    assert best() is None
    versions(10, 9, 7)
    found = best()
    assert found.headline == "v1 is the best of 3 versions so far, at 90%."
    assert "on the 10 cases" in found.basis and found.basis.endswith("in common: loose and smoke.")


def test_large_runs_are_fewer_and_their_causes_are_left_to_compare(monkeypatch):
    monkeypatch.setattr(best_versions, "_MOST_RESULTS", 40)
    monkeypatch.setattr(best_versions, "_MOST_TRIES_READ", 4)
    versions(10, 10, 9, 3, 3, 8)
    found = best()
    assert found.headline.startswith("v2 is") and "Only the last 4 runs" in found.basis
    assert [bool(one.cause) for one in found.behind] == [True, False, False]


@pytest.mark.parametrize("shape", [(3, 60, 1), (10, 60, 1), (6, 30, 5), (10, 5, 5)])
def test_noise_among_equal_versions_is_seldom_proven_to_be_a_slide_or_a_lead(shape):
    assert max(proven(*shape, trials=200)) <= 0.05


def test_a_slide_of_small_steps_is_usually_proven():
    assert proven(6, 200, 1, trials=100, step=0.04)[0] >= 0.9


def test_the_settings_that_most_runs_have_are_ranked_first():
    made = [stored("++", scorers=["ToolTrajectory:match_type=IN_ORDER"]), stored("+-"), stored("--")]
    checks = list(leaderboards.checks(made).values())
    assert [c.title for c in checks] == ["Used the right tools (exact calls)", "Used the right tools (in order)"]
    assert [leaderboards.leaderboard(made, check).left_out for check in checks] == [[0], [1, 2]]


def test_the_experiments_pass_marks_hold_for_the_ranking():
    made = [stored([row(0, outputs="the booking is off")], scorers=["ResponseMatch"]) for _ in range(3)]
    assert best().headline == "All 3 versions tie at 100%."
    with database.writing() as connection:
        body = '{"pass_marks": {"ResponseMatch": 0.9}}'
        connection.execute(insert(schema.experiment_rules).values(experiment="travel", body=body))
    assert leaderboards.leaderboard(made, leaderboards.checks(made)["ResponseMatch"]).rate(0) == 0
    assert best().headline == "All 3 versions tie at 0%."


def test_ranks_rest_on_the_p_values_that_compare_shows():
    draw = np.random.default_rng(0)
    made = [
        stored([row(n, draw.random() < chance) for n in range(25) for _ in range(tries)])
        for chance, tries in ((0.9, 4), (0.7, 3), (0.65, 4), (0.4, 1))
    ]
    pairs = [(a, b) for a in range(4) for b in range(a + 1, 4)]
    adjusted = statistics.holm([RunComparison(made[a], made[b]).result.scorers[0].p_value for a, b in pairs])
    board = leaderboards.leaderboard(made, made[0].spec.scorers[0])
    apart = {tuple(sorted((one.run, other))) for one in board.standings for other in one.clearly_behind}
    assert apart == {pair for pair, p_value in zip(pairs, adjusted, strict=True) if p_value <= 0.05} != set()


def test_costs_are_of_the_shared_cases_and_an_unknown_one_is_not_zero():
    def costing(*tokens, model="gemini-2.5-flash"):
        return stored([row(n, agent_model=model, input_tokens=count) for n, count in enumerate(tokens)])

    made = [costing(1000, 9000), costing(2000), costing(1, model="home-made"), stored("+")]
    costs = leaderboards.costs(leaderboards.leaderboard(made, made[0].spec.scorers[0]), made)
    assert (costs.per_case, costs.unbeaten) == (pytest.approx({0: 0.0003, 1: 0.0006}), {0})


def test_a_run_is_unbeaten_unless_another_is_as_good_and_as_cheap():
    rates, costs = zip((0.9, 5), (0.9, 6), (0.5, 1), (0.5, 1), (0.4, 1), (0.7, 2), (0.6, 3), strict=True)
    assert unbeaten(dict(enumerate(rates)), dict(enumerate(costs))) == {0, 2, 3, 5}


def test_labels_of_points_do_not_pile_up():
    assert place_labels(["first", "second", "far"], [100, 101, 2], [50, 51, 200]) == ["center", None, "left"]


def test_short_version_names_stay_whole():
    names = [
        "gpt-4",
        "gpt-3.5-turbo-instruct-0914",
        "support-desk-with-cache-and-retries",
        "support-desk-no-cache-and-retries",
    ]
    assert charts.short_labels(names) == [
        "gpt-4",
        "gpt-3.5-tu…ruct-0914",
        "…with-cache-and-ret…",
        "…no-cache-and-retri…",
    ]


@given(st.lists(st.text("ab-", min_size=1, max_size=40), unique=True, max_size=8))
def test_short_labels_are_distinct(labels):
    assert len(set(charts.short_labels(labels))) == len(labels)


def test_runs_on_one_spot_of_the_cost_chart_are_all_named():
    spent = {"input_tokens": 1000, "output_tokens": 0, "agent_model": "gemini-2.5-flash"}
    found = [stored([record | spent for record in rows(pattern)]) for pattern in ("++", "+-", "++")]
    board = leaderboards.leaderboard(found, found[0].spec.scorers[0], by_hand=False)
    spec = quality_against_cost(board, leaderboards.costs(board, found), ["v1", "v2", "v3"], ["a", "b", "c"])
    drawn = {row["label"] for row in spec["data"]["values"] if row["place"]} - {""}
    assert {frozenset(label.split(", ")) for label in drawn} == {frozenset({"v1", "v3"}), frozenset({"v2"})}
