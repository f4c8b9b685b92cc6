"""MLflow's experiments, by name."""

from typing import Any
from urllib.parse import quote

from scoring.core import settings
from scoring.core.text import checked_name
from scoring.tracking.connection import Connection, connected, error_code, is_server, paged, without_credentials
from scoring.tracking.database import is_not_created_yet


def list_experiments() -> list[str]:
    if is_not_created_yet(settings.tracking_uri()):
        return []
    with connected() as mlflow:
        return sorted({experiment.name for experiment in paged(mlflow.store.search_experiments)}, key=str.casefold)


def active_experiment(mlflow: Connection, name: str) -> Any:
    checked_name(name, "experiment's name")
    store = mlflow.store
    experiment = store.get_experiment_by_name(name)
    if experiment and experiment.lifecycle_stage == "active":
        return experiment
    try:
        if experiment:
            # A deleted experiment keeps its name, so no other can be created in its place.
            store.restore_experiment(experiment.experiment_id)
        else:
            store.create_experiment(name, None, [])
    except Exception as error:
        # Another process was quicker.
        if error_code(error) != ("RESOURCE_DOES_NOT_EXIST" if experiment else "RESOURCE_ALREADY_EXISTS"):
            raise
    return store.get_experiment_by_name(name)


def run_url(mlflow_run_id: str) -> str | None:
    """A link into a server's pages. MLflow finds the experiment itself, so no page waits for a server to make one."""
    uri = settings.tracking_uri()
    return f"{without_credentials(uri).rstrip('/')}/#/runs/{quote(mlflow_run_id)}" if is_server(uri) else None
