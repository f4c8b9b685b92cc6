"""Everything that Scoredeck uses of MLflow beyond its documented API.

`MlflowClient` can only record a trace as it happens: under a random id, in the background, and without reporting a
failure. Writing a finished trace takes the client that it uses within. To a server, that client sends
`POST /api/3.0/mlflow/traces`.
"""

# mypy: allow-untyped-calls

import os
from pathlib import Path
from typing import Any

lazy from mlflow.tracing.client import TracingClient
lazy from mlflow.utils.credentials import get_default_host_creds
lazy from mlflow.utils.rest_utils import http_request, verify_rest_response

from scoring.core import settings


def put_trace_info(info: Any) -> None:
    """Write a new trace without its spans. Never do so twice: older servers then drop what people added to it."""
    _tracing_client().start_trace(info)


def put_spans_in_database(experiment_id: str, spans: list[Any]) -> None:
    """Write spans where there is no server to take them over OTLP."""
    _tracing_client().log_spans(experiment_id, spans)


def purge_run(mlflow_run_id: str) -> None:
    """Remove a run's rows from a database. `mlflow gc` would also purge experiments that others deleted."""
    _tracing_client().store._hard_delete_run(mlflow_run_id)


def request(method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> str:
    """Call one of a server's routes, signed in as MLflow's own client is, and return the reply's text."""
    reply = http_request(
        get_default_host_creds(settings.tracking_uri()), path, method, extra_headers=headers, data=body
    )
    return str(verify_rest_response(reply, path).text)


def set_artifact_root(folder: Path) -> None:
    """Say where a database's new experiments keep their files, which is otherwise `./mlruns`."""
    os.environ["_MLFLOW_SERVER_ARTIFACT_ROOT"] = folder.as_uri()


def _tracing_client() -> Any:
    return TracingClient(settings.tracking_uri())
