"""A real server with MLflow's basic authentication."""

import secrets

import pytest
from mlflow import MlflowClient
from mlflow.server.auth.client import AuthServiceClient

from scoring.core.errors import ServiceError
from scoring.tracking.experiments import list_experiments
from scoring.tracking.publish import send_labels
from scoring.tracking.readiness import check_mlflow
from scoring.tracking.records import HumanLabel
from tests.support.experiments import ensure_experiment, published
from tests.support.mlflow_server import mlflow_server
from tests.tracking.publications import assessed, attempt, publication, publish, traces_of

PASSWORD = secrets.token_hex(12)


@pytest.fixture(scope="module")
def guarded_url(tmp_path_factory):
    variables = {"MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD, "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex()}
    with mlflow_server(tmp_path_factory.mktemp("guarded"), options=["--app-name", "basic-auth"], env=variables) as url:
        yield url


@pytest.fixture
def sign_in(guarded_url, monkeypatch):
    def as_user(name, password=PASSWORD):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", name)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", guarded_url)
    as_user("admin")
    return as_user


def test_a_user_is_told_of_a_missing_right_and_publishes_once_it_is_granted(guarded_url, sign_in):
    accounts, experiment_id = AuthServiceClient(guarded_url), ensure_experiment("travel")
    accounts.create_user("support", PASSWORD)
    sent = publication([attempt(0)], "travel")
    sign_in("support")
    with pytest.raises(ServiceError, match=r"may not write to the experiment “travel”.*EDIT"):
        check_mlflow(["travel"])
    with pytest.raises(ServiceError, match=r"denied permission.*EDIT to publish"):
        publish(sent)

    sign_in("admin")
    accounts.grant_user_permission("support", "experiment", experiment_id, "EDIT")
    sign_in("support")
    assert check_mlflow(["travel"]).startswith(f"{guarded_url} (MLflow 3.")
    run_id = publish(sent)
    for right in (True, False):
        send_labels(sent.run_id, run_id, [HumanLabel(attempt(0), "support", right, "")])
    publish(publication([attempt(0)], "travel", sent.run_id, "2", 0.9))

    found = assessed(traces_of(MlflowClient(guarded_url), run_id)["case-0"])
    assert (found["ResponseMatch"].value, found["Human review"].value) == ("no", "no")
    assert published("travel") == ([sent.run_id], 1)


@pytest.mark.parametrize("action", [check_mlflow, list_experiments, lambda: publish(publication([attempt(0)], "a"))])
def test_a_wrong_password_is_named_and_not_shown(sign_in, action):
    sign_in("admin", "not-the-password")

    with pytest.raises(ServiceError, match=r"did not accept the sign-in.*MLFLOW_TRACKING_PASSWORD") as caught:
        action()
    assert "not-the-password" not in str(caught.value)
