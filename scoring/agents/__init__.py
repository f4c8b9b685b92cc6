"""Case -> outcome, by running an agent: a folder or a commit of it, a URL, a Python function, or an ADK object."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Protocol

from scoring.agents.fingerprints import default_version
from scoring.agents.locations import agent_label, discover, is_url, locate, split_commit
from scoring.core.cases import Case
from scoring.core.outcomes import Outcome
lazy from scoring.agents.deployed import open_deployed
lazy from scoring.agents.folder import open_commit, open_folder
lazy from scoring.agents.function import open_in_process

__all__ = ["Agent", "agent_label", "default_version", "discover", "locate", "open_agent"]


class Agent(Protocol):
    async def run(self, case: Case) -> Outcome:
        """Play the case exactly once, in a fresh session.

        The agent's own faults become `Outcome.failure`. `ServiceError` means that the case was not begun.
        """


def open_agent(
    agent: str | Callable[..., Any], *, timeout: float, concurrency: int
) -> AbstractAsyncContextManager[Agent]:
    """Open an agent. Entering raises `InputError` if it cannot be loaded. `timeout` is the seconds for one case."""
    if not isinstance(agent, str):
        return open_in_process(agent, timeout, concurrency)
    location = locate(agent)
    if is_url(location):
        return open_deployed(location, timeout, concurrency)
    if committed := split_commit(location):
        return open_commit(*committed, timeout, concurrency)
    return open_folder(Path(location), timeout, concurrency)
