"""The processes that run an agent's folder, as seen from the run."""

import asyncio
import json
import os
import signal
import socket
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from scoring.agents.conversation import BYTES_IN_A_TURN, check_turn_size
from scoring.agents.host.__main__ import EXCEPTION_STATUS, OutputTail
from scoring.core.redaction import redact
from scoring.formats.values import parse_json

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
    """One forked process, and the line to it. Leaving its `with` block lets it tidy up and end."""

    def __init__(self, line: tuple[asyncio.StreamReader, asyncio.StreamWriter]) -> None:
        self.pid = 0
        self.exited: asyncio.Future[ProcessExited] = asyncio.get_running_loop().create_future()
        self._notes, self._orders = line
        self._bytes_in_turn = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.release()
        if error:
            self.stop()

    def send(self, order: dict[str, Any] | bool) -> None:
        """Give an order, or answer whether a model call is to be sent again."""
        self._bytes_in_turn = 0
        self._orders.write(json.dumps(order).encode() + b"\n")

    async def next_note(self) -> dict[str, Any]:
        """Wait for the next note. Raises `ProcessExited` if the copy has gone, and `ValueError` past the size limit."""
        line = b""
        try:
            line = await self._notes.readuntil()
        except asyncio.IncompleteReadError, ConnectionError:
            self.release()
            raise await asyncio.shield(self.exited) from None
        except asyncio.LimitOverrunError as error:
            check_turn_size(error.consumed)
        # Whatever a model or a tool gives comes twice: in the plugin's own note, and in ADK's event.
        self._bytes_in_turn += len(line) // 2
        check_turn_size(self._bytes_in_turn)
        note: dict[str, Any] = parse_json(line.decode())
        return note

    def release(self) -> None:
        """Close the line, upon which the copy ends. One that does not is killed after a moment."""
        if not self._orders.is_closing():
            self._orders.close()
            killing = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self.stop)
            self.exited.add_done_callback(lambda _: killing.cancel())

    def stop(self) -> None:
        """Kill the process, unless it has ended. The host then ends the rest of its process group."""
        if self.pid and not self.exited.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


class HostProcess:
    """The process that imports ADK and the agent once, and forks a copy of itself on request."""

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        reports: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        requests: socket.socket,
        run_socket: socket.socket,
        output: OutputTail,
        variables: Mapping[str, str],
    ) -> None:
        self._process = process
        self._reports, self._closing = reports
        # The same connection as a plain socket, which alone can pass a copy its line.
        self._requests = requests
        self._forking = asyncio.Lock()
        # Never written to. It closes even if the run is killed, and the host and its copies then end.
        self._run_socket = run_socket
        self._output = output
        self._variables = {**os.environ, **variables}
        asyncio.get_running_loop().add_reader(output.pipe, self._read_output)
        self._awaited: deque[tuple[Copy, asyncio.Future[None]]] = deque()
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
        reports = await asyncio.open_connection(sock=control.dup(), limit=2**20)
        return cls(process, reports, control, run_socket, OutputTail(reading), variables)

    @property
    def alive(self) -> bool:
        """Whether the host still runs."""
        return not self._listening.done()

    async def fork(self) -> Copy:
        """Start one more copy. Raises `ProcessExited` if the host has ended."""
        async with self._forking:
            line, its_line = socket.socketpair()
            with its_line:
                copy = Copy(await asyncio.open_connection(sock=line, limit=BYTES_IN_A_TURN))
                with suppress(OSError):
                    socket.send_fds(self._requests, [b"+"], [its_line.fileno()])
            forked: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
            self._awaited.append((copy, forked))
            await asyncio.wait([forked, self._listening], return_when=asyncio.FIRST_COMPLETED)
        if not forked.done():
            copy.release()
            raise self._listening.result()
        return copy

    async def close(self) -> None:
        """Give the copies a moment to tidy up, then end them and the host."""
        copies = [*self._copies.values(), *(copy for copy, _ in self._awaited)]
        try:
            for copy in copies:
                copy.release()
            if exits := [copy.exited for copy in copies if copy.pid]:
                await asyncio.wait(exits, timeout=_GRACE_SECONDS)
        finally:
            self._kill()
            await self._listening

    async def _listen(self) -> ProcessExited:
        with suppress(ConnectionError):
            async for line in self._reports:
                report = json.loads(line)
                if "status" in report:
                    self._copies.pop(report["pid"]).exited.set_result(self._exit(report["status"], report["output"]))
                else:
                    copy, forked = self._awaited.popleft()
                    copy.pid, self._copies[report["pid"]] = report["pid"], copy
                    forked.set_result(None)
        self._kill()
        status = await self._process.wait()
        asyncio.get_running_loop().remove_reader(self._output.pipe)
        while self._copies:
            self._copies.popitem()[1].exited.set_result(ProcessExited(-signal.SIGKILL, ""))
        return self._exit(status, self._output.close())

    def _read_output(self) -> None:
        self._output.read()
        if self._output.at_end:
            asyncio.get_running_loop().remove_reader(self._output.pipe)

    def _exit(self, status: int, output: str) -> ProcessExited:
        # Before the output is cut, since half a secret could not be recognised.
        return ProcessExited(status, redact(output, self._variables))

    def _kill(self) -> None:
        if self._run_socket.fileno() >= 0:
            for connection in (self._run_socket, self._requests, self._closing):
                connection.close()
            for pid in [*self._copies, self._process.pid]:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)
