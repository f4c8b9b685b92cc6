"""Loads one agent and forks copies of it: `python HOST FOLDER APP CONTROL_FD RUN_FD [late]`.

Each socket passed over the control socket asks for a copy, and is its line to the run. The answers are JSON lines:
`{"pid"}` for a new copy, and `{"pid", "status", "output"}` for one that ended. The run holds the other end of RUN_FD
and never writes to it. When that closes, the run has gone, and everything here ends.
"""

from __future__ import annotations

import atexit
import faulthandler
import gc
import importlib.metadata
import json
import logging
import os
import random
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import wait
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

# The exit status after an exception, which is then all that the output holds.
EXCEPTION_STATUS = 113
OLDEST_ADK = (1, 21)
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
        """Close the pipe, and return the end of what was printed."""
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

    def serve(self, play: Callable[[socket.socket], None]) -> None:
        """Fork a copy for each request, and report those that end."""
        # Otherwise each copy's garbage collector would touch, and so duplicate, all shared memory.
        gc.freeze()
        gc.enable()
        while True:
            tails = {tail.pipe: tail for tail in self._tails.values() if not tail.at_end}
            ready = wait([self._control, *tails], 0.05)
            for pipe in tails.keys() & ready:
                tails[pipe].read()
            if self._control in ready:
                if not (lines := socket.recv_fds(self._control, 1, 1)[1]):
                    self._end_all()
                self._fork(play, lines[0])
            self._report_exits()

    def _fork(self, play: Callable[[socket.socket], None], descriptor: int) -> None:
        reading, writing = os.pipe()
        with socket.socket(fileno=descriptor) as line:
            # A program that a tool starts must not keep the line open.
            line.set_inheritable(False)
            if pid := os.fork():
                os.close(writing)
                self._tails[pid] = OutputTail(reading)
                self._tell(pid=pid)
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
            _exit_after(lambda: play(line), self._output)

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
        raised = _sibling("tracebacks").exception_fields(error)
        place = f" ({raised['raised_at']})" if raised["raised_at"] else ""
        os.write(output, _FORGET + f"{raised['error'][:_LONGEST_EXCEPTION]}{place}".encode(errors="replace"))
    finally:
        os._exit(EXCEPTION_STATUS)


def _unshareable() -> tuple[object, ...]:
    """What a fork does not copy as a new import would make it: threads, open files and random generators."""
    generators = sum(type(each) is random.Random for each in gc.get_objects())
    return threading.active_count(), len(os.listdir("/dev/fd")), generators, random.getstate()  # noqa: PTH208


def _sibling(name: str) -> Any:
    """Import a module of this folder. The agent's Python may lack Scoredeck, and may have modules of these names."""
    package = sys.modules.setdefault("_scoredeck_host", ModuleType("_scoredeck_host"))
    package.__path__ = [str(Path(__file__).parent)]
    return importlib.import_module(f"{package.__name__}.{name}")


def _check_adk() -> None:
    found = importlib.metadata.version("google-adk")
    if tuple(map(int, found.split(".")[:2])) < OLDEST_ADK:
        raise RuntimeError(f"Its Python has ADK {found}, and Scoredeck needs {OLDEST_ADK[0]}.{OLDEST_ADK[1]} or newer.")


def main(output: int) -> None:
    """Load ADK and, if copies can share it, the agent. Then serve the run."""
    folder, app, control, run, *late = sys.argv[1:]
    host = Forker(int(control), int(run), output)
    warnings.simplefilter("ignore")
    faulthandler.enable(all_threads=False)
    # Imports make many objects and no garbage.
    gc.disable()
    _check_adk()
    # Its advice would bury the last lines of an agent that dies.
    logging.getLogger("google_adk").setLevel(logging.CRITICAL)
    # Caching ADK's bytecode makes the next start much quicker, but never inside the agent's folder.
    sys.dont_write_bytecode = Path(sys.prefix).resolve().is_relative_to(folder)
    loading, playing, warming = map(_sibling, ("loading", "playing", "warming"))
    warming.warm_up_adk()
    sys.dont_write_bytecode = True
    agent = cache(lambda: loading.load_agent(Path(folder), app))
    # Only on Linux may a process that has used the system's libraries fork.
    if not late and sys.platform == "linux":
        before = _unshareable()
        warming.warm_up_agent(playing.root_of(agent()))
        if _unshareable() != before:
            # Each copy will load the agent for itself.
            os.execv(sys.executable, [*sys.orig_argv, "late"])
    loaded_at = time.time()

    def play(line: socket.socket) -> None:
        if not agent.cache_info().currsize:
            agent()
            loading.check_unchanged(Path(folder), loaded_at)
        playing.play_one_case(agent(), app, line)

    host.serve(play)


if __name__ == "__main__":
    # Python has put this folder first, where its modules would hide the agent's.
    sys.path = [place for place in sys.path if place != str(Path(__file__).parent)]
    # A descriptor of our own, as the agent may send its standard error elsewhere.
    _output = os.dup(2)
    _exit_after(lambda: main(_output), _output)
