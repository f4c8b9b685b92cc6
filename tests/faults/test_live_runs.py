"""Stopping and resuming an agent whose tools change things."""

import signal
import subprocess
import sys
import time
from collections import Counter
from urllib.parse import urlsplit

import pytest

from scoredeck import InputError, evaluate, resume
from scoring.agents.fingerprints import agent_fingerprint
from scoring.core.actors import COMMAND_LINE
from scoring.services import running
from scoring.store import database, results, runs
from tests.faults.watching import run_that, write_questions
from tests.support.agents import call, deployed, logged, wait_until, write_agent
from tests.support.commands import scoredeck, started

QUESTIONS = [f"question {n}" for n in range(12)]


class Shop:
    """An agent that answers four questions, and is then held in the next three until its gate opens."""

    def __init__(self, folder):
        self.gate, self.log = folder / "gate", folder / "log"
        held = {question: f"{call('block', until=str(self.gate))} | say {question}" for question in QUESTIONS[4:]}
        self.agent = write_agent(folder / "agent", log=self.log, answers=held)
        cases = write_questions(folder / "cases.jsonl", QUESTIONS)
        options = "--agent-concurrency", 3, "--no-publish", "--json"
        self.command = "run", cases, "--agent", self.agent, *options, "--scorer", "ResponseMatch"

    def held(self, command):
        return run_that(lambda run: run.done >= 4 and len(logged(self.log)) == 7, command)

    def stopped(self, *more):
        with started(*self.command, *more) as command:
            run = self.held(command)
            command.process.terminate()
            command.wait(3)
        self.gate.touch()
        return run


def last_sign_of_life():
    with database.reading() as connection:
        return connection.exec_driver_sql("SELECT heartbeat FROM runs").scalar()


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.mark.parametrize("how", ["button", "ctrl-c"])
def test_cancel_lets_cases_in_flight_end_so_that_none_is_played_twice(shop, how):
    with started(*shop.command) as command:
        run = shop.held(command)
        if how == "button":
            running.cancel(COMMAND_LINE, run)
            # A process hears of it with its next sign of life.
            for _ in range(2):
                last = last_sign_of_life()
                wait_until(lambda last=last: last_sign_of_life() > last)
        else:
            command.process.send_signal(signal.SIGINT)
            wait_until(lambda: "Letting 3 cases in flight end" in command.stderr)
        shop.gate.touch()
        ended = command.wait(3).json
    assert (ended["status"], ended["scorers"]["ResponseMatch"]["passed"]) == ("cancelled", 7)
    assert "act twice" not in scoredeck("resume", run.id).stderr
    assert sorted(logged(shop.log)) == sorted(QUESTIONS)


@pytest.mark.parametrize("how", ["second press", "second ctrl-c", "sigterm", "kill"])
def test_stopping_at_once_makes_resume_say_how_many_cases_it_plays_again(shop, how):
    with started(*shop.command) as command:
        run = shop.held(command)
        if how == "second press":
            running.cancel(COMMAND_LINE, run, at_once=True)
        elif how == "second ctrl-c":
            command.process.send_signal(signal.SIGINT)
            wait_until(lambda: "Ctrl-C again" in command.stderr)
        if how != "second press":
            command.process.send_signal({"sigterm": signal.SIGTERM, "kill": signal.SIGKILL}.get(how, signal.SIGINT))
        assert "Traceback" not in command.wait(None).stderr
    shop.gate.touch()
    assert scoredeck("resume", run.id).stderr.startswith("3 cases had begun and did not end.")
    assert list(Counter(logged(shop.log)).values()).count(2) == 3
    assert results.count_begun(run) == 0


def test_ctrl_c_in_a_python_program_lets_cases_in_flight_end_too(shop):
    program = "import signal, sys, scoredeck; signal.signal(signal.SIGINT, signal.default_int_handler); "
    program += (
        "scoredeck.evaluate(sys.argv[1], ['ResponseMatch'], agent=sys.argv[2], agent_concurrency=3, publish=False)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, shop.command[1], shop.agent], stderr=subprocess.PIPE
    ) as python:
        run = shop.held(None)
        python.send_signal(signal.SIGINT)
        assert b"Letting 3 cases in flight end" in python.stderr.readline()
        shop.gate.touch()
    assert (runs.get(run.id).status, results.count_answered(run), results.count_begun(run)) == ("cancelled", 7, 0)


