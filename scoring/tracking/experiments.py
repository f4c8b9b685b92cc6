"""MLflow's experiments by name, and links into its pages."""

import os
from typing import Any
from urllib.parse import quote

lazy from mlflow import MlflowClient

from scoring.core import settings
from scoring.core.errors import InputError, ServiceError
from scoring.core.text import checked_name
from scoring.tracking.client import paged
from scoring.tracking.connection import is_not_created_yet, is_server, without_credentials
from scoring.tracking.explanations import error_code
from scoring.tracking.process import call

PUBLIC_URL_SETTING = "SCOREDECK_MLFLOW_PUBLIC_URL"


def list_experiments() -> list[str]:
    """Return the names of MLflow's experiments, in alphabetical order."""
    return [] if is_not_created_yet(settings.tracking_uri()) else call(experiment_names)


def experiment_names(client: MlflowClient) -> list[str]:
    """Return the names of the experiments that are not deleted, in alphabetical order."""
    return sorted({experiment.name for experiment in paged(client.search_experiments)}, key=str.casefold)


def find_experiment(client: MlflowClient, name: str) -> Any:
    """Return the experiment to publish to, or `None` if there is none yet. Refuse one that was deleted."""
    checked_name(name, "experiment's name")
    experiment = client.get_experiment_by_name(name)
    if experiment and experiment.lifecycle_stage != "active":
        raise ServiceError(
            f"The experiment “{name}” was deleted in MLflow, which lets no other take its name. Use another "
            f"experiment, or restore it with `mlflow experiments restore --experiment-id {experiment.experiment_id}`."
        )
    return experiment


def ensure_experiment(client: MlflowClient, name: str) -> str:
    """Return the id of the experiment to publish to, creating it if need be."""
    if experiment := find_experiment(client, name):
        return str(experiment.experiment_id)
    try:
        return client.create_experiment(name)
    except Exception as error:
        # Another process was quicker.
        if error_code(error) == "RESOURCE_ALREADY_EXISTS" and (experiment := find_experiment(client, name)):
            return str(experiment.experiment_id)
        raise


def public_url() -> str | None:
    """Return the address at which people open MLflow's pages, if it has any."""
    given, uri = os.environ.get(PUBLIC_URL_SETTING, "").strip(), settings.tracking_uri()
    if given and (not is_server(given) or set(given) & set("?# ")):
        raise InputError(f"{PUBLIC_URL_SETTING} must be an address such as https://mlflow.example.com.")
    return without_credentials(given or uri).rstrip("/") if given or is_server(uri) else None


def run_url(mlflow_run_id: str) -> str | None:
    """Return a link to a run in MLflow's pages. They find its experiment themselves, so this asks no server."""
    try:
        address = public_url()
    except InputError:
        # A page can do without its link. `check_mlflow` reports the setting.
        return None
    workspace = os.environ.get("MLFLOW_WORKSPACE", "").strip()
    query = f"?workspace={quote(workspace, safe='')}" if workspace else ""
    return address and f"{address}/#/runs/{quote(mlflow_run_id)}{query}"
