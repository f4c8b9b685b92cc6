"""An agent's folder, served by as many copies of ADK's API server as there are cases in flight.

A copy plays one case at a time. So a case that blocks or kills its server harms no other, and one that
runs out of time can really be stopped.
"""

import asyncio
import os
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import psutil

from scoring.agents.api import ApiClient, ConnectionLost, NotBegun, Refused, connect
from scoring.agents.conversation import Conversation, Conversations, exception_text
from scoring.agents.copies import Copy, HostProcess, ProcessExited
from scoring.agents.environment import python_for, variables_for
from scoring.core.cases import Case
from scoring.core.errors import InputError, ServiceError
from scoring.core.outcomes import Outcome

LOAD_SECONDS = 180.0
_SESSION_SECONDS = 30.0
_COPIES_TO_TRY = 3

_IdleCopy = tuple[Copy, ApiClient]


class _NotLoaded(Exception):
    pass


class FolderAgent:
    def __init__(self, folder: Path, timeout: float, concurrency: int) -> None:
        self._folder = folder
        self._timeout = timeout
        self._app = re.sub(r"^(?![A-Za-z])", "agent_", re.sub(r"\W", "_", folder.name, flags=re.ASCII))
        self._python = python_for(folder)
        # Without a token, anyone on this machine could run the agent's tools.
        token = secrets.token_urlsafe()
        self._variables = variables_for(folder, self._python) | {"ADK_API_TOKEN": token}
        self._conversations = Conversations({**os.environ, **self._variables})
        self._http = connect(token)
        self._host: HostProcess | None = None
        self._most_copies = concurrency
        self._copies = 0
        self._cases = 0
        # `None` wakes those who wait, once no copy is left and none can be started.
        self._idle: asyncio.LifoQueue[_IdleCopy | None] = asyncio.LifoQueue()
        self._growing: asyncio.Task[None] | None = None
        self._last_problem = ""

    async def start(self) -> None:
        """Start the first copy. Raises `InputError` if the agent cannot be loaded."""
        try:
            await self._add_copy()
        except _NotLoaded as error:
            cause = self._conversations.presentable(str(error))
            advice = f" Install it for {self._python}, or in a .venv beside the agent." * ("ModuleNotFound" in cause)
            raise InputError(f"The agent in {self._folder} could not be loaded. {cause}{advice}") from error

    async def close(self) -> None:
        """End every process of the agent."""
        if self._growing:
            self._growing.cancel()
        await self._http.close()
        if self._host:
            await self._host.close()

    async def run(self, case: Case) -> Outcome:
        """Play the case on an idle copy, trying another only if the agent cannot have seen it."""
        conversation = self._conversations.begin(case)
        self._cases += 1
        try:
            for _ in range(_COPIES_TO_TRY):
                try:
                    await self._play(conversation)
                except NotBegun as error:
                    self._last_problem = str(error)
                else:
                    return self._conversations.end(conversation)
            raise self._cannot_restart()
        finally:
            self._cases -= 1

    async def _play(self, conversation: Conversation) -> None:
        copy, client = await self._idle_copy()
        reusable = False
        try:
            await client.play(conversation, self._timeout, _SESSION_SECONDS)
            reusable = not (conversation.outcome.failure and conversation.outcome.failure.kind == "timeout")
        except ConnectionLost as error:
            conversation.crash(str(await copy.wait_for_exit() or f"The agent's server broke off its reply. {error}"))
        finally:
            if reusable:
                self._idle.put_nowait((copy, client))
            else:
                self._discard(copy)

    async def _idle_copy(self) -> _IdleCopy:
        while True:
            self._grow()
            ready = await self._idle.get()
            if ready is None:
                self._idle.put_nowait(None)
                raise self._cannot_restart()
            if not ready[0].exited.done():
                return ready
            self._discard(ready[0])

    def _discard(self, copy: Copy) -> None:
        copy.stop()
        self._copies -= 1
        self._grow()

    def _grow(self) -> None:
        if not self._http.closed and (self._growing is None or self._growing.done()):
            self._growing = asyncio.create_task(self._add_wanted_copies())

    async def _add_wanted_copies(self) -> None:
        failures = 0
        while self._copies < min(self._cases, self._most_copies):
            try:
                await self._add_copy()
            except _NotLoaded as error:
                self._last_problem = str(error)
                failures += 1
                if failures == _COPIES_TO_TRY:
                    # Perhaps the agent holds a port or a lock that only one copy can have. Make do with fewer.
                    self._most_copies = self._copies
        if self._most_copies == 0:
            self._idle.put_nowait(None)

    async def _add_copy(self) -> None:
        copy = None
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                if self._host is None or not self._host.alive:
                    self._host = await HostProcess.start(self._python, self._folder, self._app, self._variables)
                copy = await self._host.fork()
                client = ApiClient(self._http, copy.address, self._app)
                # The answer also shows that the copy is up. Older versions of ADK have no profiles.
                with suppress(Refused, ValueError):
                    self._conversations.profiles = await client.profiles()
        except (ProcessExited, aiohttp.ClientError, OSError) as error:
            raise _NotLoaded(await _cause(error, copy)) from error
        self._copies += 1
        self._idle.put_nowait((copy, client))
        if not _memory_for_another(copy):
            self._most_copies = self._copies

    def _cannot_restart(self) -> ServiceError:
        cause = self._conversations.presentable(self._last_problem)
        return ServiceError(f"The agent in {self._folder} could not be started again. {cause}")


async def _cause(error: Exception, copy: Copy | None) -> str:
    exited = copy and await copy.wait_for_exit()
    if copy:
        copy.stop()
    if isinstance(error, TimeoutError):
        return f"It was still loading after {LOAD_SECONDS:g} seconds."
    return str(exited or (error if isinstance(error, ProcessExited) else exception_text(error)))


def _memory_for_another(copy: Copy) -> bool:
    with suppress(psutil.Error):
        return psutil.virtual_memory().available > 2 * psutil.Process(copy.pid).memory_info().rss
    return True


@asynccontextmanager
async def open_folder(folder: Path, timeout: float, concurrency: int) -> AsyncIterator[FolderAgent]:
    """Open the agent in a folder, with at most `concurrency` copies."""
    if not hasattr(os, "fork"):
        raise InputError("On Windows, serve the agent with `adk api_server` and give its URL, or use WSL.")
    agent = FolderAgent(folder, timeout, concurrency)
    try:
        await agent.start()
        yield agent
    finally:
        await agent.close()