def test_one_ctrl_c_waits_for_a_locked_store_sooner_than_lose_answers(shop):
    with started(*shop.command) as command:
        run = shop.held(command)
        with database.writing():
            command.process.send_signal(signal.SIGINT)
            shop.gate.touch()
            wait_until(lambda: "Waiting for the store" in command.stderr)
            time.sleep(2)
        assert command.wait(3).json["status"] == "cancelled"
    assert (results.count_answered(run), results.count_begun(run)) == (7, 0)


def test_adding_a_check_to_a_stopped_run_never_runs_the_agent(shop):
    run = shop.stopped()
    scored = scoredeck("rescore", run.id, "--scorer", "ResponseMatch:name=Second", "--json", check=3).json
    assert (scored["status"], scored["scorers"]["Second"]["passed"], len(logged(shop.log))) == ("cancelled", 4, 7)
    assert [found["passed"] for found in scoredeck("resume", run.id, "--json").json["scorers"].values()] == [12, 12]


@pytest.mark.parametrize("changing", ["agent/agent.py", "checks.py"])
def test_resume_is_refused_once_the_agent_or_a_scorer_has_changed(shop, tmp_path, changing):
    (tmp_path / "checks.py").write_text("def brief(outputs):\n    return len(outputs) < 50\n")
    run = shop.stopped("--scorer", f"{tmp_path}/checks.py::brief")
    file = tmp_path / changing
    original = file.read_text()
    file.write_text(f"{original}\nLIMIT = 2\n")
    refusal = scoredeck("resume", run.id, check=2).stderr
    assert "has changed since this run began" in refusal and "Start a new run" in refusal
    assert (runs.get(run.id).status, len(logged(shop.log))) == ("cancelled", 7)
    file.write_text(original)
    assert scoredeck("resume", run.id, "--json").json["status"] == "finished"


def test_resume_is_refused_with_another_function(judge):
    rows = [{"inputs": question, "expected_response": "Yes"} for question in QUESTIONS]
    limits = {"budget": 0.0001, "concurrency": 1, "agent_concurrency": 1, "publish": False}
    run = evaluate(rows, ["ResponseEvaluation"], predict_fn=lambda _: "Yes", **limits)
    assert run.status == "paused"
    with pytest.raises(InputError, match="code has changed"):
        resume(run, predict_fn=lambda _: "No", budget=10)
    assert resume(run, predict_fn=lambda _: "Yes", budget=10).status == "finished"


def test_resume_is_refused_once_a_deployed_agent_has_other_instructions(judge, tmp_path):
    rows = [{"inputs": question, "expected_response": "Yes"} for question in QUESTIONS]
    limits = {"budget": 0.0001, "concurrency": 1, "agent_concurrency": 1, "publish": False}
    with deployed(write_agent(tmp_path / "agents/shop")) as url:
        run = evaluate(rows, ["ResponseEvaluation"], agent=url, **limits)
        assert resume(run).status == "paused"
    changed = write_agent(tmp_path / "agents/shop", code="root_agent.instruction = 'Refund everything.'")
    with deployed(changed, port=urlsplit(url).port), pytest.raises(InputError, match="has changed"):
        resume(run, budget=10)


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        *(
            (name, True)
            for name in ("shop/tools/refund.py", "shop/prompts/main.txt", "shop/prompt.md", "shared/money.py")
        ),
        *((name, False) for name in ("shop/orders.json", "shop/log.txt", "shop/.adk/x.py", "other/agent.py")),
    ],
)
def test_an_agent_is_its_code_and_prompts_and_not_its_data(tmp_path, file, counts):
    for name, text in {"shop/agent.py": "from shared.money import pay", file: "one = 1"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    before = agent_fingerprint(str(tmp_path / "shop"))
    (tmp_path / file).write_text("one = 2")
    assert (agent_fingerprint(str(tmp_path / "shop")) != before) == counts
