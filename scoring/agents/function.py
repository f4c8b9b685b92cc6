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
from scoring.agents.conversation import MEGABYTES_IN_A_TURN, Conversation, Conversations
from scoring.agents.in_process import AgentLoop, InProcess, is_adk_agent
from scoring.agents.recording import Recording, hooks
from scoring.core.cases import Case
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.formats.values import plain

# What asyncio and aiohttp say of a client that belongs to another event loop.
_OTHER_LOOP = re.compile("different (event )?loop|should be used inside a task")
_USE_CALLERS_LOOP = " To run the function on your own event loop, use `await scoredeck.evaluate_async(…)`."

_log = logging.getLogger(__name__)


class _Call:
    """One turn's call of the function, and what is recorded of it."""

    def __init__(self, profiles: dict[str, list[AgentProfile]], loop: AgentLoop) -> None:
        self.recording = Recording(profiles)
        self._loop = loop
        self._abandoned: Future[None] = Future()
        self._outcome: Outcome | None = None

    async def make(self, function: Callable[[], Any]) -> BaseException | None:
        """Make the call in a thread, and return what it raised."""
        raised: Future[BaseException | None] = Future()

        def call() -> None:
            if raised.set_running_or_notify_cancel():
                try:
                    self._outcome = self._recorded(function)
                except BaseException as error:
                    raised.set_result(error)
                else:
                    raised.set_result(None)

        # A daemon, so that a call which hangs does not keep Python from exiting.
        threading.Thread(target=contextvars.Context().run, args=[call], daemon=True).start()
        return await asyncio.wrap_future(raised)

    def end(self) -> Outcome:
        """Stop waiting for the call, and return its turn."""
        # A copy, as a call that has timed out may still add to its recording.
        outcome = self._outcome or deepcopy(self.recording.outcome())
        self._abandoned.set_result(None)
        return outcome

    def _recorded(self, function: Callable[[], Any]) -> Outcome:
        with self.recording.during():
            output = function()
            if inspect.isawaitable(output) or inspect.isasyncgen(output):
                running = self._loop.begin(_awaited(output, self._abandoned))
                self._abandoned.add_done_callback(lambda _: running.cancel())
                output, error = running.result()
                if error:
                    raise error
            if inspect.isgenerator(output):
                stream = _Stream(self._abandoned)
                with closing(output):
                    for piece in output:
                        stream.add(piece)
                output = stream.joined()
        outcome = self.recording.outcome()
        outcome.root.steps[0].output = plain(output)
        return outcome


class FunctionAgent:
    def __init__(self, function: Callable[..., Any], loop: AgentLoop, timeout: float) -> None:
        self._function, self._loop, self._timeout = function, loop, timeout
        self._conversations = Conversations(os.environ)
        self._profiles: dict[str, list[AgentProfile]] = {}
        self._parameters: Mapping[str, inspect.Parameter] = {}
        # Some built-in callables have no signature.
        with suppress(ValueError):
            self._parameters = inspect.signature(function).parameters
        self._said_unused: set[str] = set()

    async def run(self, case: Case) -> Outcome:
        """Play the case by calling the function once for each turn."""
        conversation, calls = self._conversations.begin(case), []
        offered = self._offered(conversation)
        try:
            async with conversation.timed(self._timeout, ""):
                for turn in case.turns:
                    calls.append(call := _Call(self._profiles, self._loop))
                    # So that a failure is put on the steps that it cut off.
                    conversation.events = call.recording.events
                    conversation.turns.append(call.recording.events.turn)
                    if error := await call.make(partial(self._call, deepcopy(turn.input), offered)):
                        self._fail(conversation, error)
                        break
        finally:
            recorded = [call.end() for call in calls]
        outcome = conversation.outcome
        outcome.root.steps = [turn for one in recorded for turn in one.root.steps]
        for one in recorded:
            outcome.agents, outcome.root.source = one.agents or outcome.agents, one.root.source or outcome.root.source
        if outcome.failure and outcome.failure.kind == "timeout":
            await self._loop.replace_if_stuck()
        return self._conversations.end(conversation)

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
        if self._size > MEGABYTES_IN_A_TURN * 1_000_000:
            raise ValueError(f"one turn is over the limit of {MEGABYTES_IN_A_TURN} MB")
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


def _warm_up() -> None:
    """Record nothing once. MLflow sets itself up during its first trace, which is not the agent's time."""
    recording = Recording({})
    # The cases report whatever goes wrong here.
    with suppress(Exception):
        with recording.during():
            pass
        recording.outcome()


@asynccontextmanager
async def open_in_process(
    agent: Callable[..., Any], timeout: float, concurrency: int
) -> AsyncIterator[FunctionAgent | ObjectAgent]:
    """Open a Python function, or what an `InProcess` holds, as an agent."""
    target, callers = (agent.__wrapped__, agent.loop) if isinstance(agent, InProcess) else (agent, None)
    await asyncio.to_thread(contextvars.Context().run, _warm_up)
    # The hooks stay between calls too, for the threads that a call leaves running.
    with closing(AgentLoop(callers)) as loop, hooks:
        if is_adk_agent(target):
            async with aclosing(ObjectAgent(target, loop, timeout, concurrency)) as opened:
                yield opened
        else:
            yield FunctionAgent(target, loop, timeout)
