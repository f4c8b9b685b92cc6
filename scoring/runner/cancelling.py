"""Stopping a run: at once, or when the agent's cases in flight have ended, since their tools may have acted."""

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from scoring.core.signals import stopping
from scoring.core.text import counted

# For scoring the last answers. What is not scored by then is left for a resume.
_SCORING_SECONDS = 0.75

_log = logging.getLogger(__name__)


class Cancellation:
    """Cancels the task that made it, when that is due."""

    def __init__(self) -> None:
        self.requested = False
        self._at_once = False
        self._signals = 0
        self._in_flight = 0
        self._loop = asyncio.get_running_loop()
        self._task = asyncio.current_task()

    def request(self, *, at_once: bool = False) -> None:
        """Ask the run to stop. Any thread may call it."""
        self.requested = True
        self._at_once |= at_once
        self._loop.call_soon_threadsafe(self._cancel_when_due)

    def on_signal(self, number: int) -> None:
        """Take a first Ctrl-C as a request, a second or SIGTERM as one to stop at once, and any after that as force."""
        if self._at_once:
            stopping.set()
            raise KeyboardInterrupt
        self._signals += 1
        self.request(at_once=self._signals > 1 or number != signal.SIGINT)
        if self._in_flight and not self._at_once:
            notice = f"Letting {counted(self._in_flight, 'case')} in flight end. Press Ctrl-C again to stop at once."
            self._loop.call_soon_threadsafe(_log.warning, notice)

    @contextmanager
    def held_off(self) -> Iterator[None]:
        """Mark a case as being with the agent."""
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._cancel_when_due()

    def _cancel_when_due(self) -> None:
        if self._at_once:
            self._cancel()
        elif self.requested and not self._in_flight:
            self._loop.call_later(_SCORING_SECONDS, self._cancel)

    def _cancel(self) -> None:
        if self._signals:
            stopping.set()
        if self._task and not self._task.cancelling():
            self._task.cancel()
