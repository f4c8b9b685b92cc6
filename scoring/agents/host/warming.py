"""Does once, before any copy is forked, the work that ADK and its clients put off until the first turn."""

import asyncio
import importlib
import ssl
import sys
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import httpx
from google.adk.agents import LlmAgent
from google.adk.models.google_llm import Gemini
from google.adk.tools.function_tool import FunctionTool
from google.genai import Client, types

from .descriptions import declaration_of, parts_of
from .playing import AgentSession

_USAGE = {"promptTokenCount": 1, "candidatesTokenCount": 1}


def warm_up_adk() -> None:
    """Play a turn against a Gemini that is answered in memory. It only saves time, so it may fail."""
    _share_trusted_certificates()
    with suppress(Exception):
        importlib.import_module("aiohttp")
    with suppress(Exception):
        asyncio.run(_play())


def warm_up_agent(root: Any) -> None:
    """Do what the agent's tools and models would do at their first call, without calling any."""
    for part, _ in parts_of(root):
        for tool in getattr(part, "tools", ()):
            with suppress(Exception):
                declaration_of(FunctionTool(tool) if callable(tool) else tool)
        with suppress(Exception):
            if type(part.canonical_model).__module__.endswith(".lite_llm"):
                # Newer versions of ADK put off importing LiteLLM, which takes seconds.
                sys.modules["google.adk.models.lite_llm"]._ensure_litellm_imported()


def _share_trusted_certificates() -> None:
    """Each Gemini client reads the trusted certificates three times, which takes longer than the rest of a case."""
    create, shared = ssl.create_default_context, cache(ssl.create_default_context)

    def create_default_context(*arguments: Any, **keywords: Any) -> ssl.SSLContext:
        for_gemini = sys._getframe(1).f_globals.get("__name__") == "google.genai._api_client"
        return (shared if for_gemini else create)(*arguments, **keywords)

    ssl.create_default_context = create_default_context


def _answer(request: httpx.Request) -> httpx.Response:
    call = {"functionCall": {"name": "_echo", "args": {"text": "text"}}}
    content = {"role": "model", "parts": [{"text": "Done."} if b"functionResponse" in request.content else call]}
    return httpx.Response(
        200, json={"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": _USAGE}
    )


class _GeminiInMemory(Gemini):
    @cached_property
    def api_client(self) -> Client:
        options = types.HttpOptions(async_client_args={"transport": httpx.MockTransport(_answer)})
        return Client(vertexai=False, api_key="none", http_options=options)


def _echo(text: str) -> str:
    return text


async def _play() -> None:
    others: list[Any] = [LlmAgent(name="other")]
    agent = LlmAgent(name="warm_up", model=_GeminiInMemory(), instruction="Echo.", tools=[_echo], sub_agents=others)
    session = AgentSession(agent, "warm_up")
    await session.begin("user", {}, [])
    await session.say({"role": "user", "parts": [{"text": "Begin."}]})
