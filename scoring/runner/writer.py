"""Stores a run's results from a thread, so that waiting for the store is never counted as the agent's time."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from scoring.core.scores import Score, Usage
from scoring.store.arrivals import Arrivals
from scoring.store.leases import Lease

# The most that a killed process can lose.
WRITE_EVERY_SECONDS = 0.25
_MOST_CHARACTERS_WAITING = 8_000_000


class Writer:
    """Its methods are for one event loop. Only the writing itself happens in the thread."""

    def __init__(self, lease: Lease, take_usage: Callable[[], Usage]) -> None:
        self.arrivals = Arrivals(lease)
        self._lease = lease
        self._take_usage = take_usage
        self._thread = ThreadPoolExecutor(1, "scoredeck-writer")
        self._hurry = asyncio.Event()
        self._stored = asyncio.Event()
        self._is_first = True
        self._failure: BaseException | None = None

    def add_score(self, position: int, repeat: int, scorer: str, score: Score) -> None:
        """Add one result to the next write."""
        self.arrivals.add_score(position, repeat, scorer, score)

    def add_reply(self, subject: str, key: str, reply: bytes) -> None:
        """Add a judge's reply to the next write."""
        self.arrivals.add_reply(subject, key, reply)

    async def keep_writing(self) -> None:
        """Write whatever has arrived, a few times a second, until cancelled."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(WRITE_EVERY_SECONDS):
                    await self._hurry.wait()
            self._hurry.clear()
            stored, self._stored = self._stored, asyncio.Event()
            # Shielded, as cancelling could otherwise drop a write that the thread has not begun.
            await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._write, self._take())))
            self._raise_failure()
            stored.set()

    async def flush(self) -> None:
        """Wait until all that has arrived so far is stored."""
        self._hurry.set()
        await self._stored.wait()

    async def make_room(self) -> None:
        """Wait if results come faster than the store takes them. Otherwise only let other tasks run."""
        # The first results are stored at once, for whoever is watching.
        due, self._is_first = self._is_first or self.arrivals.characters > _MOST_CHARACTERS_WAITING, False
        await (self.flush() if due else asyncio.sleep(0))

    def close(self) -> None:
        """Write the rest, and raise the failure of any write."""
        with self._thread:
            self._thread.submit(self._write, self._take())
        self._raise_failure()

    def _take(self) -> Arrivals:
        taken, self.arrivals = self.arrivals, Arrivals(self._lease)
        taken.usage = self._take_usage()
        return taken

    def _write(self, arrivals: Arrivals) -> None:
        """Keeps its failure for `_raise_failure`: asyncio prints the failure of a write that nobody awaits any more."""
        # After a write that failed, later scores could be stored without their outcomes.
        if arrivals and not self._failure:
            try:
                arrivals.write()
            except BaseException as error:
                self._failure = error

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure
