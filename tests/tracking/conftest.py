import uuid

import pytest

from tests.support.mlflow_server import mlflow_server


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("mlflow")) as url:
        yield url


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """Creating an embedded store takes a second, so most tests share one."""
    return tmp_path_factory.mktemp("shared-home")


@pytest.fixture
def server(server_url, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", server_url)
    return MlflowClient(server_url)


@pytest.fixture
def embedded(home, shared_home, monkeypatch):
    from mlflow import MlflowClient

    from scoring.core import settings
    from tests.support.experiments import ensure_experiment

    monkeypatch.setenv("SCOREDECK_HOME", str(shared_home))
    ensure_experiment("Default")
    return MlflowClient(settings.tracking_uri())


@pytest.fixture(params=["embedded", "server"])
def client(request):
    """MLflow's own client, for the store that Scoredeck is using."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def experiment():
    return f"travel {uuid.uuid4().hex}"
