"""The worker's side of `process`: does one job at a time, and ends when its parent does."""

import gc
import importlib
import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import IO, Any

from scoring.core import settings
from scoring.core.errors import ScoredeckError
from scoring.tracking.client import open_client, progress
from scoring.tracking.connection import (
    REQUEST_SECONDS,
    TIMEOUT_SETTING,
    is_not_created_yet,
    is_server,
    sqlite_file,
    timeout_or,
)
from scoring.tracking.explanations import explain
from scoring.tracking.messages import Message, WorkerCall, receive, send

_OPTIONAL_LIBRARIES = ("numpy", "pandas", "scipy", "pyarrow")
_LOOK_EVERY_SECONDS = 0.25
# After this long without progress, MLflow is asked a trivial question to tell busy from stuck.
_QUIET_SECONDS = 2
_SERVER_ANSWER_SECONDS = 3
# The first answer from a database includes loading its driver and checking its tables.
_DATABASE_ANSWER_SECONDS = 10


def main() -> None:
    """Answer the jobs that arrive on standard input."""
    # Libraries may print, or read, so the pipes move out of their way.
    incoming, outgoing = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    for standard in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    jobs: queue.SimpleQueue[bytearray] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[incoming, jobs], daemon=True).start()
    threading.Thread(target=_end_with_parent, args=[int(sys.argv[2])], daemon=True).start()
    _warm_up(jobs)
    while True:
        send(outgoing, pickle.dumps(_do(pickle.loads(jobs.get()), outgoing)))


def _listen(incoming: IO[bytes], jobs: queue.SimpleQueue[bytearray]) -> None:
    with suppress(EOFError):
        while True:
            jobs.put(receive(incoming))
    os._exit(0)


def _end_with_parent(parent: int) -> None:
    """The pipe usually tells first, but a forked copy of the parent can keep that open."""
    while os.getppid() == parent:
        time.sleep(_LOOK_EVERY_SECONDS)
    os._exit(0)


def _warm_up(jobs: queue.SimpleQueue[bytearray]) -> None:
    # Imports make little garbage, and searching them for it again and again takes a good part of their time.
    gc.disable()
    # The first job will report whatever is wrong.
    with suppress(Exception):
        _import_mlflow()
        uri = settings.tracking_uri()
        if jobs.empty() and sqlite_file(uri) and not is_not_created_yet(uri):
            open_client()
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


def _import_mlflow() -> None:
    """Import it as if its optional libraries for data were missing, as they are with mlflow-skinny. That is quicker."""
    hidden = [name for name in _OPTIONAL_LIBRARIES if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("mlflow")
    finally:
        for name in hidden:
            del sys.modules[name]


def _do(job: WorkerCall, outgoing: IO[bytes]) -> Message:
    os.environ.clear()
    os.environ.update(job.environment)
    os.chdir(job.folder)
    uri = os.environ["MLFLOW_TRACKING_URI"] = settings.tracking_uri()
    answer_seconds = timeout_or(_SERVER_ANSWER_SECONDS if is_server(uri) else _DATABASE_ANSWER_SECONDS)
    os.environ[TIMEOUT_SETTING] = str(timeout_or(REQUEST_SECONDS))
    # MLflow's own retries take minutes, and Scoredeck tries again later in any case.
    os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"

    result = _in_thread(lambda: job.function(open_client(), *job.args))
    quiet_since = time.monotonic()
    while not wait([result], _LOOK_EVERY_SECONDS).done:
        if progress.is_set():
            progress.clear()
            quiet_since = time.monotonic()
            send(outgoing, pickle.dumps(("progress", None)))
        elif time.monotonic() - quiet_since > _QUIET_SECONDS and not sqlite_file(uri):
            question = _in_thread(lambda: open_client().search_experiments(max_results=1))
            if not wait([result, question], answer_seconds, "FIRST_COMPLETED").done and not progress.is_set():
                return "fatal", explain(TimeoutError("timed out"))
            quiet_since = time.monotonic()
    try:
        return "done", result.result()
    except ScoredeckError as error:
        return "error", error
    # Database drivers, HTTP and each kind of artifact storage have exceptions of their own.
    except Exception as error:
        # MLflow would go on using its connections to a database file that has since been replaced.
        return "error" if is_server(uri) else "fatal", explain(error)


def _in_thread(work: Callable[[], Any]) -> Future[Any]:
    result: Future[Any] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result
