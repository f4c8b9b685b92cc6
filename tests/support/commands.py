"""The command line, as a real process."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress

PATIENCE_SECONDS = 240


class Ended(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


class Command:
    """A command that is going. Its output goes to files, so it never waits for a reader."""

    def __init__(self, process, stdout, stderr):
        self.process = process
        self._stdout, self._stderr = stdout, stderr

    @property
    def stderr(self):
        """What it has written so far."""
        return _text(self._stderr)

    def wait(self, check=0):
        """`check` is the exit status that it must have; None accepts any."""
        status = self.process.wait(PATIENCE_SECONDS)
        ended = Ended(self.process.args, status, _text(self._stdout), self.stderr)
        assert check is None or status == check, f"exit status {status}\n{ended.stdout}\n{ended.stderr}"
        return ended

    def kill(self):
        """kill -9, of this process alone."""
        self.process.kill()
        self.process.wait()


@contextmanager
def started(*arguments, env=None, **popen):
    """`python -m scoredeck` in the background. `env` adds to this process's variables; None removes one."""
    environment = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    line = [sys.executable, "-m", "scoredeck", *map(str, arguments)]
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
        process = subprocess.Popen(line, env=environment, start_new_session=True, **streams | popen)
        try:
            yield Command(process, stdout, stderr)
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def scoredeck(*arguments, env=None, check=0, **popen):
    """Runs to the end. The result has `returncode`, `stdout`, `stderr` and `json`."""
    with started(*arguments, env=env, **popen) as command:
        return command.wait(check)


def _text(file):
    # Leaves the offset alone, which the command shares.
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")
