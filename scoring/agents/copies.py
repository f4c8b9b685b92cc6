"""The processes that serve an agent's folder, as seen from the run."""

import asyncio
import json
import os
import signal
import socket
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from scoring.agents.host.__main__ import EXCEPTION_STATUS, OutputTail
from scoring.core.redaction import redact

_HOST_PROGRAM = Path(__file__).with_name("host") / "__main__.py"
_GRACE_SECONDS = 2
_LAST_LINES = 5
_LAST_CHARACTERS = 1500


class ProcessExited(Exception):
    """A process is gone. The message says how, with the last that it printed."""

    def __init__(self, status: int, output: str) -> None:
        how = f"exit status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
        how = f"The agent's process ended with {how}."
        if status == EXCEPTION_STATUS:
            super().__init__(output)
        else:
            # After a fatal error, Python prints the innermost calls first.
            _, fatal, calls = output.rpartition("Fatal Python error")
            lines = (fatal + calls).splitlines()[:4] if fatal else output.strip().splitlines()[-_LAST_LINES:]
            super().__init__(f"{how} It last printed: {' '.join(lines)[-_LAST_CHARACTERS:]}" if lines else how)


class Copy:
    """One forked server."""

    def __init__(self, pid: int, port: int) -> None:
        self.pid = pid
        self.address = f"http://127.0.0.1:{port}"
        self.exited: asyncio.Future[ProcessExited] = asyncio.get_running_loop().create_future()

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        """Signal the process, unless it has ended."""
        # The host ends the rest of its process group.
        if not self.exited.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, how)

    async def wait_for_exit(self) -> ProcessExited | None:
        """Wait a moment for the process to end, and return how it did. `None` if it still runs."""
        await asyncio.wait([self.exited], timeout=_GRACE_SECONDS)
        return self.exited.result() if self.exited.done() else None


class HostProcess:
    """The process that imports ADK and the agent once, and forks a copy of the server on request."""

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        control: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        run_socket: socket.socket,
        output: OutputTail,
        variables: Mapping[str, str],
    ) -> None:
        self._process = process
        self._reports, self._requests = control
        # Never written to. It closes even if the run is killed, and the host and its copies then end.
        self._run_socket = run_socket
        self._output = output
        self._variables = {**os.environ, **variables}
        asyncio.get_running_loop().add_reader(output.pipe, self._read_output)
        self._awaited: deque[asyncio.Future[Copy]] = deque()
        self._copies: dict[int, Copy] = {}
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def start(cls, python: str, folder: Path, app: str, variables: Mapping[str, str]) -> Self:
        """Start the host for an agent's folder, in the given Python."""
        control, its_control = socket.socketpair()
        run_socket, its_run_socket = socket.socketpair()
        reading, writing = os.pipe()
        with its_control, its_run_socket, os.fdopen(writing, "wb") as output:
            ends = (its_control.fileno(), its_run_socket.fileno())
            process = await asyncio.create_subprocess_exec(
                *(python, "-u", str(_HOST_PROGRAM), str(folder), app, *map(str, ends)),
                cwd=folder.parent,
                env={**variables, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONIOENCODING": "utf-8:replace"},
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=ends,
                # Ctrl-C is for the run, which must not see it as the agent's crash.
                start_new_session=True,
            )
        connection = await asyncio.open_connection(sock=control, limit=2**20)
        return cls(process, connection, run_socket, OutputTail(reading), variables)

    @property
    def alive(self) -> bool:
        """Whether the host still runs."""
        return not self._listening.done()

    async def fork(self) -> Copy:
        """Start one more copy. Raises `ProcessExited` if the host has ended."""
        if not self.alive:
            raise self._listening.result()
        copy: asyncio.Future[Copy] = asyncio.get_running_loop().create_future()
        self._awaited.append(copy)
        self._requests.write(b"+")
        return await copy

    async def close(self) -> None:
        """Give the copies a moment to tidy up, then end them and the host."""
        copies = list(self._copies.values())
        try:
            for copy in copies:
                copy.stop(signal.SIGTERM)
            await asyncio.gather(*(copy.wait_for_exit() for copy in copies))
        finally:
            self._requests.close()
            self._kill()
            await self._listening

    async def _listen(self) -> ProcessExited:
        with suppress(ConnectionError):
            async for line in self._reports:
                report = json.loads(line)
                if "port" in report:
                    copy = self._copies[report["pid"]] = Copy(report["pid"], report["port"])
                    if (awaited := self._awaited.popleft()).cancelled():
                        copy.stop()
                    else:
                        awaited.set_result(copy)
                else:
                    self._copies.pop(report["pid"]).exited.set_result(self._exit(report["status"], report["output"]))
        self._kill()
        self._requests.close()
        status = await self._process.wait()
        asyncio.get_running_loop().remove_reader(self._output.pipe)
        exited = self._exit(status, self._output.close())
        for copy in self._copies.values():
            copy.exited.set_result(ProcessExited(-signal.SIGKILL, ""))
        for awaited in self._awaited:
            if not awaited.cancelled():
                awaited.set_exception(exited)
        self._copies.clear()
        return exited

    def _read_output(self) -> None:
        self._output.read()
        if self._output.at_end:
            asyncio.get_running_loop().remove_reader(self._output.pipe)

    def _exit(self, status: int, output: str) -> ProcessExited:
        # Before the output is cut, since half a secret could not be recognised.
        return ProcessExited(status, redact(output, self._variables))

    def _kill(self) -> None:
        if self._run_socket.fileno() >= 0:
            self._run_socket.close()
            for pid in [*self._copies, self._process.pid]:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)
