"""What the operator sets in the environment."""

import os
from pathlib import Path


def home() -> Path:
    folder = Path(os.environ.get("SCOREDECK_HOME") or "~/.scoredeck").expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def database_url() -> str:
    return os.environ.get("SCOREDECK_DATABASE_URL") or f"sqlite:///{home() / 'scoredeck.db'}"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"
