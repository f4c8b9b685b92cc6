"""Whether Scoredeck can publish to the MLflow that the operator chose."""

from collections.abc import Sequence

lazy from mlflow import MlflowClient

from scoring.core import settings
from scoring.core.errors import ServiceError
from scoring.core.spec import DEFAULT_EXPERIMENT
from scoring.core.text import counted
from scoring.tracking.connection import is_databricks, is_not_created_yet, is_server, shown_uri
from scoring.tracking.experiments import experiment_names, find_experiment, public_url
from scoring.tracking.explanations import error_code, http_status
from scoring.tracking.process import call
from scoring.tracking.server import supported_version

_ABSENT_TAG = "scoredeck.never-set"


def check_mlflow(experiments: Sequence[str] = (DEFAULT_EXPERIMENT,)) -> str:
    """Describe MLflow in a sentence, or raise a ScoredeckError that says why runs cannot go to these experiments."""
    refuse_databricks()
    public_url()
    if is_not_created_yet(settings.tracking_uri()):
        return f"{shown_uri()} will be created when the first run is published."
    return call(_check, list(experiments))


def refuse_databricks() -> None:
    """Raise if the tracking URI is that of Databricks, before anything tries to sign in there."""
    if is_databricks(settings.tracking_uri()):
        raise ServiceError(
            "Scoredeck cannot publish to Databricks, which takes spans only into Unity Catalog tables and names "
            "experiments by workspace path. Set MLFLOW_TRACKING_URI to an MLflow server, or run with --no-publish."
        )


def _check(client: MlflowClient, experiments: list[str]) -> str:
    version = " (MLflow {}.{})".format(*supported_version()) if is_server(settings.tracking_uri()) else ""
    names = experiment_names(client)
    for name in experiments:
        _require_right_to_edit(client, name)
    return f"{shown_uri()}{version} holds {counted(len(names), 'experiment')}."


def _require_right_to_edit(client: MlflowClient, name: str) -> None:
    try:
        if experiment := find_experiment(client, name):
            # This needs the same right as creating a run, and changes nothing.
            client.delete_experiment_tag(experiment.experiment_id, _ABSENT_TAG)
    except Exception as error:
        if http_status(error) == 403:
            raise ServiceError(
                f"This user may not write to the experiment “{name}” in MLflow at {shown_uri()}. Ask its "
                "administrator for the EDIT permission, or use another experiment."
            ) from None
        if error_code(error) != "RESOURCE_DOES_NOT_EXIST":
            raise
