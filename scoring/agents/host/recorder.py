"""The ADK plugin that notes each step as it begins and ends. `formats/adk/notes.py` reads the notes."""

import itertools
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any, Protocol

from google.adk.agents import ParallelAgent
from google.adk.models.google_llm import Gemini
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.runners import Runner
from google.genai import types
from pydantic_core import to_json

from .plain_values import plain_value
from .tracebacks import exception_fields

_numbers = itertools.count(1)


class Listener(Protocol):
    def tell(self, note: bytes) -> None:
        """Take one note, as JSON."""

    async def ask_to_retry(self, note: bytes) -> bool:
        """Take the note of a model call that failed. Waits, and then says whether to send the call again."""


def encode_note(kind: str, **fields: Any) -> bytes:
    """Write a note, with the time."""
    note = {"note": kind, "at": time.time(), **fields}
    return to_json(plain_value(note), inf_nan_mode="null")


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
# The number of the model call that is under way, and when it began.
_request: ContextVar[tuple[int, float]] = ContextVar("request", default=(0, 0.0))


async def recorded_events(
    listener: Listener, run_async: Callable[..., Any], runner: Runner, inner: bool, **request: Any
) -> AsyncGenerator[Any, None]:
    """Stand in for `Runner.run_async`. So no Runner is missed, be it an AgentTool's or one that a tool makes.

    `inner` says that it runs within another, which a tool's own thread could not tell from its context.
    """
    outer, run = _run.get(), _RunnerRun(listener)
    plugins = runner.plugin_manager.plugins
    if PLUGIN not in plugins:
        # First, as a plugin that answers a callback hides it from those after it.
        plugins.insert(0, PLUGIN)
    listener.tell(
        encode_note("run", run=run.number, inner=inner, within=outer.number if outer else 0, call=_call.get())
    )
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


def _leave_retries_to_the_run(agent: Any, config: Any) -> None:
    """Waits within Gemini's client could not be told from the agent's own time."""
    model, options = getattr(agent, "model", None), config.http_options or types.HttpOptions()
    if isinstance(model, Gemini | str) and (options.retry_options or getattr(model, "retry_options", None)):
        config.http_options = options.model_copy(update={"retry_options": types.HttpRetryOptions(attempts=1)})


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
        _request.set((next(_numbers), time.time()))
        _tell("model", callback_context, call=_request.get()[0], model=llm_request.model)
        if run := _run.get():
            _leave_retries_to_the_run(run.agents.get(callback_context.agent_name), llm_request.config)

    async def after_model_callback(self, *, callback_context: Any, llm_response: Any) -> None:
        if not llm_response.partial:
            _tell("ended", callback_context, call=_request.get()[0], response=llm_response)

    async def on_model_error_callback(self, *, callback_context: Any, llm_request: Any, error: Exception) -> Any:
        run, (call, since) = _run.get(), _request.get()
        if run is None or not isinstance(error, Exception):
            return None
        for failures in itertools.count(1):
            status = getattr(error, "code", None) or getattr(error, "status_code", None)
            facts = {"model": llm_request.model, "status": status, "failures": failures, "since": since}
            failed = run.encode("model failed", callback_context, **facts, **exception_fields(error))
            if not await run.listener.ask_to_retry(failed):
                break
            _tell("retry", callback_context, call=call)
            model, since = run.agents[callback_context.agent_name].canonical_model, time.time()
            try:
                return [response async for response in model.generate_content_async(llm_request)][-1]
            except Exception as again:
                error = again
        _tell("ended", callback_context, call=call, **exception_fields(error))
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
