"""The agent of a run that is started from Python."""

import os
from asyncio import AbstractEventLoop
from typing import Any

from scoring.agents import locate
from scoring.agents.in_process import InProcess, is_adk_agent
from scoring.core.errors import InputError
from scoring.core.spec import PYTHON_FUNCTION


def chosen(predict_fn: Any, agent: Any, loop: AbstractEventLoop | None) -> tuple[str | None, InProcess | None]:
    """Return what a run stores as its agent, and the object that answers if that is of this process."""
    if predict_fn is not None and agent:
        raise InputError("Give either predict_fn or agent, not both.")
    if callable(predict_fn):
        return PYTHON_FUNCTION, InProcess(predict_fn, loop)
    if predict_fn is not None:
        raise InputError("predict_fn must be a function. Give an ADK agent, or its folder or URL, as `agent`.")
    if agent is None or agent == "":
        return None, None
    if isinstance(agent, str | os.PathLike):
        return locate(os.fspath(agent)), None
    if not is_adk_agent(agent):
        hint = " Give a function as `predict_fn`." if callable(agent) else ""
        raise InputError(f"agent must be an ADK agent or App, a folder or a URL, not {type(agent).__name__}.{hint}")
    return PYTHON_FUNCTION, InProcess(agent, loop)
