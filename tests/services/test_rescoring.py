"""Scoring again never runs the agent, and changes a run only when it has finished."""

import signal

import pytest

from benchmarks.workload import write_cases
from scoredeck import get_run
from scoring.core.actors import COMMAND_LINE
from scoring.core.shares import Subject
from scoring.services import running, sharing
from scoring.store import runs
from tests.faults.watching import exported, judged_as_expected, run_that
from tests.store.samples import row_counts
from tests.support.commands import scoredeck, started
from tests.support.stored import stored

SLOW_JUDGE = "--scorer", "ResponseEvaluation:num_samples=1", "--json"


@pytest.fixture
def cases(tmp_path):
    return write_cases(tmp_path / "cases.jsonl", 60)


@pytest.fixture
def run(cases, judge):
    judge.latency = 0.2
    return stored(cases, "v1", concurrency=2)


def some_done(run):
    return run.rescoring and run.rescoring.done


@pytest.mark.parametrize("name", ["ResponseEvaluation", "ToolTrajectory"], ids=["adding", "replacing"])
def test_a_run_stays_as_it_was_meanwhile_and_cancel_drops_only_the_new_check(store, run, name):
    before = exported(run)
    with started("rescore", run.id, "--scorer", f"ResponseEvaluation:num_samples=1,name={name}", "--json") as command:
        going = run_that(some_done, command)
        assert (going.status, going.summary, going.edition) == ("finished", run.summary, run.edition)
        assert sharing.runs_in(Subject(experiment="travel")) and exported(run) == before
        running.cancel(COMMAND_LINE, run)
        ended = command.wait(3)
    assert "as it was before" in ended.stderr and ended.json["status"] == "finished"
    after = runs.get(run.id)
    assert (after.rescoring, after.edition, exported(run)) == (None, run.edition, before)
    assert after.usage.requests and "rescored_results" not in row_counts()


def test_a_rescoring_that_was_killed_is_resumed(store, run, judge, cases):
    with started("rescore", run.id, *SLOW_JUDGE) as command:
        run_that(some_done, command)
        command.kill()
    shown = scoredeck("show", run.id, "--json").json
    assert (shown["status"], shown["rescoring"]["status"]) == ("finished", "interrupted")
    judge.latency = 0
    resumed = scoredeck("resume", run.id, "--json").json
    assert judged_as_expected(resumed, cases) and resumed["rescoring"] is None and len(exported(run)) == 120


def test_a_rescoring_that_uses_up_the_budget_waits_for_a_larger_one(cases, judge):
    run = stored(cases, budget=0.005)
    paused = scoredeck("rescore", run.id, *SLOW_JUDGE, check=3).json
    assert (paused["status"], paused["rescoring"]["status"], len(paused["scorers"])) == ("finished", "paused", 1)
    scoredeck("show", run.id, "--threshold", 0.99, "--save")
    assert judged_as_expected(resumed := scoredeck("resume", run.id, "--budget", 10, "--json").json, cases)
    assert resumed["scorers"]["ToolTrajectory"]["threshold"] == 0.99
    assert judge.stats()["requests"] == 60


def test_scoring_again_says_that_it_drops_a_rescoring_that_stopped(cases, judge):
    run = stored(cases, budget=0.005)
    scoredeck("rescore", run.id, *SLOW_JUDGE, check=3)
    again = scoredeck("rescore", run.id, "--scorer", "ResponseMatch", "--json")
    assert "drops the unfinished scoring with ResponseEvaluation" in again.stderr
    assert list(again.json["scorers"]) == ["ToolTrajectory", "ResponseMatch"]


def test_cancelling_another_try_at_scorer_errors_leaves_the_run_finished(cases, judge):
    judge.script.extend(["I would rather not say."] * 60)
    run = stored(cases, scorers=[SLOW_JUDGE[1]], concurrency=2)
    judge.latency = 0.2
    with started("resume", run.id, "--json") as command:
        run_that(some_done, command)
        command.process.send_signal(signal.SIGINT)
        assert command.wait(3).json["status"] == "finished"
    assert runs.get(run.id).summary == run.summary


def test_an_export_holds_one_state_while_the_run_is_scored_again(store, tmp_path):
    run = stored(write_cases(tmp_path / "many.jsonl", 1200))
    before, results = list(get_run(run.id).results()), get_run(run.id).results()
    first = next(results)
    scoredeck("rescore", run.id, "--scorer", "ResponseMatch:name=ToolTrajectory")
    assert list(get_run(run.id).results()) != before
    assert [first, *results] == before
