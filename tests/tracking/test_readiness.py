import pytest

from scoring.core.errors import InputError, ServiceError
from scoring.tracking.experiments import run_url
from scoring.tracking.readiness import check_mlflow
from tests.support.experiments import ensure_experiment
from tests.tracking.faulty_proxy import faulty_proxy
from tests.tracking.publications import attempt, publication, publish


def test_checking_creates_no_store(home):
    assert check_mlflow() == f"sqlite:///{home}/mlflow.db will be created when the first run is published."
    assert not (home / "mlflow.db").exists()


def test_checking_changes_nothing_and_notices_a_deleted_experiment(client, experiment):
    experiment_id = ensure_experiment(experiment)
    before = client.get_experiment(experiment_id).to_proto()
    assert f"holds {len(client.search_experiments())} experiments." in check_mlflow([experiment, "not there yet"])
    assert client.get_experiment(experiment_id).to_proto() == before

    client.delete_experiment(experiment_id)
    with pytest.raises(ServiceError, match="was deleted in MLflow"):
        check_mlflow([experiment])


@pytest.mark.parametrize(
    ("version", "cause"),
    [(b"3.6.0", r"is version 3\.6\.0.*need 3\.7 or newer"), (b"<html>", "gives no MLflow version")],
)
def test_an_unfit_server_is_refused_before_anything_is_written(
    server, server_url, experiment, monkeypatch, version, cause
):
    with faulty_proxy(server_url) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.url)
        proxy.fault = lambda method, path: version if path == "/version" else None
        with pytest.raises(ServiceError, match=cause):
            check_mlflow()
        with pytest.raises(ServiceError, match=cause):
            publish(publication([attempt(0)], experiment))
    assert server.get_experiment_by_name(experiment) is None


@pytest.mark.parametrize("uri", ["databricks", "databricks://profile"])
def test_databricks_is_refused_without_being_called(monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setattr("scoring.tracking.process.call_with", lambda *_: pytest.fail("A worker was asked."))

    with pytest.raises(ServiceError, match="cannot publish to Databricks"):
        check_mlflow()
    with pytest.raises(ServiceError, match="cannot publish to Databricks"):
        publish(publication([attempt(0)], "travel"))


def test_a_link_follows_the_public_address_and_the_workspace(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:5000")
    monkeypatch.setenv("MLFLOW_WORKSPACE", "team-a")
    assert run_url("abc") == "http://127.0.0.1:5000/#/runs/abc?workspace=team-a"

    monkeypatch.setenv("SCOREDECK_MLFLOW_PUBLIC_URL", "https://me:pw@example.com/mlflow/")
    assert run_url("abc") == "https://example.com/mlflow/#/runs/abc?workspace=team-a"

    monkeypatch.setenv("SCOREDECK_MLFLOW_PUBLIC_URL", "example.com")
    with pytest.raises(InputError, match="SCOREDECK_MLFLOW_PUBLIC_URL"):
        check_mlflow()
    assert run_url("abc") is None
