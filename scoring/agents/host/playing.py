"""One forked copy of the agent: it plays one case, as the run tells it over a socket, and then ends.

Each line from the run is an order: a method of `AgentSession`, with its arguments. The copy answers with the
recorder's notes, and last with the note "done" or "failed". Its first "done" says that the agent is loaded.
"""

import asyncio
import json
import socket
import sys
import threading
from contextlib import aclosing, suppress
from typing import Any

from google.adk.apps import App
from google.adk.artifacts import InMemoryArtifactService
from google.adk.auth.credential_service.in_memory_credential_service import InMemoryCredentialService
from google.adk.events import Event
from google.adk.memory import InMemoryMemoryService
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from .descriptions import describe_agents
from .recorder import encode_note, recorded_events
from .tracebacks import exception_fields


def root_of(agent: Any) -> Any:
    """Return the root agent of an App, or else the agent itself."""
    return agent.root_agent if isinstance(agent, App) else agent


class AgentSession:
    """A Runner with the in-memory services that `adk api_server` would give it, and one session."""

    def __init__(self, agent: Any, name: str) -> None:
        self.runner = Runner(
            app_name=name,
            **({"app": agent} if isinstance(agent, App) else {"agent": agent}),
            session_service=InMemorySessionService(),
            artifact_service=InMemoryArtifactService(),
            memory_service=InMemoryMemoryService(),
            credential_service=InMemoryCredentialService(),
        )
        self._ids: dict[str, Any] = {}

    async def begin(self, user: str, state: dict[str, Any], events: list[dict[str, Any]]) -> None:
        """Create the session, with the events that came before its first turn."""
        sessions = self.runner.session_service
        session = await sessions.create_session(app_name=self.runner.app_name, user_id=user, state=state)
        for event in events:
            await sessions.append_event(session, Event.model_validate_json(json.dumps(event)))
        self._ids = {"user_id": session.user_id, "session_id": session.id}

    async def say(self, message: dict[str, Any]) -> None:
        """Give the agent a message, and let it finish. Whoever records it has hooked `Runner.run_async`."""
        # Only from JSON are the bytes of a file decoded.
        content = types.Content.model_validate_json(json.dumps(message))
        async with aclosing(self.runner.run_async(**self._ids, new_message=content)) as events:
            async for _ in events:
                pass

    async def describe(self) -> dict[str, Any]:
        """Name the root agent, and describe every part."""
        return {"root": self.runner.agent.name, "agents": await describe_agents(self.runner.agent)}


class _RunLine:
    """It writes at once and without the event loop, so that a tool that blocks or dies holds no note back."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._writing, self._asking = threading.Lock(), threading.Lock()

    def tell(self, note: bytes) -> None:
        with self._writing:
            self._connection.sendall(note + b"\n")

    async def ask_to_retry(self, note: bytes) -> bool:
        def ask() -> bool:
            with self._asking:
                self.tell(note)
                return bool(self.next_order())

        return await asyncio.to_thread(ask)

    def next_order(self) -> Any:
        return json.loads(self._lines.readline() or b"null")


def play_one_case(agent: Any, name: str, connection: socket.socket) -> None:
    """Obey the run until it closes the connection."""
    if random := sys.modules.get("numpy.random"):
        # Unlike Python's generator, it would give every copy the same numbers.
        random.seed()
    line, session, run_async = _RunLine(connection), AgentSession(agent, name), Runner.run_async

    def run_recorded(runner: Runner, **request: Any) -> Any:
        return recorded_events(line, run_async, runner, runner is not session.runner, **request)

    Runner.run_async = run_recorded  # type: ignore[method-assign,assignment]
    asyncio.run(_obey(session, line))


async def _obey(session: AgentSession, line: _RunLine) -> None:
    with suppress(ConnectionError):
        line.tell(encode_note("done"))
        while order := line.next_order():
            try:
                last = encode_note("done", **await getattr(session, order.pop("order"))(**order) or {})
            except Exception as error:
                last = encode_note("failed", **exception_fields(error))
            line.tell(last)
    await session.runner.close()
