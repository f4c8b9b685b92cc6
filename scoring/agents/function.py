"""A Python function as the agent. It never runs on the caller's event loop, which it could block."""

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager, closing, suppress
from copy import deepcopy
from typing import Any

from scoring.agents.conversation import MEGABYTES_IN_A_TURN, Conversation, Conversations, exception_text
from scoring.agents.recording import Recording, hooks
from scoring.core.cases import Case, Turn
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.formats.values import plain


class FunctionAgent:
    def __init__(self, function: Callable[..., Any], timeout: float) -> None:
        self._function = function
        self._timeout = timeout
        self._conversations = Conversations(os.environ)
        self._profiles: dict[str, list[AgentProfile]] = {}
        self._parameters: set[str] = set()
        # Some built-in callables have no signature.
        with suppress(ValueError):
            self._parameters = set(inspect.signature(function).parameters)
        self._loop = _SharedLoop()

    async def run(self, case: Case) -> Outcome:
        """Play the case by calling the function once for each turn."""
        conversation = self._conversations.begin(case)
        offers = {"session_id": conversation.id, "state": deepcopy(case.state)}
        offered = {name: value for name, value in offers.items() if name in self._parameters}
        try:
            async with asyncio.timeout(self._timeout):
                for turn in case.turns:
                    await self._take_turn(conversation, turn, offered)
                    if conversation.outcome.failure:
                        break
        except TimeoutError:
            conversation.time_out(self._timeout)
        conversation.stop_clock()
        if conversation.outcome.failure and conversation.outcome.failure.kind == "timeout":
            await self._replace_loop_if_stuck()
        return self._conversations.end(conversation)

    def close(self) -> None:
        """End the event loop of async calls."""
        self._loop.close()

    async def _take_turn(self, conversation: Conversation, turn: Turn, offered: dict[str, Any]) -> None:
        recording = Recording(self._profiles)
        answer: Future[Outcome | BaseException] = Future()
        abandoned: Future[None] = Future()

        def call() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(self._call(deepcopy(turn.input), offered, recording, abandoned))
                except BaseException as error:
                    answer.set_result(error)

        # A daemon, so that a call which hangs does not keep Python from exiting.
        threading.Thread(target=contextvars.Context().run, args=[call], daemon=True).start()
        result = None
        try:
            result = await asyncio.wrap_future(answer)
        finally:
            abandoned.set_result(None)
            # A copy, as a call that has timed out may still add to its recording.
            recorded = result if isinstance(result, Outcome) else deepcopy(recording.outcome())
            conversation.turns.extend(recorded.root.steps)
            conversation.outcome.agents = recorded.agents or conversation.outcome.agents
        if isinstance(result, BaseException):
            conversation.crash(exception_text(result))

    def _call(self, inputs: Any, offered: dict[str, Any], recording: Recording, abandoned: Future[None]) -> Outcome:
        function = self._function
        with recording.during():
            output = function(**(offered | inputs)) if isinstance(inputs, dict) else function(inputs, **offered)
            if inspect.isawaitable(output) or inspect.isasyncgen(output):
                running = self._loop.begin(_awaited(output, abandoned))
                abandoned.add_done_callback(lambda _: running.cancel())
                output, error = running.result()
                if error:
                    raise error
            if inspect.isgenerator(output):
                stream = _Stream(abandoned)
                with closing(output):
                    for piece in output:
                        stream.add(piece)
                output = stream.joined()
        outcome = recording.outcome()
        outcome.root.steps[0].output = plain(output)
        return outcome

    async def _replace_loop_if_stuck(self) -> None:
        loop = self._loop
        try:
            await asyncio.wait_for(asyncio.wrap_future(loop.begin(asyncio.sleep(0))), 1)
        except TimeoutError:
            if loop is self._loop:
                self._loop = _SharedLoop()
                loop.close()


class _SharedLoop:
    """One event loop for all calls of an async function, since they may share clients and locks."""

    def __init__(self) -> None:
        self._closed: Future[None] = Future()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run, daemon=True).start()

    def begin(self, work: Coroutine[Any, Any, Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        self._closed.set_result(None)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_closed())

    async def _until_closed(self) -> None:
        await asyncio.wrap_future(self._closed)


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


async def _awaited(output: Any, abandoned: Future[None]) -> tuple[Any, BaseException | None]:
    try:
        if not inspect.isasyncgen(output):
            return await output, None
        stream = _Stream(abandoned)
        async with aclosing(output):
            async for piece in output:
                stream.add(piece)
        return stream.joined(), None
    except (SystemExit, KeyboardInterrupt) as error:
        # Raised in a task, these would end the loop that other cases share.
        return None, error


def _warm_up() -> None:
    """Record nothing once. MLflow sets itself up during its first trace, which is not the agent's time."""
    recording = Recording({})
    # The cases report whatever goes wrong here.
    with suppress(Exception):
        with recording.during():
            pass
        recording.outcome()


@asynccontextmanager
async def open_function(function: Callable[..., Any], timeout: float) -> AsyncIterator[FunctionAgent]:
    """Open a Python function as an agent."""
    await asyncio.to_thread(contextvars.Context().run, _warm_up)
    agent = FunctionAgent(function, timeout)
    try:
        # Also between calls, for the threads that a call leaves running.
        with hooks:
            yield agent
    finally:
        agent.close()
