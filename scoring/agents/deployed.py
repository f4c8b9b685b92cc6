"""An agent that someone else serves."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from scoring.agents.api import ApiClient, NotBegun, Refused, connect
from scoring.agents.conversation import Conversation, Conversations
from scoring.agents.host.tracebacks import exception_text
from scoring.agents.locations import TOKEN_VARIABLE, split_url
from scoring.core.cases import TRANSFER, Case
from scoring.core.errors import InputError, ServiceError
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.core.steps import CODE, TOOL
from scoring.core.text import shorten

# Long enough for a cold start, and for a restart.
_ANSWER_SECONDS = 60.0
OUTAGE_SECONDS = 20.0
_QUOTA_ADVICE = "Resume with `--agent-concurrency 1`, or give the agent's folder, whose calls can be sent again."


class DeployedAgent:
    def __init__(self, url: str, client: ApiClient, timeout: float, concurrency: int) -> None:
        self._url = url
        self._client = client
        self._timeout = timeout
        self._conversations = Conversations(os.environ, concurrency)

    async def check(self) -> None:
        """Check that the agent can be reached and used, and fetch its profiles."""
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                self._conversations.profiles = await self._profiles()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(exception_text(error)) from error
        except (Refused, ValueError, AttributeError) as error:
            status = error.status if isinstance(error, Refused) else None
            if status in (429, 502, 503, 504):
                raise self._unreachable(str(error)) from error
            advice = f"Set {TOKEN_VARIABLE} to a token that it accepts. " if status in (401, 403) else ""
            cause = self._conversations.presentable(str(error))
            raise InputError(f"The agent at {self._url} cannot be used. {advice}{cause}") from error

    @property
    def profiles(self) -> list[AgentProfile]:
        """Its instructions and tools, as an outcome holds them. Empty if its server does not say."""
        return self._conversations.end(self._conversations.begin(Case("", []))).agents

    async def run(self, case: Case) -> Outcome:
        """Play the case on the server. It is played again only while none of the agent's tools can have run."""
        pace, failures = self._conversations.pace, 0
        conversation = self._conversations.begin(case)
        while True:
            async with pace.places:
                await self._play_once_begun(conversation)
                failures += 1
                if not conversation.model_outage:
                    pace.answered("")
                    break
                if conversation.model_outage == "quota":
                    # A single call cannot be sent again here, so cases must not take the quota from each other.
                    pace.places.limit = 1
                steps = conversation.outcome.root.walk()
                has_acted = any(step.kind in (TOOL, CODE) and step.name != TRANSFER for step in steps)
                # Waiting also where it is too late for this case is what slows the run down.
                if not await pace.wait_to_retry("", conversation.model_outage, failures) or has_acted:
                    break
        if conversation.model_outage == "quota" and (failure := conversation.outcome.failure):
            failure.message = f"{shorten(self._conversations.presentable(failure.message), 300)} {_QUOTA_ADVICE}"
        return self._conversations.end(conversation)

    async def _play_once_begun(self, conversation: Conversation) -> None:
        until_begun = AsyncRetrying(
            retry=retry_if_exception_type(NotBegun),
            wait=wait_exponential(0.1, max=4),
            stop=stop_after_delay(OUTAGE_SECONDS),
            reraise=True,
        )
        try:
            await until_begun(self._client.play, conversation, self._timeout, max(self._timeout, _ANSWER_SECONDS))
        except NotBegun as error:
            raise self._unreachable(str(error)) from error

    async def _profiles(self) -> list[AgentProfile]:
        try:
            return await self._client.profiles()
        except Refused as error:
            # Older servers have no app-info, and others cannot give it for every agent that they can run.
            if error.status not in (400, 404, 500) or "root_agent" in str(error):
                raise
        if split_url(self._url)[1] not in (apps := await self._client.apps()):
            raise ValueError(f"Its server has no app of that name, only: {', '.join(map(str, apps))}")
        return []

    def _unreachable(self, cause: str) -> ServiceError:
        cause = self._conversations.presentable(cause)
        return ServiceError(f"The agent at {self._url} could not be reached. Check that it is running. {cause}")


@asynccontextmanager
async def open_deployed(url: str, timeout: float, concurrency: int = 1) -> AsyncIterator[DeployedAgent]:
    """Open the agent at a URL."""
    parts = urlsplit(url)
    # Only HTTPS goes through the operator's proxy, which could otherwise read the token.
    proxy = getproxies().get("https") if parts.scheme == "https" and not proxy_bypass(parts.netloc) else None
    async with connect(os.environ.get(TOKEN_VARIABLE, "").strip(), proxy) as http:
        agent = DeployedAgent(url, ApiClient(http, *split_url(url)), timeout, concurrency)
        await agent.check()
        yield agent
