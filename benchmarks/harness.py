"""Timing whole processes, each against a store of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

from scoring.core.repeating import repeating
from tests.support.model_server import ModelServer

ROOT = Path(__file__).parents[1]
FREE_SCORERS = ("--scorer", "ToolTrajectory", "--scorer", "ResponseMatch")


@dataclass
class Timed:
    seconds: float
    # The process's peak, plus those of its children.
    megabytes: int
    output: str

    @property
    def json(self):
        return json.loads(self.output.splitlines()[-1])


def _note_children(pid, peaks):
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            peaks[child.pid] = max(peaks.get(child.pid, 0), child.memory_info().rss)


def timed(*arguments, env=None, cwd=ROOT, allowed=(0,)):
    """Python with these arguments, from its start to its exit."""
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], env=os.environ | (env or {}), cwd=cwd, **streams
        )
        peaks = {}
        with repeating(0.5, lambda: _note_children(process.pid, peaks)):
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        assert process.returncode in allowed, errors.read()[-3000:]
        megabytes = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        megabytes += sum(peaks.values()) >> 20
        return Timed(round(seconds, 2), megabytes, output.read())


def scoredeck(*arguments, **options):
    return timed("-m", "scoredeck", *arguments, **options)


@contextmanager
def fresh_home():
    """A new, empty store for this process and its children. Yields a folder to work in."""
    with TemporaryDirectory() as folder:
        os.environ["SCOREDECK_HOME"] = str(Path(folder, "home"))
        yield Path(folder)


@contextmanager
def stand_in_judge(*options):
    """In a process of its own, so that it is as far from each contestant. Yields the variables that aim at it."""
    command = [sys.executable, "-m", "tests.support.model_server", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            server = ModelServer()
            server.url = process.stdout.readline().strip()
            yield server.env
        finally:
            process.terminate()
