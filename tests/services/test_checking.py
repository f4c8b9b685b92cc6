"""Checks from Python, with functions for agents, through the real runner and store."""

import pytest

import scoredeck
from scoredeck import InputError, assert_ships, evaluate
from scoring.core.actors import COMMAND_LINE
from scoring.core.rules import Rules
from scoring.services import deleting, rules, runs
from scoring.services.leads import decision_on
from scoring.store import runs as stored_runs
from tests.support.contestants import cases, version


def check(data, old, new, scorers=("ResponseMatch",), **options):
    data = cases(data) if isinstance(data, int) else data
    return scoredeck.check(data, scorers, "shop", predict_fn=new, against=old, publish=False, **options)


def findings(result):
    return {case["case"]: case["finding"] for case in result["changed_cases"]}


def test_a_break_in_the_only_case_is_confirmed(store):
    result = check(1, version(), version(usual="-"))
    assert (result["decision"], result["confirmed_broken"], result["tries"]) == ("stop", ["c0"], 2 + 2 * 4)
    assert result["headline"].startswith("Don't ship: the only case broke")


def test_steady_versions_take_one_try_a_side():
    result = check(5, version(c4="-"), version(c4="-"))
    assert (result["decision"], result["tries"], result["headline"]) == ("ship", 10, "Ship: no case broke.")
    assert "these 5 cases alone" in result["outlook"][0]
    assert_ships(result)


def test_broken_fixed_and_flaky_cases_are_told_apart_and_no_pass_rate_is_skewed():
    result = check(5, version(c1="-", c2="+-"), version(c0="-", c2="-+"))
    assert findings(result) == {"c0": "broken", "c1": "fixed", "c2": "flaky"}
    assert (result["decision"], result["confirmed_broken"], result["confirmed_fixed"]) == ("stop", ["c0"], ["c1"])
    assert sum(cause["broken"] for cause in result["scorers"]["ResponseMatch"]["causes"]) == 1
    new, old = runs.listed()
    assert [(run.done, run.summary["ResponseMatch"].pass_rate) for run in (old, new)] == [(5, 0.8), (5, 0.6)]
    # The stored runs give the same decision later, and on their pages.
    assert scoredeck.compare(old.id, new.id) == {key: value for key, value in result.items() if key != "tries"}
    assert decision_on(new, runs.listed("shop")).headline == result["headline"]


def test_a_flaky_case_does_not_hold_a_version_back():
    result = check(3, version(), version(c0="-+++++++"))
    assert (result["decision"], result["headline"]) == ("ship", "Ship: no case broke and 1 is flaky.")
    assert result["tries"] == 6 + 2 * 3


def test_the_assertion_names_the_cases_and_the_cause():
    with pytest.raises(AssertionError) as failure:
        assert_ships(check(5, version(), version(c3="!")))
    told = str(failure.value)
    assert told.startswith("Don't ship: 1 of 5 cases broke") and "“c3”: broken" in told and "KeyError" in told


def test_tries_are_interleaved_and_neither_version_always_goes_first():
    log = []
    check(4, version(log, "old"), version(log, "new", c1="-"), agent_concurrency=1)
    pairs = list(zip(log[::2], log[1::2], strict=True))
    assert len(pairs) == 4 + 4 and all(one[1] == other[1] and one[0] != other[0] for one, other in pairs)
    for stage in (pairs[:4], pairs[4:]):
        assert [first for (first, _), _ in stage].count("old") == 2


@pytest.mark.parametrize(("most", "tries", "advice"), [(0, 10, "again"), (2, 14, "limit of 2 fresh tries")])
def test_the_cap_is_kept_and_what_it_leaves_unproven_is_held(most, tries, advice):
    result = check(5, version(), version(c0="-"), max_tries=most)
    assert (result["decision"], result["tries"], result["confirmed_broken"]) == ("hold", tries, [])
    assert advice in result["outlook"][0]


def test_a_new_crash_counts_even_where_the_old_version_failed_or_nothing_is_expected():
    assert check(20, version(c0="-"), version(c0="!"))["headline"].startswith("Don't ship: 1 of 20 cases crashed")
    unscorable = [*cases(20), {"id": "free", "inputs": {"query": "free"}}]
    assert check(unscorable, version(), version(free="!"))["confirmed_broken"] == ["free"]


def test_crashes_on_both_sides_never_ship():
    result = check(2, version(usual="!"), version(usual="!"))
    assert (result["decision"], result["headline"]) == ("stop", "Don't ship: both cases crashed or ran out of time.")


