"""Runs functions in a worker process that has MLflow imported.

MLflow takes its timeouts and its tracking URI from the whole process, and a call into it cannot be interrupted. In
a worker it leaves the caller's settings alone, and can be killed at a deadline. A worker that did its job is kept
for the next one, because importing MLflow takes seconds.
"""

import atexit
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

lazy from mlflow import MlflowClient

from scoring.core import settings
from scoring.core.errors import ServiceError
from scoring.tracking.connection import REQUEST_SECONDS, shown_uri, timeout_or
from scoring.tracking.messages import Message, WorkerCall, receive, send

PROGRAM = "import sys; sys.path.insert(0, sys.argv[1]); from scoring.tracking.worker import main; main()"
# A worker is killed when it has made no progress for this much longer than one request may take.
GRACE_SECONDS = 60.0
_KEPT_SECONDS = 600


class _Worker:
    def __init__(self) -> None:
        # -P, so that no file in the user's folder is taken for a module.
        command = [sys.executable, "-P", "-c", PROGRAM, str(Path(__file__).parents[2]), str(os.getpid())]
        try:
            self.process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                # Ctrl-C is for the caller, which then ends the worker.
                start_new_session=True,
            )
        except OSError as error:
            raise ServiceError(f"The process that talks to MLflow could not be started: {error}.") from error
        self._jobs = cast(IO[bytes], self.process.stdin)
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with cast(IO[bytes], self.process.stdout) as messages:
            try:
                while True:
                    self._messages.put(pickle.loads(receive(messages)))
            except Exception:
                self._messages.put(("ended", None))

    def ask(self, job: bytes, seconds: float) -> Message:
        # From a thread, so that the deadline also holds for a worker that does not read.
        threading.Thread(target=self._send, args=[job], daemon=True).start()
        try:
            while (message := self._messages.get(timeout=seconds))[0] == "progress":
                pass
        except queue.Empty:
            raise ServiceError(f"MLflow at {shown_uri()} made no progress for {seconds:.0f} seconds.") from None
        if message[0] == "ended":
            raise ServiceError("The process that talks to MLflow ended unexpectedly. Try again.")
        return message

    def _send(self, job: bytes) -> None:
        with suppress(OSError, ValueError):
            send(self._jobs, job)

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self._jobs.close()


# Idle workers, each with the timer that ends it.
_idle: dict[_Worker, threading.Timer] = {}


def call[T, *Ts](function: Callable[[MlflowClient, *Ts], T], *args: *Ts) -> T:
    """Return `function(client, *args)` from a worker. Any failure is a ScoredeckError that holds no secret."""
    return call_with(function, args)


def call_with[T](
    function: Callable[..., T],
    args: tuple[Any, ...],
    environment: Mapping[str, str] = os.environ,
    extra_seconds: float = 0,
) -> T:
    """Do as `call` does, in another environment or with more time for the function's slowest step."""
    request_seconds = timeout_or(REQUEST_SECONDS)
    variables = {**environment, "SCOREDECK_HOME": str(settings.home())}
    request = pickle.dumps(WorkerCall(function, args, variables, _folder()))
    worker = _take_idle() or _Worker()
    try:
        kind, value = worker.ask(request, request_seconds + GRACE_SECONDS + extra_seconds)
        if kind == "fatal":
            raise value
    except BaseException:
        # It may still be at work.
        worker.end()
        raise
    _keep(worker)
    if kind == "error":
        raise value
    return cast(T, value)


def start_early() -> None:
    """Start a worker without waiting for it, so that it has imported MLflow by the time of the next call."""
    if not _idle:
        # That call will report a worker that cannot be started.
        with suppress(ServiceError):
            _keep(_Worker())


@atexit.register
def end_idle() -> None:
    """End the workers that have no job."""
    while worker := _take_idle():
        worker.end()


def _folder() -> str:
    try:
        return str(Path.cwd())
    except FileNotFoundError:
        return str(settings.home())


def _keep(worker: _Worker) -> None:
    def expire() -> None:
        if _idle.pop(worker, None):
            worker.end()

    if _idle:
        worker.end()
        return
    timer = _idle[worker] = threading.Timer(_KEPT_SECONDS, expire)
    timer.daemon = True
    timer.start()


def _take_idle() -> _Worker | None:
    with suppress(KeyError):
        while True:
            worker, timer = _idle.popitem()
            timer.cancel()
            if worker.process.poll() is None:
                return worker
            worker.end()
    return None


# A forked copy of the caller must not share its pipes to a worker.
os.register_at_fork(after_in_child=_idle.clear)
