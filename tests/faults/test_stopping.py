"""Runs that are stopped, paused or left with errors, and then resumed."""

import signal

from benchmarks.workload import write_cases
from scoring.store import leases, runs
from tests.faults.watching import exported, judged_as_expected, run_that
from tests.store.samples import begun
from tests.support.agents import wait_until
from tests.support.commands import scoredeck, started

JUDGED = "--scorer", "ResponseEvaluation", "--no-publish", "--json"


def test_ctrl_c_sigterm_and_cancel_keep_what_is_done_and_two_resumes_do_the_rest_once(judge, cases):
    judge.latency, done = 0.2, 0
    arguments = "run", cases, *JUDGED, "--concurrency", 4
    for stop in (signal.SIGINT, signal.SIGTERM, None):
        with started(*arguments) as command:
            run = run_that(lambda run, done=done: run.done > done, command)
            command.process.send_signal(stop) if stop else leases.request_cancel(run)
            ended = command.wait(3)
        assert ended.json["status"] == "cancelled" and "Traceback" not in ended.stderr
        done = len(exported(run))
        assert run.done <= done < 150 and not runs.get(run.id).cancel_requested
        arguments = "resume", run.id, "--json"

    paid = runs.get(run.id).usage.requests
    judge.reset()
    with started(*arguments) as one, started(*arguments) as other:
        wait_until(lambda: "Another process is working" in one.stderr + other.stderr)
        judge.latency = 0
        assert one.wait().json == other.wait().json
        assert judged_as_expected(one.wait().json, cases)
    assert len(exported(run)) == 150
    assert judge.stats()["requests"] == 3 * 150 - paid


def test_a_run_that_waits_its_turn_can_be_cancelled(cases, monkeypatch):
    assert begun().take_turn(1)
    monkeypatch.setenv("SCOREDECK_MAX_RUNS", "1")
    with started("run", cases, "--scorer", "ToolTrajectory", "--json") as command:
        wait_until(lambda: "Waiting its turn" in command.stderr)
        leases.request_cancel(runs.listed()[0])
        assert command.wait(3).json["status"] == "cancelled"
    assert runs.listed()[0].done == 0


def test_resume_does_scorer_errors_again_and_nothing_else(judge, cases):
    judge.script.extend(["I would rather not say."] * 7)
    scorers = "--scorer", "ResponseEvaluation:num_samples=1", "ToolTrajectory"
    first = scoredeck("run", cases, *scorers, "--no-publish", "--json", check=3).json
    assert (first["status"], first["scorers"]["ResponseEvaluation"]["errors"]) == ("finished", 7)
    judge.reset()
    assert judged_as_expected(scoredeck("resume", first["run"], "--json").json, cases)
    assert (judge.stats()["requests"], len(exported(first["run"]))) == (7, 300)


def test_a_budget_pauses_the_run_and_a_larger_one_finishes_it(judge, cases):
    paused = scoredeck("run", cases, *JUDGED, "--budget", 0.05, check=3).json
    assert paused["status"] == "paused" and "$0.05" in paused["message"]
    assert 0.04 < paused["judge_usage"]["cost"] <= 0.05
    again = scoredeck("resume", paused["run"], "--budget", 0.1, "--json", check=3).json
    assert again["status"] == "paused" and 0.09 < again["judge_usage"]["cost"] <= 0.1
    finished = scoredeck("resume", paused["run"], "--budget", 100, "--json").json
    assert judged_as_expected(finished, cases)
    assert finished["judge_usage"]["requests"] == judge.stats()["requests"] == 3 * 150


def test_the_cache_makes_unchanged_answers_free(judge, tmp_path):
    def requests(cases, *options):
        judge.reset()
        report = scoredeck("run", cases, *JUDGED, *options).json
        assert judged_as_expected(report, cases)
        return judge.stats()["requests"], report["judge_usage"]["cached_replies"]

    old, new = write_cases(tmp_path / "v1.jsonl", 20), write_cases(tmp_path / "v2.jsonl", 20, "v2")
    new.write_text("".join(old.read_text().splitlines(True)[:15] + new.read_text().splitlines(True)[15:]))
    assert requests(old) == (60, 0)
    assert requests(old) == (0, 60)
    assert requests(new) == (15, 45)
    assert requests(old, "--no-cache") == (60, 0)
