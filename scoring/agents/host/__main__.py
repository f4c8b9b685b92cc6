"""Forks copies of ADK's API server for one agent: `python HOST FOLDER APP CONTROL_FD LIFELINE_FD [late]`.

Each byte read from the control socket asks for a copy. The answers are JSON lines: `{"pid", "port"}` for
a new copy, and `{"pid", "status", "log"}` for one that ended. When the lifeline closes, everything ends.
"""

from __future__ import annotations

import atexit
import faulthandler
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from scoring.agents.host.serving import Server

# The exit status after an exception, which is then all that the log holds.
RAISED = 113
_LOG_TAIL = 64_000


class Forker:
    def __init__(self, control: int, lifeline: int) -> None:
        self._control = socket.socket(fileno=control)
        self._lifeline = lifeline
        self._logs: dict[int, IO[bytes]] = {}
        self._watch_lifeline()

    def serve(self, server: Server) -> None:
        # Otherwise each copy's garbage collector would touch, and so duplicate, all shared memory.
        gc.freeze()
        while True:
            if select.select([self._control], [], [], 0.05)[0]:
                if not self._control.recv(1):
                    self._end_all()
                self._fork(server)
            self._reap()

    def _fork(self, server: Server) -> None:
        log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        with socket.create_server(("127.0.0.1", 0)) as listener:
            # Without this, every answer waits 40 ms for an acknowledgement.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if pid := os.fork():
                self._logs[pid] = log
                self._tell(pid=pid, port=listener.getsockname()[1])
                return
            # A group of its own, so that whatever its tools start ends with it.
            os.setpgid(0, 0)
            self._control.close()
            self._logs = {}
            self._watch_lifeline()
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
            _exit_after(lambda: server.run(listener))

    def _reap(self) -> None:
        for pid in list(self._logs):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                _kill_group(pid)
                with self._logs.pop(pid) as log:
                    log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL))
                    # A line that was cut may hold the end of a secret, which could not be recognised.
                    if log.tell():
                        log.readline()
                    tail = log.read().decode(errors="replace")
                self._tell(pid=pid, status=os.waitstatus_to_exitcode(status), log=tail)

    def _tell(self, **news: Any) -> None:
        self._control.sendall(json.dumps(news).encode() + b"\n")

    def _watch_lifeline(self) -> None:
        def watch() -> None:
            os.read(self._lifeline, 1)
            self._end_all()

        threading.Thread(target=watch, daemon=True).start()

    def _end_all(self) -> None:
        for pid in [*self._logs, os.getpid()]:
            _kill_group(pid)


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _exit_after(work: Callable[[], None]) -> NoReturn:
    try:
        work()
        # The agent's own tidying, without the second that it takes to take an interpreter apart.
        atexit._run_exitfuncs()
        os._exit(0)
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).is_relative_to(sys.argv[1])]
        place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        _empty_log()
        os.write(2, f"{type(error).__name__}: {error}{place}".encode(errors="replace"))
    finally:
        os._exit(RAISED)


def _empty_log() -> None:
    os.ftruncate(2, os.lseek(2, 0, os.SEEK_SET))


def _resources() -> tuple[int, int]:
    return threading.active_count(), len(os.listdir("/dev/fd"))  # noqa: PTH208


def main() -> None:
    folder, app, control, lifeline, *late = sys.argv[1:]
    host = Forker(int(control), int(lifeline))
    warnings.simplefilter("ignore")
    faulthandler.enable(all_threads=False)
    # Caching ADK's bytecode makes the next start much quicker, but never inside the agent's folder.
    sys.dont_write_bytecode = Path(sys.prefix).resolve().is_relative_to(folder)
    server = importlib.import_module("serving").Server(Path(folder), app, _empty_log)
    # The agent may have a module of that name.
    del sys.path[0], sys.modules["serving"]
    sys.dont_write_bytecode = True
    # Only on Linux may a process that has used the system's libraries fork.
    if not late and sys.platform == "linux":
        before = _resources()
        server.load()
        if _resources() != before:
            # Copies cannot share the agent's connections or threads, so each will load it for itself.
            os.execv(sys.executable, [*sys.orig_argv, "late"])
    host.serve(server)


if __name__ == "__main__":
    _exit_after(main)
