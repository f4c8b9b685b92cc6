"""An agent's folder. Each case is played by a process of its own, forked from one that has loaded the agent.

So every case starts from the same state, a case that blocks or kills its process harms no other, and one that runs out
of time can really be stopped.
"""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from scoring.agents import fresh_copies
from scoring.agents.checkouts import Checkout, check_out
from scoring.agents.conversation import Conversation, Conversations
from scoring.agents.copies import Copy, ProcessExited
from scoring.agents.environment import installation_advice, python_for, variables_for
from scoring.agents.fresh_copies import FreshCopies, NotLoaded
from scoring.agents.messages import earlier_events
from scoring.agents.repositories import top_of
from scoring.core.cases import Case
from scoring.core.errors import InputError, ServiceError
from scoring.core.outcomes import Outcome
from scoring.core.scratch import scratch_folder
from scoring.formats.adk.notes import TurnNotes
from scoring.formats.adk.profiles import profiles_in

_LAST_NOTES = ("done", "failed")


class FolderAgent:
    def __init__(self, folder: Path, timeout: float, concurrency: int, checkout: Checkout | None) -> None:
        """With a checkout, the code is the checkout's, while the Python and the variables are still the folder's."""
        self._name = f"The agent in {folder}{f' at {checkout.commit[:7]}' if checkout else ''}"
        self._timeout = timeout
        self._python = python_for(folder)
        app = re.sub(r"^(?![A-Za-z])", "agent_", re.sub(r"\W", "_", folder.name, flags=re.ASCII))
        variables = variables_for(folder, self._python, checkout)
        self._conversations = Conversations(
            {**os.environ, **variables}, concurrency, checkout.aliases if checkout else None
        )
        self._root_agent = app
        code = checkout.place_of(folder) if checkout else folder
        self.copies = FreshCopies(self._python, code, app, variables, concurrency)

    async def start(self) -> None:
        """Load the agent and have it described. Raises `InputError` if it cannot be loaded."""
        try:
            with await self.copies.first() as copy:
                copy.send({"order": "describe"})
                described = await asyncio.wait_for(copy.next_note(), fresh_copies.LOAD_SECONDS)
        except (NotLoaded, ProcessExited, TimeoutError) as error:
            cause = self._conversations.presentable(str(error) or "Its tools could not be listed in time.")
            advice = installation_advice(cause, self._python)
            raise InputError(f"{self._name} could not be loaded. {cause}{advice}") from error
        self._root_agent = described.get("root", self._root_agent)
        self._conversations.profiles = profiles_in(described.get("agents", {}))

    async def run(self, case: Case) -> Outcome:
        """Play the case on a fresh copy."""
        conversation = self._conversations.begin(case)
        async with self._conversations.pace.places:
            with await self._fresh_copy() as copy:
                async with conversation.timed(self._timeout, "plugin"):
                    await self._play(conversation, copy)
                if (failure := conversation.outcome.failure) and failure.kind != "crash":
                    copy.stop()
        return self._conversations.end(conversation)

    async def _fresh_copy(self) -> Copy:
        try:
            return await self.copies.take()
        except NotLoaded as error:
            cause = self._conversations.presentable(str(error))
            raise ServiceError(f"{self._name} could not be started again. {cause}") from error

    async def _play(self, conversation: Conversation, copy: Copy) -> None:
        case = conversation.case
        events = earlier_events(case, self._root_agent)
        try:
            copy.send({"order": "begin", "user": conversation.user_id, "state": case.state, "events": events})
            if refusal := (await copy.next_note()).get("error"):
                conversation.refuse_events(refusal)
            else:
                await conversation.play_turns(TurnNotes, partial(self._say, conversation, copy))
        except ProcessExited as exited:
            conversation.crash(str(exited))
        except ValueError as error:
            copy.stop()
            conversation.crash(f"The agent's reply could not be read: {error}")

    async def _say(self, conversation: Conversation, copy: Copy, message: dict[str, Any], turn: TurnNotes) -> None:
        copy.send({"order": "say", "message": message})
        while (note := await copy.next_note())["note"] not in _LAST_NOTES:
            if note["note"] != "model failed":
                conversation.add_note(turn, note)
                continue
            again = await conversation.wait_to_retry(note)
            if conversation.outcome.failure:
                return
            copy.send(again)
        if note["note"] == "failed":
            conversation.fail(note["error"], note["raised_at"], note["traceback"], note["from_sdk"])


@asynccontextmanager
async def open_folder(
    folder: Path, timeout: float, concurrency: int, checkout: Checkout | None = None
) -> AsyncIterator[FolderAgent]:
    """Open the agent in a folder, for at most `concurrency` cases at once."""
    if not hasattr(os, "fork"):
        raise InputError("On Windows, serve the agent with `adk api_server` and give its URL, or use WSL.")
    agent = FolderAgent(folder, timeout, concurrency, checkout)
    try:
        await agent.start()
        yield agent
    finally:
        await agent.copies.close()


@asynccontextmanager
async def open_commit(folder: Path, commit: str, timeout: float, concurrency: int) -> AsyncIterator[FolderAgent]:
    """Open the agent that a folder held at a commit, from a checkout that lasts as long as it is open."""
    with scratch_folder() as scratch:
        # Leaving this block waits for the thread, so that a cancelled run removes all that was written.
        with ThreadPoolExecutor(1) as thread:
            checkout = await asyncio.wrap_future(thread.submit(check_out, top_of(folder), commit, scratch))
        async with open_folder(folder, timeout, concurrency, checkout) as agent:
            yield agent
