"""What the operator sets in the environment."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from scoring.core.errors import InputError


def home() -> Path:
    """Return Scoredeck's own folder, creating it if need be."""
    folder = Path(os.environ.get("SCOREDECK_HOME") or "~/.scoredeck").expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def database_url() -> str:
    """Return the store's address."""
    return os.environ.get("SCOREDECK_DATABASE_URL") or f"sqlite:///{home() / 'scoredeck.db'}"


def tracking_uri() -> str:
    """Return MLflow's address."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def mlflow_is_embedded() -> bool:
    """Tell whether runs are published to the MLflow in Scoredeck's own home."""
    return tracking_uri() == f"sqlite:///{home() / 'mlflow.db'}"


def cluster_address() -> str | None:
    """Return the address of the Dask scheduler, if runs are to use one."""
    return os.environ.get("SCOREDECK_CLUSTER") or None


def most_runs_at_once() -> int:
    """Return how many runs may go at once on the store."""
    value = os.environ.get("SCOREDECK_MAX_RUNS") or "4"
    if not value.isdecimal() or int(value) < 1:
        raise InputError(f"SCOREDECK_MAX_RUNS must be a whole number from 1, not “{value}”.")
    return int(value)


def public_url() -> str | None:
    """Return where other people reach the dashboard, as scheme://host[:port]."""
    given = os.environ.get("SCOREDECK_PUBLIC_URL", "").strip().rstrip("/")
    if not given:
        return None
    parts = urlsplit(given)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.path or parts.query:
        raise InputError("SCOREDECK_PUBLIC_URL must be a scheme and a host, such as https://scoredeck.example.com.")
    usual_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(usual_port)}"
