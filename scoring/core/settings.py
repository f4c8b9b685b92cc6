"""What the operator sets in the environment."""

import os
from pathlib import Path

from scoring.core.errors import InputError


def home() -> Path:
    folder = Path(os.environ.get("SCOREDECK_HOME") or "~/.scoredeck").expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def database_url() -> str:
    return os.environ.get("SCOREDECK_DATABASE_URL") or f"sqlite:///{home() / 'scoredeck.db'}"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def cluster_address() -> str | None:
    return os.environ.get("SCOREDECK_CLUSTER") or None


def most_runs_at_once() -> int:
    value = os.environ.get("SCOREDECK_MAX_RUNS") or "4"
    if not value.isdecimal() or int(value) < 1:
        raise InputError(f"SCOREDECK_MAX_RUNS must be a whole number from 1, not “{value}”.")
    return int(value)
