"""The app behind `adk api_server`, around one agent whose folder may have any name."""

import asyncio
import importlib
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncGenerator, Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import uvicorn
from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.cli.fast_api import get_fast_api_app
from google.adk.cli.service_registry import get_service_registry
from google.adk.cli.utils.base_agent_loader import BaseAgentLoader
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.sessions import InMemorySessionService
from google.genai import types


class AgentServer(BaseAgentLoader):
    def __init__(self, folder: Path, name: str, before_case: Callable[[], object]) -> None:
        self._folder = folder
        self._name = name
        self._agent: Any = None
        # Its advice would bury the last lines of an agent that dies.
        logging.getLogger("google_adk").setLevel(logging.ERROR)
        asyncio.run(_warm_up())
        get_service_registry().register_session_service("onecase", lambda uri, **_: _OneCaseSessions(before_case))
        self._app = get_fast_api_app(
            agents_dir=os.devnull,
            agent_loader=self,
            session_service_uri="onecase://",
            use_local_storage=False,
            web=False,
        )

    def load(self) -> None:
        """Import the agent, unless that has been done."""
        if self._agent is None:
            self._agent = _import_agent(self._folder, self._name)

    def run(self, listener: socket.socket) -> None:
        """Serve the agent on the socket until the process is told to stop."""
        self.load()
        if random := sys.modules.get("numpy.random"):
            # Unlike Python's generator, it would give every copy the same numbers.
            random.seed()
        # uvicorn raises the signal again once it has shut down.
        signal.signal(signal.SIGTERM, lambda *_: None)
        config = uvicorn.Config(self._app, log_level="critical", access_log=False, ws="none")
        uvicorn.Server(config).run([listener])

    def load_agent(self, agent_name: str) -> Any:
        return self._agent

    def list_agents(self) -> list[str]:
        return [self._name]


class _OneCaseSessions(InMemorySessionService):
    """A copy serves one case at a time, and nothing of the last one is kept, not even `app:` state."""

    def __init__(self, before_case: Callable[[], object]) -> None:
        super().__init__()
        self._before_case = before_case

    async def create_session(self, **session: Any) -> Any:
        for kept in (self.sessions, self.user_state, self.app_state):
            kept.clear()
        self._before_case()
        return await super().create_session(**session)


def _import_agent(folder: Path, name: str) -> Any:
    sys.path.insert(0, str(folder.parent))
    sys.path.append(str(folder))
    package = _import_package(folder, name)
    found = _agent_in(package) or _agent_in(importlib.import_module(f"{package.__name__}.agent"))
    if found is None:
        raise LookupError("agent.py must define `root_agent` as an ADK agent, or `app` as an ADK App.")
    return found


def _import_package(folder: Path, name: str) -> ModuleType:
    known = None if name in sys.modules else find_spec(name)
    if known and str(folder) in (known.submodule_search_locations or []):
        return importlib.import_module(name)
    # The folder's name is no identifier, or is taken by another module.
    name = f"{name}_under_test"
    entry = folder / "__init__.py"
    spec = (spec_from_file_location(name, entry) if entry.is_file() else None) or ModuleSpec(name, None)
    spec.submodule_search_locations = [str(folder)]
    package = sys.modules[name] = module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(package)
    return package


def _agent_in(module: ModuleType) -> Any:
    if isinstance(app := getattr(module, "app", None), App):
        return app
    root = getattr(module, "root_agent", None)
    # Agents and workflows have no public base class in common across ADK's versions.
    return root if hasattr(root, "name") and hasattr(root, "description") else None


class _WarmUpModel(BaseLlm):
    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        call = types.Part.from_function_call(name="_echo", args={"text": "text"})
        yield LlmResponse(content=types.ModelContent(call if len(llm_request.contents) == 1 else "Done."))


def _echo(text: str) -> str:
    return text


async def _warm_up() -> None:
    """ADK imports much of itself during the first turn. Do that once, rather than in every copy."""
    agent = LlmAgent(name="warm_up", model=_WarmUpModel(model="warm_up"), tools=[_echo])
    await InMemoryRunner(agent).run_debug("Begin.", quiet=True)
