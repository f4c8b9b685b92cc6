"""Custom scorers as a run calls them: in threads, under a time limit, and never on the loop that times the agent."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
import time

import pytest
from mlflow.genai import scorer

from scoredeck import evaluate
from scoring.core.cases import Case, Turn
from scoring.core.outcomes import Reply, outcome_of
from scoring.scorers.custom.adapters import to_scorer
from scoring.scorers.threads import MOST_HUNG_CASES, MOST_THREADS, ScorerThreads
from tests.support.agents import wait_until, write_agent
from tests.support.commands import scoredeck, started
from tests.support.model_server import model_server


@pytest.fixture
def hang():
    release = threading.Event()
    yield release.wait
    release.set()


def numbered(count, turns=1, case_of=str):
    return [(Case(case_of(n), [Turn("?")] * turns), outcome_of([Reply(n)] * turns)) for n in range(count)]


def in_threads(function, attempts, **options):
    scores = {}
    threads = ScorerThreads(to_scorer(scorer(function, name="mine", **options)))
    asyncio.run(threads.score(attempts, scores.__setitem__))
    return [scores[index] for index in range(len(attempts))]


def errors(scores):
    return [index for index, score in enumerate(scores) if score.state == "error"]


@pytest.mark.parametrize("hanging", [[40], list(range(3, 100, 4))])
def test_a_call_that_hangs_is_an_error_for_its_case_alone(hang, hanging):
    scores = in_threads(lambda outputs: hang() if outputs in hanging else True, numbered(100), timeout=0.5)
    assert errors(scores) == hanging
    assert "did not finish within 0.5 s" in scores[hanging[0]].explanation


def test_a_scorer_that_always_hangs_is_given_up(hang):
    called = []
    scores = in_threads(lambda outputs: called.append(outputs) or hang(), numbered(1000), timeout=0.1)
    assert len(errors(scores)) == 1000
    assert len(called) < MOST_HUNG_CASES + MOST_THREADS
    assert "20 cases in a row" in scores[-1].explanation


def test_the_repeats_of_one_case_that_hangs_do_not_stop_the_scorer(hang):
    attempts = numbered(60, case_of=lambda number: str(number // 30))
    assert errors(in_threads(lambda outputs: outputs >= 30 or hang(), attempts, timeout=0.5)) == list(range(30))


def test_each_turn_has_the_whole_limit():
    [score] = in_threads(lambda outputs: time.sleep(0.05) or True, numbered(1, turns=30), timeout=1)
    assert score.value == 1


@pytest.mark.parametrize(("timeout", "limit"), [(None, 300), (7, 7), (0, None)])
def test_the_limit_is_mlflows(timeout, limit):
    assert to_scorer(scorer(lambda outputs: True, name="mine", timeout=timeout)).time_limit == limit


def test_an_endless_loop_in_pass_if_is_stopped():
    stopped = threading.Event()

    def endless(value):
        try:
            while True:
                pass
        finally:
            stopped.set()

    assert errors(in_threads(lambda outputs: 1, numbered(1), timeout=0.5, pass_if=endless)) == [0]
    assert stopped.wait(30)


def test_ten_calls_go_at_once_and_may_start_loops_of_their_own():
    together, threads = threading.Barrier(MOST_THREADS), set()

    def meeting(outputs):
        threads.add(threading.current_thread())
        together.wait(30)
        return asyncio.run(asyncio.sleep(0, True))

    assert [score.value for score in in_threads(meeting, numbered(30))] == [1] * 30
    assert len(threads) == MOST_THREADS


@pytest.mark.parametrize("error", [SystemExit, KeyboardInterrupt, asyncio.CancelledError])
def test_no_exception_ends_the_run(error):
    def raising(outputs):
        if outputs == 1:
            raise error
        return True

    assert errors(in_threads(raising, numbered(3))) == [1]


def test_the_agent_plays_on_while_a_scorer_blocks():
    last_case_played = threading.Event()

    def agent(question):
        if question == "59":
            last_case_played.set()
        return question

    def blocking(outputs):
        return outputs != "40" or last_case_played.wait(60)

    rows = [{"inputs": str(number)} for number in range(60)]
    run = evaluate(rows, [blocking], predict_fn=agent, agent_concurrency=2, publish=False)
    assert run.scorers["blocking"].passed == 60


CHECKS = """
import pathlib, sys, threading
from mlflow.genai import scorer

def check(outputs):
    if outputs == "30":
        pathlib.Path(__file__).with_name("hanging").touch()
        threading.Event().wait()
    return True

patient, brief = scorer(check), scorer(check, timeout=1)
# As a debugger would.
sys.settrace(lambda *_: None)
"""


@pytest.fixture
def cases(tmp_path):
    (tmp_path / "checks.py").write_text(CHECKS)
    rows = [{"inputs": f"say {n}", "outputs": str(n), "expectations": {"expected_response": "one"}} for n in range(40)]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "cases.jsonl"


def test_a_run_goes_on_and_its_process_ends(cases, tmp_path):
    run = scoredeck("run", cases, "--scorer", tmp_path / "checks.py::brief", "--no-publish", "--json", check=3).json
    assert (run["status"], run["scorers"]["check"]["passed"], run["scorers"]["check"]["errors"]) == ("finished", 39, 1)


def test_a_run_can_be_cancelled_while_a_call_hangs(cases, tmp_path):
    with started("run", cases, "--scorer", tmp_path / "checks.py::patient", "--no-publish", "--json") as command:
        wait_until((tmp_path / "hanging").exists)
        command.process.send_signal(signal.SIGINT)
        assert command.wait(check=None).json["status"] == "cancelled"


LIVE = """
import sys, threading
import scoredeck
from scoring.runner.evaluator import LocalEvaluator

imported, working = [], []

def note(frame, event, _):
    if event == "call" and frame.f_code.co_name == "<module>" and working:
        imported.append(frame.f_globals["__name__"])

def around(method):
    async def counted(*arguments):
        working.append(None)
        try:
            return await method(*arguments)
        finally:
            working.pop()
    return counted

LocalEvaluator.answer, LocalEvaluator.score = around(LocalEvaluator.answer), around(LocalEvaluator.score)
sys.setprofile(note)
scorers = ["ResponseMatch", "ResponseEvaluation", "Hallucination", "Rubric:criteria=Is polite", "Safety"]
rows = [{"inputs": "say Running.", "expectations": {"expected_response": "Runs."}}]
run = scoredeck.evaluate(rows, scorers, agent=sys.argv[1], publish=False)
assert [summary.passed for summary in run.scorers.values()] == [1] * 5, run
assert not imported, imported
"""


def test_the_loop_imports_nothing_while_cases_are_in_flight(tmp_path, monkeypatch):
    with model_server() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        command = [sys.executable, "-c", LIVE, write_agent(tmp_path / "agent")]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
