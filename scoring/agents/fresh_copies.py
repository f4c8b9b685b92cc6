"""A supply of copies of an agent, each freshly loaded and used for one case."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from scoring.agents.copies import Copy, HostProcess, ProcessExited
from scoring.agents.host.tracebacks import exception_text

LOAD_SECONDS = 180.0
# Kept ready, so that no case waits for its copy.
_SPARE = 2
_FAILED_LOADS = 3


class NotLoaded(Exception):
    """The agent could not be loaded. The message says why."""


class FreshCopies:
    def __init__(self, python: str, folder: Path, app: str, variables: Mapping[str, str], concurrency: int) -> None:
        self._host_arguments = python, folder, app, variables
        self._host: HostProcess | None = None
        self._starting_host = asyncio.Lock()
        # Copies that have had their case still count until they have ended.
        self._most = self._ceiling = 2 * concurrency + _SPARE
        self._loading: set[asyncio.Task[None]] = set()
        self._loaded: set[Copy] = set()
        self._ready: asyncio.Queue[Copy | NotLoaded] = asyncio.Queue()
        self._wanted = 0
        self._failed_loads = 0

    async def first(self) -> Copy:
        """Load one copy while there is no other, so that a failure is the agent's own. Raises `NotLoaded`."""
        return await self._load()

    async def take(self) -> Copy:
        """Wait for a copy that no case has used. Raises `NotLoaded` once none can be loaded any more."""
        self._wanted += 1
        try:
            while True:
                self._top_up()
                copy = await self._ready.get()
                if isinstance(copy, NotLoaded):
                    self._ready.put_nowait(copy)
                    raise copy
                if not copy.exited.done():
                    return copy
        finally:
            self._wanted -= 1

    async def close(self) -> None:
        """End every process of the agent."""
        self._most = self._ceiling = 0
        for task in self._loading:
            task.cancel()
        await asyncio.gather(*self._loading, return_exceptions=True)
        if self._host:
            await self._host.close()

    def _top_up(self) -> None:
        while len(self._loading) + self._ready.qsize() < self._wanted + _SPARE:
            if len(self._loading) + len(self._loaded) >= self._most:
                return
            self._loading.add(task := asyncio.create_task(self._add_one(alone=self._most == 1)))
            task.add_done_callback(self._forget)

    async def _add_one(self, *, alone: bool) -> None:
        try:
            copy = await self._load()
        except NotLoaded as error:
            # Perhaps the agent holds a port or a lock that only one copy can have. Make do with fewer.
            self._most = min(self._most, max(len(self._loaded), 1))
            self._failed_loads += alone
            if self._failed_loads == _FAILED_LOADS:
                self._most = self._ceiling = 0
                self._ready.put_nowait(error)
            return
        self._failed_loads = 0
        self._ready.put_nowait(copy)
        # The trouble that lowered the limit may have passed.
        allowed = self._most + 1 if _memory_for_another(copy) else max(len(self._loaded), 1)
        self._most = min(allowed, self._ceiling)

    async def _load(self) -> Copy:
        copy = None
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                async with self._starting_host:
                    if self._host is None or not self._host.alive:
                        self._host = await HostProcess.start(*self._host_arguments)
                copy = await self._host.fork()
                await copy.next_note()
        except (ProcessExited, OSError) as error:
            if copy:
                copy.stop()
            if isinstance(error, TimeoutError):
                raise NotLoaded(f"It was still loading after {LOAD_SECONDS:g} seconds.") from error
            raise NotLoaded(str(error) if isinstance(error, ProcessExited) else exception_text(error)) from error
        self._loaded.add(copy)
        copy.exited.add_done_callback(lambda _: self._forget(copy))
        return copy

    def _forget(self, ended: object) -> None:
        self._loading -= {ended}
        self._loaded -= {ended}
        self._top_up()


def _memory_for_another(copy: Copy) -> bool:
    with suppress(psutil.Error):
        return psutil.virtual_memory().available > 2 * psutil.Process(copy.pid).memory_info().rss
    return True
