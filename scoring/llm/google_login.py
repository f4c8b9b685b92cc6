"""Google's application default credentials, for Vertex AI."""

import asyncio
import os
from pathlib import Path
from typing import Any

lazy import google.auth
lazy from google.auth.exceptions import GoogleAuthError, TransportError
lazy from google.auth.transport.requests import Request

from scoring.llm.failures import JudgeStopped, Unreachable

HOW_TO_SIGN_IN = (
    "Sign in to Google Cloud with `gcloud auth application-default login`, "
    "or set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file."
)
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_SET_ON_GOOGLE_CLOUD = ("K_SERVICE", "CLOUD_RUN_JOB", "GAE_ENV", "GCE_METADATA_HOST")
_MACHINE_NAME = Path("/sys/class/dmi/id/product_name")
_TIMEOUT = 10


def is_available() -> bool:
    """Look for credentials where google-auth would, but never ask the metadata server, which can take seconds."""
    if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        return True
    settings = Path(os.environ.get("APPDATA", "") if os.name == "nt" else Path.home() / ".config") / "gcloud"
    if (Path(os.environ.get("CLOUDSDK_CONFIG") or settings) / "application_default_credentials.json").is_file():
        return True
    if os.environ.get("NO_GCE_CHECK") == "true":
        return False
    return any(name in os.environ for name in _SET_ON_GOOGLE_CLOUD) or (
        os.access(_MACHINE_NAME, os.R_OK) and _MACHINE_NAME.read_text().startswith("Google")
    )


class GoogleLogin:
    def __init__(self) -> None:
        self._credentials: Any = None
        self._refreshing: asyncio.Future[None] | None = None

    async def headers(self) -> dict[str, str]:
        """Return the headers that sign a request, refreshing the token if it is due."""
        if self._credentials is None or not self._credentials.valid:
            # Requests that wait together share one refresh, and its failure.
            if self._refreshing is None or self._refreshing.done():
                self._refreshing = asyncio.ensure_future(asyncio.to_thread(self._refresh))
            await asyncio.shield(self._refreshing)
        headers: dict[str, str] = {}
        self._credentials.apply(headers)
        return headers

    def _refresh(self) -> None:
        request = Request()
        try:
            self._credentials = self._credentials or google.auth.default(scopes=_SCOPES)[0]
            self._credentials.refresh(lambda *args, **kwargs: request(*args, **kwargs | {"timeout": _TIMEOUT}))
        except GoogleAuthError as error:
            if isinstance(error, TransportError) or error.retryable:
                raise Unreachable("Google's sign-in service cannot be reached. Check the network.") from error
            raise JudgeStopped(f"The Google credentials do not work: {error.args[0]} {HOW_TO_SIGN_IN}") from error
