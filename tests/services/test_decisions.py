"""The decision on stored runs: each row of its table, and the sentence that it leads with."""

import pytest

import scoredeck
from scoring.core.actors import COMMAND_LINE
from scoring.core.rules import Rules
from scoring.services import rules, runs
from scoring.services.baselines import baseline_for
from scoring.services.decisions import Decision
from scoring.services.leads import decision_on
from tests.support.stored import row, rows, stored

BOTH = ("ToolTrajectory", "ResponseMatch")


def decide(before, after, scorers=("ToolTrajectory",), **limits):
    return scoredeck.compare(stored(before, "v1", scorers).id, stored(after, "v2", scorers).id, **limits)


def tries(*patterns):
    """A case for each pattern, with a recorded try for each of its signs."""
    return [row(number, sign == "+") for number, pattern in enumerate(patterns) for sign in pattern]


@pytest.mark.parametrize(
    ("before", "after", "headline"),
    [
        ("+++++", "+++++", "Ship: all 5 cases pass."),
        ("+", "+", "Ship: the only case passes."),
        ("+-+--", "+++--", "Ship: no case broke and 1 got better."),
        ("+++++", "++++-", "Hold: 1 of 5 cases broke, which may be luck."),
        ("++++-", "+++-+", "Ship: nothing is clearly worse, though 1 of 5 cases may have broken."),
        (
            "+" * 30,
            "-" * 4 + "+" * 26,
            "Hold: the pass rate fell at using the right tools (from 100% to 87%), which may be luck.",
        ),
        ("+" * 30, "-" * 3 + "+" * 27, "Ship: nothing is clearly worse, though 3 of 30 cases may have broken."),
        ("+" * 30, "-" * 9 + "+" * 21, "Don't ship: v2 is worse at using the right tools (from 100% to 70%)."),
        ("-" * 9 + "+" * 21, "+" * 30, "Ship: v2 is better at using the right tools (from 70% to 100%)."),
        ("+" * 20, "+" * 15, "Hold: v2 can be compared on only 15 of the 20 cases of v1."),
        ("+" * 20, "+" * 19, "Ship: all 19 cases pass."),
    ],
)
def test_the_sentence_starts_from_the_facts(before, after, headline):
    assert decide(before, after)["headline"] == headline


def test_ship_names_the_cases_that_broke_and_what_could_not_be_shown():
    found = decide("+" * 57 + "---", "--" + "+" * 58)
    assert "Look at the cases “case-0” and “case-1”." in found["checks"][0]["message"]
    assert found["outlook"] == [
        "At using the right tools, these 60 cases can only show a change of about 18 points. "
        "Showing a change of 5 points would take about 310 more cases."
    ]


def test_falls_lead_and_each_figure_names_its_check():
    level = "ToolTrajectory:args=ignore,name=Names"
    found = decide("+" * 30 + "-" * 10, "-" * 25 + "+" * 15, [level, *BOTH])
    assert found["decision"] == "hold" and found["headline"].count("(from 75% to 38%)") == 2
    assert [check["result"] for check in found["checks"]] == ["undecided", "undecided", "passed"]
    assert "can only show" not in found["headline"] and "Five recorded tries" in found["outlook"][0]


def test_a_largest_drop_takes_the_place_of_the_ten_points():
    assert [decide("+++++", "++++-", max_drop=most)["decision"] for most in (0.2, 0.19)] == ["ship", "stop"]


def test_stored_repeats_prove_a_break_in_one_case_among_many():
    steady = ["+++++"] * 30
    found = decide(tries("+++++", "-----", *steady), tries("-----", "+++++", *steady))
    assert (found["decision"], found["verdict"]) == ("stop", "unclear")
    assert (found["confirmed_broken"], found["confirmed_fixed"]) == (["case-0"], ["case-1"])
    assert decide(tries("+++", "+-+"), tries("---", "-++"))["decision"] == "hold"


def test_stored_repeats_prove_a_fall_that_no_one_case_shows():
    found = decide(tries(*["+++++"] * 4), tries(*["++---"] * 4))
    assert (found["decision"], found["confirmed_broken"]) == ("stop", [])
    assert found["checks"][0]["message"].startswith("On these very cases, v2 is worse")


def test_one_new_crash_among_many_cases_holds_and_an_old_one_does_not():
    crashing = [row(0, agent_error="KeyError: 'city'"), *rows("+" * 40)[1:]]
    assert decide("+" * 40, crashing)["headline"] == "Hold: 1 of 40 cases crashed, which may be luck."
    assert decide(crashing, crashing)["decision"] == "ship"