def test_a_case_that_neither_version_passes_any_more_is_not_called_flaky():
    result = check(20, version(c0="+" + "-" * 20), version(c0="-"))
    assert (result["decision"], findings(result)) == ("hold", {"c0": "unproven"})
    assert "put back between tries" in result["outlook"][0]


def test_outages_in_fresh_tries_prove_nothing():
    result = check(5, version(), version(c0="-" + "~" * 20), max_tries=3)
    assert (result["decision"], result["confirmed_broken"], result["tries"]) == ("hold", [], 16)


def test_a_must_pass_case_may_not_even_be_flaky():
    data = cases(3, c1={"must_pass": "true"}, c2={"must_pass": "false"})
    assert check(data, version(c2="-"), version(c2="-"))["decision"] == "ship"
    failed = check(data, version(c1="-"), version(c1="-"))
    assert failed["headline"] == "Don't ship: 1 must-pass case failed." and "“c1”" in failed["checks"][0]["message"]
    assert check(data, version(c1="-+"), version(c1="+-"))["decision"] == "stop"


@pytest.mark.parametrize(("repeats", "decision"), [(1, "hold"), (5, "stop")])
def test_an_old_version_that_cannot_be_run_again_lends_its_stored_tries(repeats, decision):
    old = evaluate(cases(5), ["ResponseMatch"], "shop", "v1", version(), repeats=repeats, publish=False)
    result = check(5, old, version(c0="-"))
    assert (result["decision"], result["baseline"]) == (decision, old.id)
    assert 5 < result["tries"] <= 5 + 12
    if decision == "hold":
        assert "a baseline with 3 tries of each case" in result["outlook"][0]
        enough = evaluate(cases(5), ["ResponseMatch"], "shop", "v1", version(), repeats=3, publish=False)
        assert check(5, enough, version(c0="-"))["decision"] == "stop"


def test_a_stored_run_of_other_cases_or_checks_is_refused_before_anything_runs():
    old, log = evaluate(cases(2), ["ResponseMatch"], "shop", "v1", version(), publish=False), []
    other = [{"inputs": {"query": "other"}, "expected_response": "x"}]
    for data, scorers, reason in ((other, ["ResponseMatch"], "other cases"), (2, ["ResponseMatch:name=R"], "with R")):
        with pytest.raises(InputError, match=reason):
            check(data, old, version(log), scorers)
    with pytest.raises(InputError, match="no old version at"):
        check(2, "nowhere", version(log))
    assert (log, len(runs.listed())) == ([], 1)


@pytest.mark.parametrize(("old", "new", "decision"), [("+", "-", "stop"), ("-", "+", "ship")])
def test_a_large_set_stops_early_and_can_be_completed(old, new, decision):
    versions = [version(**{f"c{n}": sign for n in range(0, 400, 3)}) for sign in (old, new)]
    result = check(400, *versions)
    assert (result["decision"], result["stopped_early"]) == (decision, True)
    assert result["tries"] <= 2 * 64 and "stopped early, after a random" in result["left_out"][0]
    assert {run.status for run in runs.listed()} == {"stopped_early"}
    whole = [scoredeck.resume(result[side], predict_fn=f) for side, f in zip(SIDES, versions, strict=True)]
    completed = scoredeck.compare(*whole)
    assert (completed["decision"], completed["scorers"]["ResponseMatch"]["paired"]) == (decision, 400)


SIDES = "baseline", "candidate"


def test_a_large_set_is_played_to_its_end_unless_the_decision_is_safe():
    assert check(150, version(), version(c77="-"))["confirmed_broken"] == ["c77"]
    better = version(usual="-"), version()
    assert not check(150, *better, min_pass_rate=0.5, max_tries=0)["stopped_early"]
    assert check(150, *better, stop_early=False, max_tries=0)["tries"] == 300


def test_a_version_that_is_proven_better_ships_and_names_what_it_broke():
    result = check(20, version(usual="-", c0="+"), version(c0="-"))
    assert (result["decision"], result["confirmed_broken"]) == ("ship", ["c0"])
    assert "“c0”" in result["headline"] + result["checks"][0]["message"]


def test_with_no_old_version_the_rules_decide():
    assert check(4, None, version())["headline"] == "Ship: all 4 cases pass."
    assert check(4, None, version(c0="-"))["decision"] == "hold"
    assert check(4, None, version(usual="!"), min_pass_rate=0)["decision"] == "stop"
    assert [check(4, None, version(c0="-"), min_pass_rate=x)["decision"] for x in (0.75, 0.8)] == ["ship", "stop"]
    rules.save_rules(COMMAND_LINE, "shop", Rules(min_pass_rate={"": 0.8}))
    assert check(4, None, version(c0="-"))["headline"] == (
        "Don't ship: 75% of cases passed “Matched the expected wording”, and the minimum is 80%."
    )


