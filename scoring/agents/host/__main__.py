"""Forks copies of ADK's API server for one agent: `python HOST FOLDER APP CONTROL_FD RUN_FD [late]`.

Each byte read from the control socket asks for a copy. The answers are JSON lines: `{"pid", "port"}` for
a new copy, and `{"pid", "status", "output"}` for one that ended. The run holds the other end of RUN_FD and never
writes to it. When that closes, the run has gone, and everything here ends.
"""

from __future__ import annotations

import atexit
import faulthandler
import gc
import importlib
import json
import os
import signal
import socket
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from scoring.agents.host.serving import AgentServer

# The exit status after an exception, which is then all that the output holds.
EXCEPTION_STATUS = 113
KEPT_OUTPUT_BYTES = 64_000
_LONGEST_EXCEPTION = 10_000
# Printed to say that what came before it no longer matters.
_FORGET = b"\0scoredeck: forget\0"
# Reading this much empties the largest pipe.
_READ_BYTES = 2**20


class OutputTail:
    """Reads the pipe that a process prints to, and keeps only the end, so that printing never fills a disk."""

    def __init__(self, pipe: int) -> None:
        os.set_blocking(pipe, False)
        self.pipe = pipe
        self.at_end = False
        self._kept = b""

    def read(self) -> None:
        """Take what is waiting in the pipe."""
        with suppress(BlockingIOError):
            printed = os.read(self.pipe, _READ_BYTES)
            self.at_end = not printed
            self._kept = (self._kept + printed)[-KEPT_OUTPUT_BYTES:]

    def close(self) -> str:
        """Close the pipe, and return the end of what was printed since the last case began."""
        self.read()
        os.close(self.pipe)
        return self._kept.rpartition(_FORGET)[2].decode(errors="replace")


class Forker:
    def __init__(self, control: int, run: int, output: int) -> None:
        self._control = socket.socket(fileno=control)
        self._run = run
        self._output = output
        self._tails: dict[int, OutputTail] = {}
        self._end_with_the_run()

    def serve(self, server: AgentServer) -> None:
        """Fork a copy for each request, and report those that end."""
        # Otherwise each copy's garbage collector would touch, and so duplicate, all shared memory.
        gc.freeze()
        while True:
            tails = {tail.pipe: tail for tail in self._tails.values() if not tail.at_end}
            ready = wait([self._control, *tails], 0.05)
            for pipe in tails.keys() & ready:
                tails[pipe].read()
            if self._control in ready:
                if not self._control.recv(1):
                    self._end_all()
                self._fork(server)
            self._report_exits()

    def _fork(self, server: AgentServer) -> None:
        reading, writing = os.pipe()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            # Without this, every answer waits 40 ms for an acknowledgement.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if pid := os.fork():
                os.close(writing)
                self._tails[pid] = OutputTail(reading)
                self._tell(pid=pid, port=listener.getsockname()[1])
                return
            # A group of its own, so that whatever its tools start ends with it.
            os.setpgid(0, 0)
            self._control.close()
            for pipe in (reading, *(tail.pipe for tail in self._tails.values())):
                os.close(pipe)
            self._tails = {}
            self._end_with_the_run()
            os.dup2(writing, 1)
            os.dup2(writing, 2)
            os.dup2(writing, self._output, inheritable=False)
            _exit_after(lambda: server.run(listener), self._output)

    def _report_exits(self) -> None:
        for pid in list(self._tails):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                _kill_group(pid)
                self._tell(pid=pid, status=os.waitstatus_to_exitcode(status), output=self._tails.pop(pid).close())

    def _tell(self, **news: Any) -> None:
        self._control.sendall(json.dumps(news).encode() + b"\n")

    def _end_with_the_run(self) -> None:
        def watch() -> None:
            os.read(self._run, 1)
            self._end_all()

        threading.Thread(target=watch, daemon=True).start()

    def _end_all(self) -> None:
        for pid in [*self._tails, os.getpid()]:
            _kill_group(pid)


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _exit_after(work: Callable[[], None], output: int) -> NoReturn:
    try:
        work()
        # The agent's own tidying, without the second that it takes to take an interpreter apart.
        atexit._run_exitfuncs()
        os._exit(0)
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).is_relative_to(sys.argv[1])]
        place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        cause = f"{type(error).__name__}: {error}"[:_LONGEST_EXCEPTION]
        os.write(output, _FORGET + f"{cause}{place}".encode(errors="replace"))
    finally:
        os._exit(EXCEPTION_STATUS)


def _count_threads_and_files() -> tuple[int, int]:
    return threading.active_count(), len(os.listdir("/dev/fd"))  # noqa: PTH208


def main(output: int) -> None:
    """Load ADK and, if copies can share it, the agent. Then serve the run."""
    folder, app, control, run, *late = sys.argv[1:]
    host = Forker(int(control), int(run), output)
    warnings.simplefilter("ignore")
    faulthandler.enable(all_threads=False)
    # Caching ADK's bytecode makes the next start much quicker, but never inside the agent's folder.
    sys.dont_write_bytecode = Path(sys.prefix).resolve().is_relative_to(folder)
    server = importlib.import_module("serving").AgentServer(Path(folder), app, lambda: os.write(output, _FORGET))
    # The agent may have a module of that name.
    del sys.path[0], sys.modules["serving"]
    sys.dont_write_bytecode = True
    # Only on Linux may a process that has used the system's libraries fork.
    if not late and sys.platform == "linux":
        before = _count_threads_and_files()
        server.load()
        if _count_threads_and_files() != before:
            # Copies cannot share the agent's connections or threads, so each will load it for itself.
            os.execv(sys.executable, [*sys.orig_argv, "late"])
    host.serve(server)


if __name__ == "__main__":
    # A descriptor of our own, as the agent may send its standard error elsewhere.
    _output = os.dup(2)
    _exit_after(lambda: main(_output), _output)
