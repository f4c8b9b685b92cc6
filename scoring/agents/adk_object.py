"""An ADK agent or App of the caller's own program. Each case gets a new Runner and session, as a folder's does."""

import asyncio
import json
import os
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import aclosing, suppress
from copy import deepcopy
from functools import partial
from typing import Any

from google.genai import types

from scoring.agents.conversation import Conversation, Conversations
from scoring.agents.host.playing import AgentSession, root_of
from scoring.agents.host.tracebacks import exception_text
from scoring.agents.in_process import AgentLoop
from scoring.agents.messages import earlier_events
from scoring.agents.recording import Recording
from scoring.core.cases import Case
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.formats.adk.notes import TurnNotes
from scoring.formats.values import parse_json

_CLOSING_SECONDS = 10


class _Line(Recording):
    """Carries the plugin's notes from the agent's threads to the run's event loop."""

    def __init__(self, profiles: dict[str, list[AgentProfile]]) -> None:
        super().__init__(profiles)
        # Each note, with where to answer it if it asks something. `None` is the last.
        self.notes: asyncio.Queue[tuple[bytes, Future[bool] | None] | None] = asyncio.Queue()
        self.hung_up: Future[bool] = Future()
        self._run_loop = asyncio.get_running_loop()

    def tell(self, note: bytes) -> None:
        self.put((note, None))

    def ask_to_retry(self, note: bytes) -> bool:
        answer: Future[bool] = Future()
        self.put((note, answer))
        wait([answer, self.hung_up], return_when=FIRST_COMPLETED)
        return answer.done() and answer.result()

    def put(self, item: tuple[bytes, Future[bool] | None] | None) -> None:
        # An agent that timed out may outlive the run's loop.
        with suppress(RuntimeError):
            self._run_loop.call_soon_threadsafe(self.notes.put_nowait, item)


class _Session(AgentSession):
    async def say(self, message: dict[str, Any], line: _Line) -> None:
        """Within a recording, the hook on `Runner.run_async` notes the steps of this Runner and of any inside it."""
        # Only from JSON are the bytes of a file decoded.
        content = types.Content.model_validate_json(json.dumps(message))
        user, session = self._ids["user_id"], self._ids["session_id"]
        with line.during():
            async with aclosing(self.runner.run_async(user_id=user, session_id=session, new_message=content)) as events:
                async for _ in events:
                    pass


class ObjectAgent:
    def __init__(self, agent: Any, loop: AgentLoop, timeout: float, concurrency: int) -> None:
        self._agent, self._loop, self._timeout = agent, loop, timeout
        self._conversations = Conversations(os.environ, concurrency)
        self._profiles: dict[str, list[AgentProfile]] = {}
        self._last: _Session | None = None

    async def run(self, case: Case) -> Outcome:
        """Play the case in a session of its own."""
        conversation = self._conversations.begin(case)
        async with self._conversations.pace.places, conversation.timed(self._timeout, "plugin"):
            await self._play(conversation)
        if (failure := conversation.outcome.failure) and failure.kind == "timeout":
            await self._loop.replace_if_stuck()
        conversation.outcome.agents = self._profiles.get(root_of(self._agent).name, [])
        return self._conversations.end(conversation)

    async def aclose(self) -> None:
        """Close the agent's toolsets and plugins, which all its Runners have shared."""
        if self._last:
            with suppress(TimeoutError):
                closing = self._loop.begin(self._last.runner.close())
                await asyncio.wait_for(asyncio.wrap_future(closing), _CLOSING_SECONDS)

    async def _play(self, conversation: Conversation) -> None:
        case = conversation.case
        session = self._last = _Session(self._agent, self._agent.name, _Line(self._profiles))
        events = earlier_events(case, root_of(self._agent).name)
        try:
            await session.obey(
                {"order": "begin", "user": conversation.user_id, "state": deepcopy(case.state), "events": events}
            )
        except ValueError as error:
            conversation.end_in_outage(
                f"ADK would not start a session with this case's events. {exception_text(error)}"
            )
        else:
            await conversation.play_turns(TurnNotes, partial(self._say, conversation, session))

    async def _say(
        self, conversation: Conversation, session: _Session, message: dict[str, Any], turn: TurnNotes
    ) -> None:
        line = _Line(self._profiles)
        running = self._loop.begin(session.say(message, line))
        running.add_done_callback(lambda _: line.put(None))
        try:
            while item := await line.notes.get():
                note, answer = parse_json(item[0].decode()), item[1]
                if answer is None:
                    conversation.add_note(turn, note)
                    continue
                again = await conversation.wait_to_retry(note)
                if conversation.outcome.failure:
                    return
                answer.set_result(again)
            if error := asyncio.CancelledError() if running.cancelled() else running.result()[1]:
                conversation.fail_with(error)
        finally:
            running.cancel()
            line.hung_up.set_result(True)
