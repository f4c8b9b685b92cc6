import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput

from scoring.core import settings
from scoring.core.errors import InputError, ServiceError
from scoring.core.scores import Score
from scoring.tracking.experiments import experiment_names, list_experiments, run_url
from scoring.tracking.run_writer import log_dataset
from tests.support.experiments import ensure_experiment, mlflow_client
from tests.support.mlflow_server import free_port
from tests.tracking.faulty_proxy import breaking_write, faulty_proxy
from tests.tracking.publications import assessed, attempt, publication, publish, runs_in, traces_of

ROOT = Path(__file__).parents[2]
PUBLISH = """
from tests.tracking.publications import attempt, publication, publish
publish(publication([attempt(0), attempt(1)], "travel", {run!r}))
"""
KILL_AT = """
from tests.support.experiments import kill_at_mlflow_commit
kill_at_mlflow_commit({!r}, {})
"""


def python(code, folder):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def assert_whole(client, run, verdict="yes"):
    assert run.info.status == "FINISHED"
    assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["results.json"]
    traces = traces_of(client, run.info.run_id).values()
    assert [(len(trace.data.spans), len(assessed(trace))) for trace in traces] == [(4, 4)] * 2
    assert {assessed(trace)["ResponseMatch"].value for trace in traces} == {verdict}


@pytest.mark.parametrize("edition", ["first", "later"])
def test_a_failure_at_any_write_is_completed_by_the_next_try(server, server_url, experiment, monkeypatch, edition):
    with faulty_proxy(server_url) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.url)
        for number in itertools.count():
            name = f"{experiment} {number}"
            if edition == "later":
                publish(publication([attempt(0, Score("error")), attempt(2)], name, "run", "0"))
            sent = publication([attempt(0), attempt(1)], name, "run", threshold=0.9)
            proxy.fault = breaking_write(number)
            try:
                publish(sent)
                break
            except ServiceError:
                publish(sent)
            [run] = runs_in(server, name)
            assert_whole(server, run, "no")
    assert number > 10


def test_a_killed_process_leaves_a_store_that_can_be_completed(tmp_path):
    for moment in (("mlflow.db.draft", 2), ("mlflow.db", 22)):
        killed = python(KILL_AT.format(*moment) + PUBLISH.format(run="run"), tmp_path)
        assert (killed.communicate()[0], killed.returncode) == ("", -9)
    publish(publication([attempt(0), attempt(1)], "travel", "run"))

    [run] = runs_in(mlflow_client(), "travel")
    assert_whole(mlflow_client(), run)


def test_processes_create_the_embedded_store_together_in_silence(tmp_path, home):
    folder = tmp_path / "work"
    folder.mkdir()
    processes = [python(PUBLISH.format(run=run), folder) for run in ("one", "one", "two")]

    assert [(process.communicate()[0], process.returncode) for process in processes] == [("", 0)] * 3
    assert list(folder.iterdir()) == []
    runs = runs_in(mlflow_client(), "travel")
    assert len(runs) == 2
    for run in runs:
        assert_whole(mlflow_client(), run)
        assert home.as_uri() in run.info.artifact_uri


def test_runs_that_bring_the_same_new_dataset_at_once_all_get_it(tmp_path):
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    experiment = client.create_experiment("travel", str(tmp_path))
    runs, together = [client.create_run(experiment).info.run_id for _ in range(2)], Barrier(2, timeout=60)

    def log(run):
        for number in range(20):
            together.wait()
            log_dataset(client, run, DatasetInput(Dataset("cases", f"digest{number}", "code", "{}"), []))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(log, runs))
    assert [len(client.get_run(run).inputs.dataset_inputs) for run in runs] == [20, 20]


def test_the_caller_never_imports_mlflow(tmp_path):
    code = """
import sys
from scoring.tracking import experiments, publish, sources
print(experiments.list_experiments(), sources.list_datasets(), experiments.run_url("a"))
"""
    code += PUBLISH.format(run="run") + 'print(experiments.list_experiments(), "mlflow" in sys.modules)'
    assert python(code, tmp_path).communicate()[0] == "[] [] None\n['Default', 'travel'] False\n"


def test_process_wide_state_is_left_alone(client, experiment):
    import mlflow

    before = (dict(os.environ), mlflow.get_tracking_uri())
    publish(publication([attempt(0)], experiment))

    assert (dict(os.environ), mlflow.get_tracking_uri()) == before
    assert mlflow.active_run() is None


def test_a_dead_server_is_named_without_its_password(monkeypatch):
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://operator:pw1@{address}/")

    with pytest.raises(ServiceError, match=f"MLflow at http://{address}/ .*refused") as caught:
        list_experiments()
    assert "pw1" not in str(caught.value)
    assert run_url("abc") == f"http://{address}/#/runs/abc"


def test_a_server_that_comes_up_later_is_used(monkeypatch, server_url, experiment):
    with faulty_proxy(server_url) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.url)
        proxy.fault = lambda method, path: "lose reply"
        with pytest.raises(ServiceError):
            list_experiments()
        proxy.fault = lambda method, path: None
        publish(publication([attempt(0)], experiment))
        assert experiment in list_experiments()


@pytest.mark.parametrize("hangs_from", ["/version", "/api", "/v1/traces", "mlflow-artifacts"])
def test_a_server_that_hangs_is_given_up_on(server, server_url, experiment, monkeypatch, hangs_from):
    hung = []

    def fault(method, path):
        if hangs_from in path:
            hung.append(path)
        return "hang" if hung else None

    with faulty_proxy(server_url) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.url)
        proxy.fault = fault
        with pytest.raises(ServiceError, match="timed out"):
            publish(publication([attempt(0)], experiment))


def test_a_damaged_embedded_store_is_a_message(capfd):
    (settings.home() / "mlflow.db").write_text("This is not a database. " * 100)

    with pytest.raises(ServiceError, match="not a database"):
        list_experiments()
    assert capfd.readouterr() == ("", "")


def test_an_experiment_is_created_once(client, experiment):
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(ensure_experiment, [experiment] * 4))

    assert ids == {client.get_experiment_by_name(experiment).experiment_id}


def test_a_search_is_followed_past_a_page(client, experiment, monkeypatch):
    names = {f"{experiment} {number}" for number in range(5)}
    for name in names:
        ensure_experiment(name)
    monkeypatch.setattr("scoring.tracking.client.PAGE", 2)

    assert names <= set(experiment_names(client))


def test_an_experiment_needs_a_name(embedded):
    with pytest.raises(InputError, match="name"):
        ensure_experiment(" ")
