"""Stopping a run: at once, or when the agent's cases in flight have ended, since their tools may have acted."""

import asyncio
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from scoring.core.signals import stopping
from scoring.core.text import counted

# For scoring the last answers. What is not scored by then is left for a resume.
_SCORING_SECONDS = 0.75

_log = logging.getLogger(__name__)


class Cancellation:
    """Cancels the task that it watches, when that is due."""

    def __init__(self) -> None:
        self.requested = False
        self._at_once = False
        self._signals = 0
        self._in_flight = 0
        self._has_played = False
        self._task: asyncio.Task[object] | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Let requests, earlier ones too, cancel the calling task."""
        self._task = asyncio.current_task()
        self._soon(self._cancel_when_due)
        try:
            yield
        finally:
            self._task = None

    def request(self, *, at_once: bool = False) -> None:
        """Ask the run to stop. Any thread may call it."""
        self.requested = True
        self._at_once |= at_once
        self._soon(self._cancel_when_due)

    def on_signal(self, number: int) -> None:
        """Take a first Ctrl-C as a request, a second or SIGTERM as one to stop at once, and any after that as force."""
        self._signals += 1
        forced, at_once = self._at_once, self._signals > 1 or number != signal.SIGINT
        # Unless told twice, it waits even for a locked store sooner than lose what an agent has done.
        if at_once or forced or not self._has_played:
            stopping.set()
        else:
            cases = f"Letting {counted(self._in_flight, 'case')} in flight end" if self._in_flight else "Saving"
            self._soon(partial(_log.warning, "%s. Press Ctrl-C again to stop at once.", cases))
        if forced:
            raise KeyboardInterrupt
        self.request(at_once=at_once)

    @contextmanager
    def held_off(self) -> Iterator[None]:
        """Mark a case as being with the agent."""
        self._in_flight += 1
        self._has_played = True
        try:
            yield
        finally:
            self._in_flight -= 1
            self._cancel_when_due()

    def _soon(self, action: Callable[[], None]) -> None:
        if task := self._task:
            task.get_loop().call_soon_threadsafe(action)

    def _cancel_when_due(self) -> None:
        if self._at_once:
            self._cancel()
        elif self.requested and not self._in_flight:
            asyncio.get_running_loop().call_later(_SCORING_SECONDS, self._cancel)

    def _cancel(self) -> None:
        if self._task and not self._task.cancelling():
            self._task.cancel()
