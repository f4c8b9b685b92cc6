"""The main job, and two dashboards, on one database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.request import urlopen

from benchmarks.workload import write_cases
from scoring.store import runs
from tests.faults.watching import judged_as_expected, run_that
from tests.support.browser import chromium
from tests.support.commands import scoredeck, started
from tests.support.dashboard import dashboard, expect, signed_in, visit
from tests.support.model_server import model_server
from tests.support.postgres import postgres_server


def test_two_versions_are_run_compared_and_reported(store, tmp_path):
    for version, wrong in (("v1", 0), ("v2", 0.5)):
        cases = write_cases(tmp_path / f"{version}.jsonl", 60, version, wrong=wrong)
        scoredeck("run", cases, "--scorer", "ToolTrajectory", "--version", version, "--no-publish")
    compared = scoredeck("compare", "Default/v1", "Default/v2", "--json", check=1).json["scorers"]["ToolTrajectory"]
    assert (compared["verdict"], compared["paired"]) == ("worse", 60)
    assert compared["broken"] == cases.read_text().count("WRONG_ANSWER")
    scoredeck("report", "Default/v2", "--baseline", "Default/v1", "-o", tmp_path / "report.html")
    assert "worse" in (tmp_path / "report.html").read_text("utf-8")


def test_two_dashboards_that_start_together_share_runs_and_links(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("SCOREDECK_DATABASE_URL", postgres.new_database())
    with ExitStack() as stack:
        starting = [dashboard(env={"SCOREDECK_HOME": str(tmp_path / name)}) for name in ("one", "two")]
        with ThreadPoolExecutor() as pool:
            boards = list(pool.map(stack.enter_context, starting))
        judge, browser = stack.enter_context(model_server(latency=0.5)), stack.enter_context(chromium())
        one, two = (stack.enter_context(signed_in(browser, board.url)) for board in boards)
        cases = write_cases(tmp_path / "cases.jsonl", 500)
        arguments = ["--scorer", "ResponseEvaluation", "--concurrency", 2, "--version", "shared-version"]
        command = stack.enter_context(started("run", cases, *arguments, env=judge.env))
        run = run_that(lambda run: run.done, command)

        for page in (one, two):
            page.goto(f"/run?run={run.id}")
        one.get_by_role("button", name="Cancel").click()
        expect(two.get_by_text("This run was cancelled.")).to_be_visible()
        command.wait(3)
        assert "shared-version" in visit(two, f"/run?run={run.id}").inner_text("body")
        path = scoredeck("share", run.id, "--json").json["path"]
        for board in boards:
            with urlopen(board.url + path) as report:
                assert b"shared-version" in report.read()


def test_a_run_whose_database_crashes_says_so_and_resumes(tmp_path, monkeypatch):
    cases = write_cases(tmp_path / "cases.jsonl", 100)
    with postgres_server() as server, model_server(latency=0.2) as judge:
        monkeypatch.setenv("SCOREDECK_DATABASE_URL", server.new_database())
        arguments = ["--scorer", "ResponseEvaluation", "--concurrency", 4, "--no-publish"]
        with started("run", cases, *arguments, env=judge.env) as command:
            run = run_that(lambda run: run.done, command)
            server.stop()
            message = command.wait(3).stderr
        assert "The store cannot be used" in message and "Traceback" not in message and server.password not in message
        server.start()
        assert runs.get(run.id).status == "interrupted"
        judge.latency = 0
        assert judged_as_expected(scoredeck("resume", run.id, "--json", env=judge.env).json, cases)
