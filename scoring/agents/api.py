"""The client of ADK's API server."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import aiohttp

from scoring.agents.conversation import Conversation, check_turn_size
from scoring.agents.host.tracebacks import exception_text
from scoring.agents.messages import earlier_events
from scoring.core.outcomes import AgentProfile
from scoring.formats.adk.events import TurnEvents
from scoring.formats.adk.profiles import profiles_in
from scoring.formats.values import parse_json

# Statuses that turn a request away before the agent sees it, and those that blame its content.
_TURNED_AWAY = (401, 403, 429)
_BAD_CONTENT = (400, 413, 422)
_GATEWAY_FAULTS = (408, 502, 503, 504)
_DELETE_SECONDS = 5
_SESSION_LOST = (
    "The agent's server no longer knew this case's session. It was restarted, or several servers share the address "
    "and keep their sessions in memory: give them one session store (--session_service_uri), or use a single server."
)


class Refused(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"HTTP {status}: {detail}" if detail else f"HTTP {status}")
        self.status = status


class NotBegun(Exception):
    """The agent has not seen the case, so trying again cannot run it twice."""


def connect(token: str | None, proxy: str | None = None) -> aiohttp.ClientSession:
    """Open an HTTP session for an agent's server, with its bearer token if there is one."""
    return aiohttp.ClientSession(
        # Servers drop idle connections after five seconds, and a case sent down a dead one could not be resent.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
        headers={"Authorization": f"Bearer {token}"} if token else None,
        timeout=aiohttp.ClientTimeout(sock_connect=10),
        proxy=proxy,
    )


class ApiClient:
    def __init__(self, http: aiohttp.ClientSession, server: str, app: str) -> None:
        self._http = http
        self._server = server
        self._app = app
        self._app_path = f"/apps/{quote(app, safe='')}"
        self._root_agent = app

    async def apps(self) -> Any:
        """Fetch the names of the server's apps."""
        return await self._json("GET", "/list-apps")

    async def profiles(self) -> list[AgentProfile]:
        """Fetch the instructions and tools of each agent in the app."""
        info = await self._json("GET", f"{self._app_path}/app-info")
        self._root_agent = info.get("rootAgentName", self._app)
        return profiles_in(info.get("agents", {}))

    async def play(self, conversation: Conversation, timeout: float, session_timeout: float) -> None:
        """Fill in the conversation. The wait for a session is not counted against the agent."""
        session = await self._new_session(conversation, session_timeout)
        if session is None:
            return
        async with conversation.timed(timeout, "events"):
            await self._play_turns(conversation, session)
        # After a timeout the connection has been closed, upon which ADK abandons the turn.
        if not (conversation.outcome.failure and conversation.outcome.failure.kind == "timeout"):
            with suppress(Refused, aiohttp.ClientError, TimeoutError, ValueError):
                async with asyncio.timeout(_DELETE_SECONDS):
                    await self._json("DELETE", f"{self._sessions(conversation)}/{quote(session, safe='')}")

    async def _play_turns(self, conversation: Conversation, session: str) -> None:
        try:
            await conversation.play_turns(TurnEvents, partial(self._say, conversation, session))
        except Refused as error:
            if error.status in _TURNED_AWAY and _is_unseen(conversation):
                raise NotBegun(str(error)) from error
            if _tells_of_lost_session(str(error)):
                conversation.end_in_outage(_SESSION_LOST)
            elif error.status in _TURNED_AWAY + _GATEWAY_FAULTS:
                conversation.end_in_outage(f"The agent's server answered {error}")
            else:
                conversation.fail(f"The agent's server answered {error}")
        except aiohttp.ClientError as error:
            never_sent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            if never_sent and _is_unseen(conversation):
                raise NotBegun(exception_text(error)) from error
            conversation.end_in_outage(f"The connection to the agent was lost. {exception_text(error)}")
        except (ValueError, TypeError, AttributeError) as error:
            conversation.crash(f"The agent's reply could not be read. {exception_text(error)}")

    async def _new_session(self, conversation: Conversation, session_timeout: float) -> str | None:
        case = conversation.case
        request: dict[str, Any] = {"state": case.state}
        if events := earlier_events(case, self._root_agent):
            request["events"] = events
        try:
            async with asyncio.timeout(session_timeout):
                return str((await self._json("POST", self._sessions(conversation), request))["id"])
        except Refused as error:
            if error.status not in _BAD_CONTENT:
                raise NotBegun(str(error)) from error
            conversation.end_in_outage(f"The agent's server would not start this case's session. {error}")
            return None
        except (aiohttp.ClientError, TimeoutError, ValueError, KeyError) as error:
            raise NotBegun(exception_text(error)) from error

    def _sessions(self, conversation: Conversation) -> str:
        return f"{self._app_path}/users/{quote(conversation.user_id, safe='')}/sessions"

    async def _say(self, conversation: Conversation, session: str, message: dict[str, Any], turn: TurnEvents) -> None:
        request = {"appName": self._app, "userId": conversation.user_id, "sessionId": session, "newMessage": message}
        # Unlike /run, the stream names the agent's exception.
        async with self._request("POST", "/run_sse", request) as response:
            await _check(response, "text/event-stream")
            async for event in _events(response):
                turn.add(event, time.time())
        if _tells_of_lost_session(turn.error or "") and not turn.unfinished():
            conversation.end_in_outage(_SESSION_LOST)

    async def _json(self, method: str, path: str, body: Any = None) -> Any:
        async with self._request(method, path, body) as response:
            await _check(response, "application/json")
            content = b"".join([chunk async for chunk in _chunks(response)])
            return json.loads(content) if content.strip() else None

    def _request(self, method: str, path: str, body: Any) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        # A redirect could lead the token, or the cases, to another server.
        return self._http.request(method, self._server + path, json=body, allow_redirects=False)


def _is_unseen(conversation: Conversation) -> bool:
    return len(conversation.turns) == 1 and not conversation.turns[0].steps


def _tells_of_lost_session(error: str) -> bool:
    return "Session not found" in error or error.startswith("SessionNotFoundError")


async def _check(response: aiohttp.ClientResponse, content_type: str) -> None:
    if response.status in range(300, 400):
        raise Refused(response.status, "a redirect, which is never followed. Give the agent's final URL.")
    if response.status >= 400:
        raise Refused(response.status, (await response.content.read(10_000)).decode(errors="replace"))
    if response.content_type != content_type:
        raise ValueError(f"the server sent {response.content_type} where ADK sends {content_type}")


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    async for chunk in response.content.iter_any():
        check_turn_size(response.content.total_bytes)
        yield chunk


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[dict[str, Any]]:
    # aiohttp's own lines are too short for a large tool result.
    pending = bytearray()
    async for chunk in _chunks(response):
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    yield parse_json(line[5:].decode())
