"""A Python function as the agent. It never runs on the run's event loop, which it could block."""

import asyncio
import contextvars
import inspect
import logging
import os
import re
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager, closing, suppress
from copy import deepcopy
from functools import partial
from typing import Any

from scoring.agents.adk_object import ObjectAgent
from scoring.agents.conversation import Conversation, Conversations, check_turn_size
from scoring.agents.in_process import AgentLoop, InProcess, is_adk_agent
from scoring.agents.recording import Recording, hooks
from scoring.core.cases import Case, Turn
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.formats.adk.notes import TurnNotes
from scoring.formats.values import plain

# What asyncio and aiohttp say of a client that belongs to another event loop.
_OTHER_LOOP = re.compile("different (event )?loop|should be used inside a task")
_USE_CALLERS_LOOP = " To run the function on your own event loop, use `await scoredeck.evaluate_async(…)`."

_WARM_UP_SECONDS = 60

_log = logging.getLogger(__name__)


async def _in_thread(work: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    """Return what the work gives, and what it raised."""
    ended: Future[tuple[Any, BaseException | None]] = Future()

    def call() -> None:
        if ended.set_running_or_notify_cancel():
            try:
                ended.set_result((work(), None))
            except BaseException as error:
                ended.set_result((None, error))

    # A daemon, so that a call which hangs does not keep Python from exiting.
    threading.Thread(target=contextvars.Context().run, args=[call], daemon=True).start()
    return await asyncio.wrap_future(ended)


class FunctionAgent:
    def __init__(self, function: Callable[..., Any], loop: AgentLoop, timeout: float, concurrency: int) -> None:
        self._function, self._loop, self._timeout = function, loop, timeout
        self._conversations = Conversations(os.environ, concurrency)
        self._profiles: dict[str, list[AgentProfile]] = {}
        self._parameters: Mapping[str, inspect.Parameter] = {}
        # Some built-in callables have no signature.
        with suppress(ValueError):
            self._parameters = inspect.signature(function).parameters
        self._said_unused: set[str] = set()

    async def run(self, case: Case) -> Outcome:
        """Play the case by calling the function once for each turn."""
        conversation = self._conversations.begin(case)
        offered = self._offered(conversation)
        async with self._conversations.pace.places, conversation.timed(self._timeout, "spans"):
            for turn in case.turns:
                await self._take_turn(conversation, partial(self._call, deepcopy(turn.input), offered))
                if conversation.outcome.failure:
                    break
        if (failure := conversation.outcome.failure) and failure.kind == "timeout":
            await self._loop.replace_if_stuck()
        return self._conversations.end(conversation)

    async def _take_turn(self, conversation: Conversation, function: Callable[[], Any]) -> None:
        events, output = conversation.begin_turn(TurnNotes), None
        recording = Recording(conversation, events, self._profiles)
        try:
            output, error = await _in_thread(partial(self._recorded, function, recording))
        finally:
            recording.stop()
            # The answer is the function's, whatever a Runner within it said.
            events.turn.output = output
        if error:
            self._fail(conversation, error)

    def _recorded(self, function: Callable[[], Any], recording: Recording) -> Any:
        with recording.during():
            output = function()
            if inspect.isawaitable(output) or inspect.isasyncgen(output):
                running = self._loop.begin(_awaited(output, recording.stopped))
                recording.stopped.add_done_callback(lambda _: running.cancel())
                output, error = running.result()
                if error:
                    raise error
            if inspect.isgenerator(output):
                stream = _Stream(recording.stopped)
                with closing(output):
                    for piece in output:
                        stream.add(piece)
                output = stream.joined()
        return plain(output)

    def _offered(self, conversation: Conversation) -> dict[str, Any]:
        """What the function has parameters for. Where the case sets nothing, a parameter's own default stands."""
        setup, parameters = conversation.setup, self._parameters
        given = {"user_id": setup.user_id or None, "approve": setup.approve, "earlier_events": setup.events or None}
        otherwise: dict[str, Any] = {"user_id": conversation.user_id, "approve": None, "earlier_events": []}
        offers: dict[str, Any] = {"session_id": conversation.id, "state": conversation.case.state}
        for name, value in given.items():
            if value is not None:
                offers[name] = value
            elif name in parameters and parameters[name].default is inspect.Parameter.empty:
                offers[name] = otherwise[name]
        for name in sorted((offers.keys() & given.keys()) - parameters.keys() - self._said_unused):
            self._said_unused.add(name)
            _log.warning("The cases' %s is not used: the function has no parameter of that name.", name)
        return {name: deepcopy(value) for name, value in offers.items() if name in parameters}

    def _call(self, inputs: Any, offered: dict[str, Any]) -> Any:
        if isinstance(inputs, dict):
            return self._function(**(offered | inputs))
        first = next(iter(self._parameters), None)
        return self._function(inputs, **{name: value for name, value in offered.items() if name != first})

    def _fail(self, conversation: Conversation, error: BaseException) -> None:
        conversation.fail_with(error)
        wrong_loop = isinstance(error, RuntimeError) and _OTHER_LOOP.search(str(error))
        if wrong_loop and not self._loop.is_callers and (failure := conversation.outcome.failure):
            failure.message += _USE_CALLERS_LOOP


class _Stream:
    """What a generator yields. One that never ends is stopped at the size limit, or when its time is up."""

    def __init__(self, abandoned: Future[None]) -> None:
        self._abandoned = abandoned
        self._pieces: list[Any] = []
        self._size = 0

    def add(self, piece: Any) -> None:
        if self._abandoned.done():
            raise TimeoutError
        self._size += len(piece if isinstance(piece, str) else repr(piece))
        check_turn_size(self._size)
        self._pieces.append(piece)

    def joined(self) -> Any:
        return "".join(self._pieces) if all(isinstance(piece, str) for piece in self._pieces) else self._pieces


async def _awaited(output: Any, abandoned: Future[None]) -> Any:
    if not inspect.isasyncgen(output):
        return await output
    stream = _Stream(abandoned)
    async with aclosing(output):
        async for piece in output:
            stream.add(piece)
    return stream.joined()


@asynccontextmanager
async def open_in_process(
    agent: Callable[..., Any], timeout: float, concurrency: int
) -> AsyncIterator[FunctionAgent | ObjectAgent]:
    """Open a Python function, or what an `InProcess` holds, as an agent."""
    target, callers = (agent.__wrapped__, agent.loop) if isinstance(agent, InProcess) else (agent, None)
    # The hooks stay between calls too, for the threads that a call leaves running.
    with closing(AgentLoop(callers)) as loop, hooks:
        # MLflow sets itself up during its first trace, which is not the agent's time.
        await FunctionAgent(str, loop, _WARM_UP_SECONDS, 1).run(Case("", [Turn("")]))
        if is_adk_agent(target):
            async with aclosing(ObjectAgent(target, loop, timeout, concurrency)) as opened:
                yield opened
        else:
            yield FunctionAgent(target, loop, timeout, concurrency)
