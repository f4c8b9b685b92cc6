"""A store that the first release itself wrote, on SQLite and on PostgreSQL."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from io import BytesIO
from itertools import chain, count

import pytest
from msgspec import to_builtins

import scoredeck as api
from benchmarks.workload import write_cases
from scoring.core.actors import COMMAND_LINE
from scoring.formats.files import read_rows
from scoring.formats.rows import to_record
from scoring.services import deleting, sharing
from scoring.store import contents, database, datasets, labels, processes, results, runs, saving, spendings
from tests.faults import doomed
from tests.store.samples import row_counts
from tests.support.agents import write_agent
from tests.support.commands import scoredeck
from tests.support.documents import ROOT
from tests.support.stored import row, write_rows

FIRST_RELEASE = "c66bc69"
VARIED = [
    row(0, latency_seconds=1.5, input_tokens=20, output_tokens=5, agent_model="gemini-2.5-flash", tags={"a": "b"}),
    row(1, False, retrieved_context="A passage.", agent_transfers=["billing"], state={"user": "u7"}),
    row(0, False) | {"expectations": {"expected_response": "Something else"}},
    row(2, agent_error="KeyError: 'x'", agent_profiles=[{"name": "shop", "instructions": "Sell."}]),
    {
        "inputs": "東京\0?",
        "outputs": {"n": 2**70, "x": 1.0},
        "actual_tool_calls": [{"name": "f", "args_captured": False}],
    },
    {"id": "talk", "turns": [{"inputs": "Hi", "outputs": "Hello", "expected_response": "Hello"}, {"inputs": "Bye"}]},
    {"id": "unanswered", "inputs": "Anyone?", "expectations": {"expected_response": "Yes"}},
]


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("The first release's commit is not in this copy of the project")
    folder = tmp_path_factory.mktemp("first-release")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture
def old(first_release, store, judge, tmp_path):
    """What the first release read from the store that it filled, and the token of its link."""
    write_rows(tmp_path / "varied.jsonl", VARIED)
    write_cases(tmp_path / "many.jsonl", 1100, words=5)
    paths = os.pathsep.join([str(first_release), os.environ.get("PYTHONPATH", "")])
    line = [sys.executable, "-P", ROOT / "tests/fixtures/release_0001.py", tmp_path]
    done = subprocess.run(line, env=os.environ | {"PYTHONPATH": paths}, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def read():
    found = {
        "runs": {run.id: api.get_run(run.id).to_dict() for run in runs.listed()},
        "results": {run.id: list(api.get_run(run.id).results()) for run in runs.listed()},
        "editions": {run.id: run.edition for run in runs.listed()},
        "answers": {run.id: [to_record(attempt) for attempt in results.attempts(run)] for run in runs.listed()},
        "versions": {dataset.id: list(map(to_record, contents.rows(dataset))) for dataset in datasets.find()},
        "labels": {run.id: to_builtins(labels.of_run(run)) for run in runs.listed()},
    }
    for run in found["runs"].values():
        assert run.pop("rescoring") is None
        del run["agent_usage"], run["agent_cost"]
    for result in chain.from_iterable(found["results"].values()):
        for name in ("seconds", "cost", "input_tokens", "output_tokens", "model_calls", "tool_calls", "threshold"):
            del result[name]
    return json.loads(json.dumps(found))


def execute(store, statement):
    """On the store as it is, without upgrading it."""
    engine = database._create_engine(database.address_of(store))
    try:
        with engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return result.scalar() if result.returns_rows else None
    finally:
        engine.dispose()


def test_it_opens_whole_and_goes_on_working(old, store, judge, tmp_path, home):
    replies = execute(store, "SELECT count(*) FROM judge_replies")
    said = scoredeck("runs").stderr
    assert "Upgrading the store" in said and "is upgraded" in said and not scoredeck("runs").stderr
    assert read() == old["read"]
    for run in runs.listed():
        assert run.agent_usage == (run.summary and spendings.read(run).usage())
    shop = runs.named("Shop/v1").agent_usage
    assert (shop.cost, shop.p50_seconds) == (pytest.approx((20 * 0.3 + 5 * 2.5) / 1e6), 1.5)
    assert sharing.subject_of(old["link"]).note == "For the release"
    assert runs.named("Shop/v1").pinned and datasets.suggested_scorers(datasets.latest("many"))
    assert (row_counts()["stored_cases"], row_counts()["judge_replies"]) == (6 + 1100 + 4 + 1, replies)
    if store.startswith("sqlite"):
        with closing(sqlite3.connect(home / "scoredeck.db.format-0001.backup")) as backup:
            assert backup.execute("SELECT count(*) FROM cases").fetchone() == (6 + 2 * 1100 + 4,)

    for name in ("varied", "many", "questions"):
        assert saving.add(name, read_rows(tmp_path / f"{name}.jsonl")).version == 1
    assert api.resume("Many/stopped").status == "finished"
    # Each reply is known to be some run's, so deleting a run that used none of them takes none.
    deleting.delete(COMMAND_LINE, deleting.of_experiment("Many"))
    assert row_counts()["judge_replies"] == replies
    judge.reset()
    scorers = ["ToolTrajectory", "ResponseEvaluation:num_samples=1"]
    new = api.evaluate(tmp_path / "varied.jsonl", scorers, "Shop", "v2", publish=False)
    compared = api.compare("Shop/v1", new)["scorers"]
    assert [(found["paired"], found["difference"]) for found in compared.values()] == [(3, 0), (5, 0)]
    assert judge.stats()["requests"] == 0
    for experiment in ("Shop", "Live"):
        deleting.delete(COMMAND_LINE, deleting.of_experiment(experiment))
    assert "judge_replies" not in row_counts()


def test_a_kill_at_any_point_leaves_the_old_store_or_the_new(old, store, home):
    kills = 0
    for statement in count(5, 17):
        line = [sys.executable, doomed.__file__, "statement", str(statement), "runs"]
        ended = subprocess.run(line, capture_output=True, text=True)
        assert ended.returncode in (0, -signal.SIGKILL), ended.stderr
        if execute(store, "SELECT version_num FROM scoredeck_version") != "0001":
            break
        kills += 1
    assert kills >= 5 and read() == old["read"]
    assert not list(home.rglob("*.part"))


def test_a_token_count_that_the_old_release_stored_but_could_not_read_is_no_obstacle(old, store):
    execute(store, "UPDATE recorded_outcomes SET body = replace(body, ',1.5,20,5,', ',1.5,20.0,5,')")
    assert read() == old["read"]


def test_resuming_an_old_live_run_warns_of_begun_cases_and_refuses_a_newer_agent(old, store, tmp_path):
    agent = write_agent(tmp_path / "agent")
    on_a_folder = f"spec = replace(spec, 'python:predict_fn', '{agent}')"
    execute(store, f"UPDATE runs SET status = 'cancelled', {on_a_folder} WHERE experiment = 'Live'")
    execute(store, "DELETE FROM live_outcomes WHERE position = 3")
    assert "2 cases had begun" in scoredeck("show", "Live/v1").stdout
    assert "code has changed" in scoredeck("resume", "Live/v1", check=2).stderr


def test_it_waits_for_a_run_of_the_old_release_to_end(old, store):
    held = f"owner = 'token', process = '{processes.identify(os.getpid())}', heartbeat = 9e9"
    execute(store, f"UPDATE runs SET {held} WHERE status = 'cancelled'")
    assert "an earlier Scoredeck is still working" in scoredeck("runs", check=3).stderr
    assert execute(store, "SELECT version_num FROM scoredeck_version") == "0001"
