"""MLflow's client within the worker, and ways to make many calls with it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from filelock import FileLock
lazy from mlflow import MlflowClient

from scoring.core import settings
from scoring.tracking import sqlite_store, undocumented
from scoring.tracking.connection import is_server, sqlite_file
from scoring.tracking.server import post_spans

# MLflow's largest page of traces.
PAGE = 500
ARTIFACTS_FOLDER = "mlflow-artifacts"
_REQUESTS_AT_ONCE = 3

# Set whenever a step of a long job is done, which puts off the worker's deadline.
progress = threading.Event()


def open_client() -> MlflowClient:
    """Return a client for the tracking URI. A SQLite store is created if it is not there yet."""
    uri, home = settings.tracking_uri(), settings.home()
    undocumented.set_artifact_root(home / ARTIFACTS_FOLDER)
    if file := sqlite_file(uri):
        with FileLock(home / "mlflow.lock"):
            if not file.exists():
                sqlite_store.create(file)
            return MlflowClient(uri)
    return MlflowClient(uri)


def paged(search: Callable[..., Any], **query: Any) -> Iterator[Any]:
    """Yield everything that one of the client's searches finds."""
    token = None
    while True:
        page = search(**query, max_results=PAGE, page_token=token)
        progress.set()
        yield from page
        if not (token := page.token):
            return


def trace_infos(client: MlflowClient, experiment_id: str, filter: str) -> Iterator[Any]:
    """Yield the traces that match, newest first, with their tags and assessments but no spans."""
    found = paged(client.search_traces, locations=[experiment_id], filter_string=filter or None, include_spans=False)
    return (trace.info for trace in found)


def put_spans(experiment_id: str, spans: list[Any]) -> None:
    """Write the spans of any number of traces. Writing one again replaces it."""
    write = post_spans if is_server(settings.tracking_uri()) else undocumented.put_spans_in_database
    write(experiment_id, spans)


def each[T](function: Callable[[T], object], items: Iterable[T]) -> None:
    """Call the function for each item. A server gets a few calls at once, so that its work overlaps ours."""
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE if is_server(settings.tracking_uri()) else 1)
    try:
        for _ in pool.map(function, items):
            progress.set()
    finally:
        pool.shutdown(cancel_futures=True)


def batches[T](items: Sequence[T], size: int) -> Iterator[list[T]]:
    """Split the items into lists of at most this size."""
    return (list(items[start : start + size]) for start in range(0, len(items), size))
