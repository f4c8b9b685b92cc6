"""Another program holds the store's write lock, or someone interrupts a write."""

import signal
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from benchmarks.workload import write_cases
from scoring.store import database, datasets, runs
from tests.faults.watching import run_that, write_questions
from tests.store.samples import row_counts
from tests.support.agents import logged, wait_until, write_agent
from tests.support.commands import scoredeck, started

WAITING = "Waiting for the store"


@contextmanager
def locked(home):
    with closing(sqlite3.connect(home / "scoredeck.db", timeout=60, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def test_waiting_for_the_store_is_never_the_agents_time(home, tmp_path):
    agent = write_agent(tmp_path / "agent", latency=0.4, log=tmp_path / "log")
    cases = write_questions(tmp_path / "cases.jsonl", [f"question {n}" for n in range(24)])
    options = "--agent-concurrency", 4, "--timeout", 4, "--no-publish", "--json"
    with started("run", cases, "--agent", agent, "--scorer", "ResponseMatch", *options) as command:
        run_that(lambda run: run.done, command)
        with locked(home):
            time.sleep(5)
        ended = command.wait()
    assert ended.json["scorers"]["ResponseMatch"]["passed"] == len(logged(tmp_path / "log")) == 24
    assert WAITING in ended.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_command_says_what_it_waits_for_and_can_be_stopped(store, cases, stop):
    with database.writing(alone=True), started("run", cases, "--scorer", "ToolTrajectory") as command:
        wait_until(lambda: WAITING in command.stderr)
        command.process.send_signal(stop)
        command.process.wait(20)
        assert command.process.returncode and "Traceback" not in command.stderr
    assert row_counts() == {}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_run_that_cannot_write_can_be_stopped_and_resumed(store, cases, judge, stop):
    judge.latency = 0.2
    with started("run", cases, "--scorer", "ResponseEvaluation", "--concurrency", 2, "--no-publish") as command:
        run = run_that(lambda run: run.done, command)
        with database.engine().begin() as other:
            other.exec_driver_sql("BEGIN IMMEDIATE" if store.startswith("sqlite") else "LOCK results IN EXCLUSIVE MODE")
            wait_until(lambda: WAITING in command.stderr)
            command.process.send_signal(stop)
            assert command.process.wait(20) == 3 and "keeping the store locked" in command.stderr
    assert runs.get(run.id).status == "interrupted"
    judge.latency = 0
    assert scoredeck("resume", run.id, "--json").json["status"] == "finished"


def test_ctrl_c_at_any_moment_of_writing_an_import_leaves_nothing(store, tmp_path):
    def writing():
        with database.reading() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM datasets").scalar()

    cases = write_cases(tmp_path / "cases.jsonl", 20_000)
    for delay in (0, 0.03, 0.08, 0.15):
        with started("run", cases, "--scorer", "ToolTrajectory", "--no-publish") as command:
            wait_until(writing)
            time.sleep(delay)
            command.process.send_signal(signal.SIGINT)
            assert command.process.wait(20) and "Traceback" not in command.stderr
        if datasets.find():
            assert delay
            break
        assert row_counts() == {}
