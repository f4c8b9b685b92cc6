"""An agent that is an object of the caller's own program, and the event loop that its async code runs on."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

_STUCK_SECONDS = 1


class InProcess:
    """A function, or an ADK agent or App. Without `loop`, its async code gets a loop of its own."""

    def __init__(self, target: Any, loop: asyncio.AbstractEventLoop | None = None) -> None:
        # Under this name, whatever inspects a run's function sees the caller's own.
        self.__wrapped__ = target
        self.loop = loop

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Stand in for the function wherever a run holds one."""
        return self.__wrapped__(*args, **kwargs)


def is_adk_agent(given: object) -> bool:
    """Tell whether this is one of ADK's agents, workflows or Apps."""
    from google.adk.apps import App
    from google.adk.workflow import BaseNode

    return isinstance(given, App | BaseNode)


class AgentLoop:
    """One event loop for all calls, since they may share clients and locks. Never the run's, which they could block."""

    def __init__(self, callers: asyncio.AbstractEventLoop | None) -> None:
        self.is_callers = callers is not None
        self._closed: Future[None] = Future()
        self._loop = callers or _loop_until(self._closed)

    def begin(self, work: Coroutine[Any, Any, Any]) -> Future[tuple[Any, BaseException | None]]:
        """Start some work from any thread. Its future has its result and what it raised."""
        return asyncio.run_coroutine_threadsafe(_contained(work), self._loop)

    async def replace_if_stuck(self) -> None:
        """Leave a loop of our own behind if blocking code holds it."""
        if self.is_callers:
            return
        loop = self._loop
        try:
            await asyncio.wait_for(asyncio.wrap_future(self.begin(asyncio.sleep(0))), _STUCK_SECONDS)
        except TimeoutError:
            if loop is self._loop:
                self.close()
                self._closed = Future()
                self._loop = _loop_until(self._closed)

    def close(self) -> None:
        """End a loop of our own."""
        self._closed.set_result(None)


def _loop_until(closed: Future[None]) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    async def wait() -> None:
        await asyncio.wrap_future(closed)

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(wait())

    threading.Thread(target=run, daemon=True).start()
    return loop


async def _contained(work: Coroutine[Any, Any, Any]) -> tuple[Any, BaseException | None]:
    try:
        return await work, None
    # Raised in a task, the last two would end the loop that other cases share.
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        return None, error
