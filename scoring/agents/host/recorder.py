"""The ADK plugin that notes each step as it begins and ends. `formats/adk/notes.py` reads the notes."""

import asyncio
import itertools
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any, Protocol

from google.adk.agents import ParallelAgent
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.runners import Runner
from pydantic_core import to_json

from .tracebacks import exception_fields

_numbers = itertools.count(1)


class Listener(Protocol):
    def tell(self, note: bytes) -> None:
        """Take one note, as JSON."""

    def ask_to_retry(self, note: bytes) -> bool:
        """Take the note of a model call that failed. Waits, and then says whether to send the call again."""


def encode_note(kind: str, **fields: Any) -> bytes:
    """Write a note, with the time."""
    note = {"note": kind, "at": time.time(), **fields}
    return to_json(note, by_alias=True, exclude_none=True, bytes_mode="base64", inf_nan_mode="null", fallback=repr)


class _RunnerRun:
    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.number = next(_numbers)
        self.agents: dict[str, Any] = {}

    def encode(self, kind: str, context: Any, **fields: Any) -> bytes:
        path = getattr(context, "node_path", None) or ""
        # A workflow's tool has no agent, and is known by its path alone.
        agent = context.agent_name if context.agent_name in self.agents else path.rpartition("/")[2].partition("@")[0]
        return encode_note(kind, run=self.number, agent=agent, path=path, **fields)


_run: ContextVar[_RunnerRun | None] = ContextVar("run", default=None)
_call: ContextVar[int] = ContextVar("call", default=0)
_asked_at: ContextVar[float] = ContextVar("asked_at", default=0.0)


def is_recording() -> bool:
    """Tell whether this code runs within a Runner that is being recorded."""
    return _run.get() is not None


async def recorded_events(
    listener: Listener, run_async: Callable[..., Any], runner: Runner, **request: Any
) -> AsyncGenerator[Any, None]:
    """Stand in for `Runner.run_async`. So no Runner is missed, be it an AgentTool's or one that a tool makes."""
    outer, run = _run.get(), _RunnerRun(listener)
    plugins = runner.plugin_manager.plugins
    if PLUGIN not in plugins:
        # First, as a plugin that answers a callback hides it from those after it.
        plugins.insert(0, PLUGIN)
    listener.tell(encode_note("run", run=run.number, within=outer.number if outer else 0, call=_call.get()))
    async with aclosing(run_async(runner, **request)) as events:
        while True:
            _run.set(run)
            try:
                event = await anext(events, None)
            finally:
                _run.set(outer)
            if event is None:
                return
            listener.tell(encode_note("event", run=run.number, event=event))
            yield event


def _tell(kind: str, context: Any, **fields: Any) -> None:
    if run := _run.get():
        run.listener.tell(run.encode(kind, context, **fields))


class _Recorder(BasePlugin):
    """It does nothing outside `recorded_events`, so it may stay on a caller's Runner."""

    async def before_agent_callback(self, *, agent: Any, callback_context: Any) -> None:
        if run := _run.get():
            run.agents[agent.name] = agent
        above, parent = [], agent.parent_agent
        while parent:
            above.append(parent.name)
            parent = parent.parent_agent
        _tell("agent", callback_context, above=above[::-1], parallel=isinstance(agent, ParallelAgent))

    async def before_model_callback(self, *, callback_context: Any, llm_request: Any) -> None:
        _asked_at.set(time.time())
        _tell("model", callback_context, model=llm_request.model)

    async def after_model_callback(self, *, callback_context: Any, llm_response: Any) -> None:
        if not llm_response.partial:
            _tell("ended", callback_context, response=llm_response)

    async def on_model_error_callback(self, *, callback_context: Any, llm_request: Any, error: Exception) -> Any:
        run, since = _run.get(), _asked_at.get() or time.time()
        if run is None or not isinstance(error, Exception):
            return None
        for failures in itertools.count(1):
            status = getattr(error, "code", None) or getattr(error, "status_code", None)
            facts = {"model": llm_request.model, "status": status, "failures": failures, "since": since}
            failed = run.encode("model failed", callback_context, **facts, **exception_fields(error))
            if not await asyncio.to_thread(run.listener.ask_to_retry, failed):
                break
            _tell("retry", callback_context)
            model, since = run.agents[callback_context.agent_name].canonical_model, time.time()
            try:
                return [response async for response in model.generate_content_async(llm_request)][-1]
            except Exception as again:
                error = again
        _tell("ended", callback_context, **exception_fields(error))
        return None

    async def before_tool_callback(self, *, tool: Any, tool_args: dict[str, Any], tool_context: Any) -> None:
        _call.set(next(_numbers))
        _tell("tool", tool_context, call=_call.get(), id=tool_context.function_call_id, name=tool.name, args=tool_args)

    async def after_tool_callback(self, *, tool: Any, tool_args: Any, tool_context: Any, result: Any) -> None:
        _tell("ended", tool_context, call=_call.get(), result=result)

    async def on_tool_error_callback(self, *, tool: Any, tool_args: Any, tool_context: Any, error: Exception) -> None:
        if isinstance(error, Exception):
            _tell("ended", tool_context, call=_call.get(), **exception_fields(error))


PLUGIN = _Recorder("scoredeck_recorder")
