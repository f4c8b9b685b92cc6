"""An ADK agent or App of the caller's own program. Each case gets a new Runner and session, as a folder's does."""

import asyncio
import os
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from scoring.agents.conversation import Conversation, Conversations
from scoring.agents.host.playing import AgentSession, root_of
from scoring.agents.host.tracebacks import exception_text
from scoring.agents.in_process import AgentLoop
from scoring.agents.messages import earlier_events
from scoring.agents.recording import Recording
from scoring.core.cases import Case
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.formats.adk.notes import TurnNotes

_CLOSING_SECONDS = 10


class ObjectAgent:
    def __init__(self, agent: Any, loop: AgentLoop, timeout: float, concurrency: int) -> None:
        self._agent, self._loop, self._timeout = agent, loop, timeout
        self._conversations = Conversations(os.environ, concurrency)
        self._profiles: dict[str, list[AgentProfile]] = {}
        self._last: AgentSession | None = None

    async def run(self, case: Case) -> Outcome:
        """Play the case in a session of its own."""
        conversation = self._conversations.begin(case)
        async with self._conversations.pace.places, conversation.timed(self._timeout, "plugin"):
            await self._play(conversation)
        if (failure := conversation.outcome.failure) and failure.kind == "timeout":
            await self._loop.replace_if_stuck()
        return self._conversations.end(conversation)

    async def aclose(self) -> None:
        """Close the agent's toolsets and plugins, which all its Runners have shared."""
        if self._last:
            with suppress(TimeoutError):
                closing = self._loop.begin(self._last.runner.close())
                await asyncio.wait_for(asyncio.wrap_future(closing), _CLOSING_SECONDS)

    async def _play(self, conversation: Conversation) -> None:
        case = conversation.case
        session = self._last = AgentSession(self._agent, self._agent.name)
        events = earlier_events(case, root_of(self._agent).name)
        try:
            await session.begin(conversation.user_id, deepcopy(case.state), events)
        except ValueError as error:
            conversation.refuse_events(exception_text(error))
        else:
            await conversation.play_turns(TurnNotes, partial(self._say, conversation, session))

    async def _say(
        self, conversation: Conversation, session: AgentSession, message: dict[str, Any], turn: TurnNotes
    ) -> None:
        recording = Recording(conversation, turn, self._profiles)

        async def say() -> None:
            with recording.during():
                await session.say(message)

        running = self._loop.begin(say())
        try:
            await asyncio.wait([asyncio.wrap_future(running)])
        finally:
            running.cancel()
            recording.stop()
        if error := asyncio.CancelledError() if running.cancelled() else running.result()[1]:
            conversation.fail_with(error)