def test_fresh_tries_are_listed_nowhere_and_go_with_either_run(store):
    result = check(2, version(), version(c0="-"))
    old, new = (runs.get(result[side]) for side in SIDES)
    fresh = stored_runs.fresh_tries(old, new)
    assert [run.id for run in runs.listed()] == [new.id, old.id] and all(run.done for run in fresh)
    deleting.delete(COMMAND_LINE, deleting.of_run(old))
    assert stored_runs.fresh_tries(old, new) == (None, None)
    assert decision_on(runs.get(new.id), runs.listed()).comparison is None


def test_fresh_tries_ask_the_judges_afresh(judge):
    check(1, version(), lambda query: "WRONG_ANSWER", ["ResponseEvaluation:num_samples=1"])
    new, old = runs.listed()
    assert [(run.usage.requests, run.usage.cached_replies) for run in stored_runs.fresh_tries(old, new)] == [(4, 0)] * 2


def test_a_check_takes_one_turn_among_the_runs(monkeypatch):
    monkeypatch.setenv("SCOREDECK_MAX_RUNS", "1")
    assert check(2, version(), version(c0="-"))["decision"] == "stop"


def test_must_pass_cases_are_no_sample_of_the_rest():
    marked = {f"c{n}": {"must_pass": "true"} for n in range(40)}
    broken = {f"c{n}": "-" for n in range(40, 300, 3)}
    result = check(cases(300, **marked), version(**dict.fromkeys(marked, "-")), version(**broken))
    assert result["decision"] == "stop"


def test_a_sample_decides_only_under_the_terms_that_it_stopped_under():
    result = check(400, version(usual="-"), version())
    assert scoredeck.compare(*(result[side] for side in SIDES), min_pass_rate=0.5)["decision"] == "hold"


def test_running_out_of_tries_never_clears_a_case_that_the_new_version_has_not_passed():
    assert check(3, version(c0="++-" + "+" * 20), version(c0="-"), max_tries=5)["decision"] == "hold"


def test_crashes_in_cases_that_nothing_else_weighs_are_held():
    old = evaluate(cases(5), ["ResponseMatch"], "shop", "v1", version(), publish=False)
    assert check(7, old, version(c6="!"))["headline"].startswith("Hold: 1 case crashed")
    unscorable = [*cases(20), {"id": "free", "inputs": {"query": "free"}}]
    assert check(unscorable, None, version(free="!"))["headline"].startswith("Hold: 1 case crashed")


def test_a_version_that_crashes_on_every_try_is_stopped_whatever_the_baseline():
    old = evaluate(cases(3), ["ResponseMatch"], "shop", "v1", version(usual="-!"), repeats=2, publish=False)
    assert check(3, old, version(usual="!"), max_tries=0)["decision"] == "hold"
    assert check(3, old, version(usual="!"))["headline"] == "Don't ship: all 3 cases crashed or ran out of time."


def test_an_outage_of_every_try_is_told_as_one():
    result = check(2, version(), version(usual="~"))
    assert result["headline"].startswith("Hold: an error or an outage left 2 results") and result["tries"] == 4


def test_a_limit_for_every_scorer_overrides_the_stored_ones():
    check(1, None, version())
    rules.save_rules(COMMAND_LINE, "shop", Rules(min_pass_rate={"ResponseMatch": 0.5}))
    assert check(4, None, version(c0="-"), min_pass_rate=0.9)["decision"] == "stop"


def test_a_checks_own_limits_hold_on_its_page_too():
    result = check(4, version(c0="-"), version(c0="-"), min_pass_rate=0.9)
    shown = decision_on(runs.get(result["candidate"]), runs.listed())
    assert (result["decision"], shown.choice) == ("stop", "stop") and "limits of its own" in shown.cautions[0]


def test_a_case_that_only_the_new_version_often_fails_is_not_excused_as_flaky():
    result = check(5, version(), version(c0="-+"), ("ResponseMatch", "ResponseMatch:name=Again"))
    assert (result["decision"], findings(result)) == ("hold", {"c0": "unproven"})
    assert "new passed 6 of 13 tries, where old passed 13 of 13 tries" in result["checks"][0]["message"]
