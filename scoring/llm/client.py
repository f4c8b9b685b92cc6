"""The model client beneath every judge: limits, retries, the cache and the cost."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Self

import msgspec
from xxhash import xxh3_64_hexdigest

from scoring.core.redaction import redact
from scoring.core.scores import Usage
from scoring.core.text import shorten
from scoring.llm.costs import Meter
from scoring.llm.endpoints import Endpoint
from scoring.llm.failures import BudgetReached, JudgeError
lazy from scoring.llm.channel import Channel

__all__ = ["BudgetReached", "JudgeSession", "Judges", "together"]


# A cached reply: its text, the model version that gave it, and its cost.
_KEPT = msgspec.json.Decoder(tuple[str, str, float])


class Judges:
    """For one event loop. `concurrency` is the ceiling on requests in flight, over all endpoints."""

    def __init__(self, concurrency: int, budget: float | None = None) -> None:
        self.meter = Meter(budget)
        self._concurrency = concurrency
        self._ceiling = asyncio.Semaphore(concurrency)
        self._channels: dict[Endpoint, Channel] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._channels:
            await self._channels.popitem()[1].close()

    @property
    def budget(self) -> float | None:
        """US dollars that this object may spend in all."""
        return self.meter.budget

    @budget.setter
    def budget(self, dollars: float | None) -> None:
        self.meter.budget = dollars

    def take_usage(self) -> Usage:
        """Return the traffic since the last call."""
        usage, self.meter.usage = self.meter.usage, Usage()
        return usage

    def session(self, cached: Mapping[str, bytes], keep: Callable[[str, bytes], None]) -> JudgeSession:
        """Begin one attempt's requests. `keep` gets each reply that is used, under the key that `cached` is read by."""
        return JudgeSession(self, cached, keep)

    def uncached_session(self) -> JudgeSession:
        """Begin requests whose replies are neither looked up nor kept."""
        return self.session({}, lambda key, reply: None)

    def channel(self, endpoint: Endpoint) -> Channel:
        """Return the endpoint's channel, opening it on first use."""
        if endpoint not in self._channels:
            self._channels[endpoint] = Channel(endpoint, self._concurrency, self._ceiling, self.meter)
        return self._channels[endpoint]


class JudgeSession(msgspec.Struct):
    judges: Judges
    cached: Mapping[str, bytes]
    keep: Callable[[str, bytes], None]

    async def ask[T](
        self, endpoint: Endpoint, request: bytes, vote: int, read: Callable[[str], Awaitable[T | None]]
    ) -> T:
        """Return what `read` makes of the cached or new reply. If it can't, raise `JudgeError` and keep nothing."""
        key = xxh3_64_hexdigest(b"%d %s %s" % (vote, endpoint.url.encode(), request))
        if kept := self.cached.get(key):
            text, version, cost = _KEPT.decode(kept)
            if (found := await read(text)) is not None:
                self.judges.meter.reused(version, cost)
                self.keep(key, kept)
                return found
        answer, cost = await self.judges.channel(endpoint).send(request)
        if answer.problem:
            raise JudgeError(answer.problem)
        if (found := await read(answer.text)) is None:
            raise JudgeError(f"The judge's reply could not be read. It began: {shorten(redact(answer.text), 120)}")
        self.keep(key, msgspec.json.encode((answer.text, answer.version, cost)))
        return found


async def together[T](jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Run jobs at once, and let all end before a failure is raised, so that no reply that was paid for is dropped."""
    results = await asyncio.gather(*jobs, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return [result for result in results if not isinstance(result, BaseException)]