@pytest.mark.parametrize(
    ("limits", "decision"),
    [
        ({}, "ship"),
        ({"max_seconds": 3}, "ship"),
        ({"max_seconds": 2.9}, "stop"),
        ({"max_time_rise": 0.5}, "ship"),
        ({"max_time_rise": 0.49}, "stop"),
        ({"max_cost": 1}, "ship"),
        ({"max_cost": 0.001}, "stop"),
        ({"max_cost_rise": 1}, "ship"),
        ({"max_cost_rise": 0.9}, "stop"),
    ],
)
def test_limits_on_cost_and_time(limits, decision):
    def spending(seconds, tokens):
        spent = {
            "latency_seconds": seconds,
            "input_tokens": tokens,
            "output_tokens": 0,
            "agent_model": "gemini-2.5-pro",
        }
        return [record | spent for record in rows("+++")]

    assert decide(spending(2, 10_000), spending(3, 20_000), **limits)["decision"] == decision


def test_a_limit_that_cannot_be_checked_holds():
    assert decide("++", "++", max_cost=1)["headline"] == "Hold: the cost of a case has a limit, but is not known."


def test_an_experiments_rules_hold_until_a_caller_overrides_them():
    pair = stored("++-").id, stored("++-").id
    rules.save_rules(COMMAND_LINE, "travel", Rules(min_pass_rate={"ToolTrajectory": 0.9}))
    assert scoredeck.compare(*pair)["decision"] == decision_on(runs.get(pair[1]), runs.listed()).choice == "stop"
    assert scoredeck.compare(*pair, min_pass_rate={"ToolTrajectory": 0.5})["decision"] == "ship"
    with pytest.raises(scoredeck.InputError, match="limit is wrong"):
        scoredeck.compare(*pair, max_costs=1)


@pytest.mark.parametrize(("column", "mark"), [("must_pass", "TRUE"), ("Must pass", "x"), ("tag: must-pass", "yes")])
def test_a_sheets_column_marks_must_pass_cases(tmp_path, column, mark):
    file = tmp_path / "cases.csv"
    file.write_text(f"question,expected answer,agent answer,{column}\nA,yes,no,{mark}\nB,yes,no,\nC,yes,no,no\n")
    found = scoredeck.compare(None, stored(file, scorers=["ResponseMatch"]).id)
    assert found["headline"] == "Don't ship: 1 must-pass case failed."


def test_a_decision_without_cases_names_none():
    decision = Decision(stored("+++--"), stored("+++++"), with_cases=False)
    assert "case-" not in repr([decision.headline, decision.checks, decision.changed_cases, decision.outlook])


def test_a_run_whose_judge_failed_on_every_case_is_no_baseline(judge):
    first = stored("++", "v1", ["ResponseEvaluation"])
    stored([row(n, outputs="JUDGE_REFUSES") for n in range(2)], "v2", ["ResponseEvaluation"])
    assert baseline_for(stored("++", "v3", ["ResponseEvaluation"]), runs.listed()).id == first.id


def test_another_file_that_shares_cases_is_a_baseline_if_there_is_no_better():
    other = stored(rows("+" * 40), "v1", dataset="first file")
    assert baseline_for(second := stored(rows("+" * 45)[3:], "v2", dataset="second file"), runs.listed()).id == other.id
    stored(rows("+" * 40), "v3", dataset="first file")
    assert baseline_for(stored(rows("+" * 45)[3:], "v4", dataset="second file"), runs.listed()).id == second.id


def test_running_a_rejected_version_again_does_not_ship_it():
    good, *_, again = (stored(pattern) for pattern in ("+++++", "-----", "-----", "-----"))
    assert (found := decision_on(again, runs.listed())).choice == "stop"
    assert (found.comparison.baseline.id, found.baseline_kind) == (good.id, "from before a version that fell")
    mended = decision_on(stored("+++++"), runs.listed())
    assert (mended.choice, mended.comparison.baseline.id) == ("ship", again.id)
    runs.pin(COMMAND_LINE, again)
    assert decision_on(stored("-----"), runs.listed()).choice == "ship"


def test_running_a_held_version_again_holds_it_whatever_the_limits():
    good, _, again = (stored(pattern) for pattern in ("+++++", "++++-", "++++-"))
    assert decision_on(again, runs.listed()).choice == "hold"
    rules.save_rules(COMMAND_LINE, "travel", Rules(min_pass_rate={"": 0.9}))
    assert decision_on(again, runs.listed()).comparison.baseline.id == good.id
