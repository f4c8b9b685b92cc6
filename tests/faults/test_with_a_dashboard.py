"""Faults that involve the pages, in a real browser."""

import re
import socket
import threading
from collections import Counter
from contextlib import ExitStack

import pytest

from benchmarks.workload import write_cases
from scoring.store import runs
from tests.faults.watching import PATIENCE_SECONDS, exported, judged_as_expected, run_that
from tests.support.agents import wait_until
from tests.support.browser import chromium
from tests.support.commands import scoredeck, started
from tests.support.dashboard import dashboard, expect, signed_in, visit
from tests.support.experiments import published
from tests.support.mlflow_server import mlflow_server
from tests.tracking.faulty_proxy import faulty_proxy

LOCK_FAILURE = "database is locked|keeping the store locked"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def test_runs_finish_while_mlflow_is_down_or_hanging_and_are_published_later(browser, tmp_path, monkeypatch):
    command = "run", write_cases(tmp_path / "cases.jsonl", 10), "--scorer", "ToolTrajectory", "--json"
    with mlflow_server(tmp_path / "mlflow") as server, faulty_proxy(server) as proxy, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        # Requests are held, and those that were given up on still reach MLflow afterwards.
        thawed = threading.Event()
        proxy.fault = lambda *_: None if thawed.wait(PATIENCE_SECONDS) else "hang"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.url)
        down = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        with started(*command, env=down) as one, started(*command) as other:
            ended = [one.wait(), other.wait()]
        for each in ended:
            assert each.json["status"] == "finished" and each.json["publishing_pending"]
            assert f"scoredeck publish {each.json['run']}" in each.stderr

        with dashboard() as board, signed_in(browser, board.url) as page:
            for path in ("/", "/new", f"/run?run={ended[0].json['run']}"):
                visit(page, path)
            expect(page.get_by_text("publishing is tried again by itself")).to_be_visible()
            thawed.set()
            wait_until(lambda: not any(run.publishing_pending for run in runs.listed()), PATIENCE_SECONDS)
        assert published("Default") == (sorted(each.json["run"] for each in ended), 20)
        assert not any(run.publish_error for run in runs.listed())


def test_eight_runs_at_once_beside_twenty_tabs(browser, judge, tmp_path, monkeypatch):
    monkeypatch.setenv("SCOREDECK_MAX_RUNS", "5")
    judge.latency = 5
    files = {f"Team {n}": write_cases(tmp_path / f"{n}.jsonl", 300 + n, seed=n, words=10) for n in range(8)}
    options = "--scorer", "ResponseEvaluation:num_samples=1", "ToolTrajectory", "--concurrency", 2, "--trace-limit", 3
    with ExitStack() as stack:
        board = stack.enter_context(dashboard())
        context = stack.enter_context(signed_in(browser, board.url)).context
        commands = {
            name: stack.enter_context(started("run", file, *options, "--experiment", name, "--json"))
            for name, file in files.items()
        }
        wait_until(lambda: Counter(r.status for r in runs.listed()) == {"running": 5, "queued": 3}, PATIENCE_SECONDS)
        waiting = next(run for run in runs.listed() if run.status == "queued")
        paths = [f"/run?run={waiting.id}", *(f"/run?run={run.id}" for run in runs.listed()), *["/"] * 11]
        tabs = [context.new_page() for _ in paths]
        for tab, path in zip(tabs, paths, strict=True):
            tab.goto(path, wait_until="commit")
        expect(tabs[0].get_by_text("Waiting its turn")).to_be_visible()
        for tab in tabs:
            tab.wait_for_selector(".sd", state="attached")
        judge.latency = 0

        for name, command in commands.items():
            ended = command.wait()
            assert ended.json["experiment"] == name and judged_as_expected(ended.json, files[name])
            assert not re.search(LOCK_FAILURE, ended.stderr)
            assert published(name) == ([ended.json["run"]], 3)
        assert not re.search(f"{LOCK_FAILURE}|Traceback", board.log.read_text())
        for tab in tabs:
            assert not re.search(f"{LOCK_FAILURE}|Something went wrong", tab.inner_text("body"))
            assert not tab.get_by_test_id("stException").count()


def test_a_run_started_from_a_page_outlives_the_dashboard(browser, judge, cases):
    options = "--scorer", "ResponseEvaluation", "--concurrency", 2, "--no-cache", "--no-publish", "--json"
    earlier = scoredeck("run", cases, *options).json["run"]
    judge.latency = 0.5
    with dashboard() as board, signed_in(browser, board.url) as page:
        visit(page, f"/new?again={earlier}").get_by_role("button", name=re.compile(r"\bRun$")).click()
        run = run_that(lambda run: run.id != earlier and run.status == "running")
        board.process.kill()
        board.process.wait()
    assert runs.get(run.id).status == "running"
    judge.latency = 0
    assert run_that(lambda run: not run.active).status == "finished"
    assert exported(run) == exported(earlier)
