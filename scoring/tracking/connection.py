"""What a tracking URI says about the MLflow behind it, and how long to wait for that MLflow."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from scoring.core import settings
from scoring.core.errors import InputError
from scoring.core.redaction import redact

TIMEOUT_SETTING = "MLFLOW_HTTP_REQUEST_TIMEOUT"
# For one request to a server that still answers others.
REQUEST_SECONDS = 60
SQLITE = "sqlite:///"


def is_server(uri: str) -> bool:
    """Say whether the URI is that of an MLflow server."""
    return uri.lower().startswith(("http://", "https://"))


def is_databricks(uri: str) -> bool:
    """Say whether the URI is that of a Databricks workspace."""
    return uri.partition(":")[0] in ("databricks", "databricks-uc")


def sqlite_file(uri: str) -> Path | None:
    """Return the file of a SQLite store, or `None` for any other kind."""
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0])) if uri.startswith(SQLITE) else None


def is_not_created_yet(uri: str) -> bool:
    """Say whether this is a SQLite store that nothing has used yet."""
    file = sqlite_file(uri)
    return file is not None and not file.exists()


def without_credentials(text: str) -> str:
    """Remove the user and password from each URL in the text."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def shown_uri() -> str:
    """Return the tracking URI as it may appear in a message."""
    return redact(without_credentials(settings.tracking_uri()))


def timeout_or(default: int) -> int:
    """Return the seconds that the operator allows for any request, or else the default."""
    given = os.environ.get(TIMEOUT_SETTING) or str(default)
    if not given.isdecimal() or int(given) < 1:
        raise InputError(f"{TIMEOUT_SETTING} must be a whole number of seconds from 1, not “{given}”.")
    return int(given)
