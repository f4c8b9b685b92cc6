"""The processes that serve an agent's folder, as seen from the run."""

import asyncio
import json
import os
import signal
import socket
import tempfile
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from scoring.agents.host.__main__ import RAISED

_HOST_PROGRAM = Path(__file__).with_name("host") / "__main__.py"
_GRACE_SECONDS = 2
_LAST_LINES = 5


class Ended(Exception):
    """A process is gone. The message says how, with the last that it printed."""

    def __init__(self, status: int, log: str) -> None:
        how = f"exit status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
        how = f"The agent's process ended with {how}."
        if status == RAISED:
            super().__init__(log)
        else:
            # After a fatal error, Python prints the innermost calls first.
            _, fatal, calls = log.rpartition("Fatal Python error")
            lines = (fatal + calls).splitlines()[:4] if fatal else log.strip().splitlines()[-_LAST_LINES:]
            super().__init__(f"{how} It last printed: {' '.join(lines)}" if lines else how)


class Copy:
    def __init__(self, pid: int, port: int) -> None:
        self.pid = pid
        self.address = f"http://127.0.0.1:{port}"
        self.ended: asyncio.Future[Ended] = asyncio.get_running_loop().create_future()

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        # The host ends the rest of its process group.
        if not self.ended.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, how)

    async def last_words(self) -> Ended | None:
        await asyncio.wait([self.ended], timeout=_GRACE_SECONDS)
        return self.ended.result() if self.ended.done() else None


class HostProcess:
    """The process that imports ADK and the agent once, and forks a copy of the server on request."""

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        control: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        lifeline: socket.socket,
        log: IO[bytes],
    ) -> None:
        self._process = process
        self._news, self._requests = control
        self._lifeline = lifeline
        self._log = log
        self._awaited: deque[asyncio.Future[Copy]] = deque()
        self._copies: dict[int, Copy] = {}
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def start(cls, python: str, folder: Path, app: str, variables: Mapping[str, str]) -> Self:
        control, its_control = socket.socketpair()
        lifeline, its_lifeline = socket.socketpair()
        log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        with its_control, its_lifeline:
            ends = (its_control.fileno(), its_lifeline.fileno())
            process = await asyncio.create_subprocess_exec(
                *(python, "-u", str(_HOST_PROGRAM), str(folder), app, *map(str, ends)),
                cwd=folder.parent,
                env={**variables, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONIOENCODING": "utf-8:replace"},
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=ends,
                # Ctrl-C is for the run, which must not see it as the agent's crash.
                start_new_session=True,
            )
        return cls(process, await asyncio.open_connection(sock=control, limit=2**20), lifeline, log)

    @property
    def alive(self) -> bool:
        return not self._listening.done()

    async def fork(self) -> Copy:
        if not self.alive:
            raise self._listening.result()
        copy: asyncio.Future[Copy] = asyncio.get_running_loop().create_future()
        self._awaited.append(copy)
        self._requests.write(b"+")
        return await copy

    async def close(self) -> None:
        copies = list(self._copies.values())
        try:
            for copy in copies:
                copy.stop(signal.SIGTERM)
            await asyncio.gather(*(copy.last_words() for copy in copies))
        finally:
            self._requests.close()
            self._kill()
            await self._listening

    async def _listen(self) -> Ended:
        with suppress(ConnectionError):
            async for line in self._news:
                news = json.loads(line)
                if "port" in news:
                    copy = self._copies[news["pid"]] = Copy(news["pid"], news["port"])
                    if (awaited := self._awaited.popleft()).cancelled():
                        copy.stop()
                    else:
                        awaited.set_result(copy)
                else:
                    self._copies.pop(news["pid"]).ended.set_result(Ended(news["status"], news["log"]))
        self._kill()
        self._requests.close()
        status = await self._process.wait()
        with self._log as log:
            log.seek(0)
            ended = Ended(status, log.read().decode(errors="replace"))
        for copy in self._copies.values():
            copy.ended.set_result(Ended(-signal.SIGKILL, ""))
        for awaited in self._awaited:
            if not awaited.cancelled():
                awaited.set_exception(ended)
        self._copies.clear()
        return ended

    def _kill(self) -> None:
        if self._lifeline.fileno() >= 0:
            self._lifeline.close()
            for pid in [*self._copies, self._process.pid]:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)
