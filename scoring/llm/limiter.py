"""How many requests one endpoint may have in flight, learnt from its 429s."""

import asyncio
import random
from collections import deque

# Few enough that a bad key costs little, and two round trips from the default ceiling.
FIRST_LIMIT = 16
FIRST_WAIT = 0.25
LONGEST_BACKOFF = 15.0
# Once throttled, the limit tries one more request after this many replies, or a full round of them if that is more.
_REPLIES_PER_PROBE = 12
# After this many probes in a row have passed, the quota has gone up, and the limit grows quickly again.
_PROBES_BEFORE_DOUBLING = 3
# A local model's server sends no 429: it queues requests until they time out. A reply that took this long, and this
# many times the quickest, stood in such a queue.
_QUEUED_SECONDS = 30.0
_QUEUED_RATIO = 3


def backoff(failures: int) -> float:
    """Choose the seconds to wait after this many failures in a row."""
    return min(FIRST_WAIT * 2.0 ** min(failures - 1, 10), LONGEST_BACKOFF) * random.uniform(0.5, 1)


class Limiter:
    """First come, first served. The limit doubles each round until a 429 cuts it to what the service was taking."""

    def __init__(self, ceiling: int) -> None:
        self.limit = min(FIRST_LIMIT, ceiling)
        self._ceiling = ceiling
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._pause: asyncio.TimerHandle | None = None
        self._probes_passed = _PROBES_BEFORE_DOUBLING
        self._replies = 0
        self._refused_alone = 0
        self._quickest = float("inf")

    async def __aenter__(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._in_flight -= 1
        self._admit()

    def succeeded(self, seconds: float) -> None:
        """Adjust the limit to a reply that took this long."""
        self._refused_alone = 0
        self._replies += 1
        self._quickest = min(self._quickest, seconds)
        if seconds > max(_QUEUED_SECONDS, _QUEUED_RATIO * self._quickest):
            self.limit = max(self.limit - 1, 1)
        elif self._probes_passed >= _PROBES_BEFORE_DOUBLING or self._replies >= max(self.limit, _REPLIES_PER_PROBE):
            self.limit = min(self.limit + 1, self._ceiling)
            self._probes_passed += 1
            self._replies = 0

    def throttled(self, hint: float | None) -> None:
        """Lower the limit after a 429, and pause if need be. Call while the refused request still holds its place."""
        others = self._in_flight - 1
        self.limit = max(min(self.limit, others), 1)
        self._probes_passed = self._replies = 0
        if hint:
            self._pause_for(hint * random.uniform(1, 1.1))
        elif not others:
            self._refused_alone += 1
            self._pause_for(backoff(self._refused_alone))

    def resume(self) -> None:
        """End any pause, and admit the requests that wait."""
        if self._pause:
            self._pause.cancel()
        self._pause = None
        self._admit()

    def _pause_for(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        until = loop.time() + seconds
        if self._pause:
            until = max(until, self._pause.when())
            self._pause.cancel()
        self._pause = loop.call_at(until, self.resume)

    def _admit(self) -> None:
        while self._waiting and self._in_flight < self.limit and not self._pause:
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._in_flight += 1
                turn.set_result(None)
