"""One way in to whichever MLflow the operator chose, which leaves MLflow's process-wide state alone."""

import contextvars
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from scoring.core import settings
from scoring.core.errors import ScoredeckError, ServiceError
from scoring.core.redaction import redact
from scoring.core.text import shorten
from scoring.tracking.database import insert_traces, open_database
from scoring.tracking.server import open_server

# MLflow's largest page of traces.
PAGE = 500
_REQUESTS_AT_ONCE = 3
_SLOWEST_UPLOAD_BYTES_A_SECOND = 100_000

_within_our_call = contextvars.ContextVar("within_our_call", default=False)


def is_server(uri: str) -> bool:
    return uri.lower().startswith(("http://", "https://"))


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


class Connection:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.store = open_server(uri) if is_server(uri) else open_database(uri, settings.home())

    def start_traces(self, experiment: Any, infos: Sequence[Any]) -> None:
        """For traces that are not there yet."""
        if self.uri.startswith("sqlite:"):
            insert_traces(self.store, experiment, infos)
        else:
            self.each(self.store.start_trace, infos)

    def each(self, call: Callable[[Any], object], items: Sequence[Any]) -> None:
        """A server gets a few requests at once, so that its work overlaps ours and the network's."""
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE if is_server(self.uri) else 1)
        try:
            for pending in [pool.submit(contextvars.copy_context().run, call, item) for item in items]:
                pending.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def upload(self, file: Path, location: str) -> None:
        call = partial(self._artifacts(location).log_artifact, str(file))
        self._patiently(call, file.stat().st_size / _SLOWEST_UPLOAD_BYTES_A_SECOND)

    def download_spans(self, location: str) -> Any:
        return self._patiently(self._artifacts(location).download_trace_data)

    def _artifacts(self, location: str) -> Any:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(location, tracking_uri=self.uri)

    def _patiently(self, call: Callable[[], Any], extra_seconds: float = 0) -> Any:
        return self.store.patiently(call, extra_seconds) if is_server(self.uri) else call()


@contextmanager
def connected() -> Iterator[Connection]:
    """Whatever goes wrong within becomes a ServiceError that holds no secret, and MLflow logs nothing."""
    import mlflow

    uri = settings.tracking_uri()
    for handler in logging.getLogger(mlflow.__name__).handlers:
        handler.addFilter(_outside_our_call)
    token = _within_our_call.set(True)
    try:
        yield Connection(uri)
    except ScoredeckError:
        raise
    # Database drivers, HTTP and each kind of artifact storage have exceptions of their own.
    except Exception as error:
        cause = shorten(redact(without_credentials(str(error) or repr(error))), 300).rstrip(".")
        raise ServiceError(
            f"MLflow at {redact(without_credentials(uri))} could not be used. {cause}. "
            "Check that it is running and that MLFLOW_TRACKING_URI is right, then try again."
        ) from None
    finally:
        _within_our_call.reset(token)


def _outside_our_call(_: logging.LogRecord) -> bool:
    return not _within_our_call.get()


def paged(search: Callable[..., Any], **query: Any) -> Iterator[Any]:
    """Everything that one of a store's searches finds. They return a list with a token, or the two as a pair."""
    token = None
    while True:
        page = search(**query, max_results=PAGE, page_token=token)
        items, token = page if isinstance(page, tuple) else (page, page.token)
        yield from items
        if not token:
            return


def error_code(error: Exception) -> str | None:
    return getattr(error, "error_code", None)
