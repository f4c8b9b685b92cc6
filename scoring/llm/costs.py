"""What the judges have spent, and the cap on it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from scoring.core.prices import price
from scoring.core.scores import Usage
from scoring.llm.endpoints import Endpoint
from scoring.llm.failures import BudgetReached
from scoring.llm.protocols import Answer

BYTES_PER_TOKEN = 4


class Meter:
    def __init__(self, budget: float | None) -> None:
        self.budget = budget
        self.usage = Usage()
        self._spent = 0.0
        # What each request in flight may cost.
        self._reserved: list[float] = []
        self._settled = asyncio.Event()
        # For each endpoint, the dearest reply and the longest request so far.
        self._largest: dict[Endpoint, tuple[float, int]] = {}
        self._unpriced: set[str] = set()

    @asynccontextmanager
    async def allowance(self, endpoint: Endpoint, size: int) -> AsyncIterator[None]:
        """Wait until the cap has room for this request beside those in flight.

        The first request to an endpoint goes alone, to learn its cost. Only that one, or a reply dearer than any
        before it, can pass the cap.
        """
        while (cost := self._room_for(endpoint, size)) is None:
            self._settled.clear()
            await self._settled.wait()
        self._reserved.append(cost)
        try:
            yield
        finally:
            self._reserved.remove(cost)
            self._settled.set()

    def charge(self, endpoint: Endpoint, size: int, answer: Answer) -> float:
        """Count a reply's tokens and cost, and return the cost. `size` is the request's, in bytes."""
        cost = None
        if answer.input_tokens:
            # The version that answered is what is billed; an alias such as `-latest` only points to it.
            tokens = answer.input_tokens, answer.output_tokens
            cost = self._price(endpoint, answer.version, *tokens)
            cost = self._price(endpoint, endpoint.model, *tokens) if cost is None else cost
        self.usage.requests += 1
        self.usage.input_tokens += answer.input_tokens
        self.usage.output_tokens += answer.output_tokens
        self.usage.unpriced_requests += cost is None
        cost = cost or 0.0
        self.usage.cost += cost
        self._spent += cost
        self._note_version(answer.version)
        dearest, longest = self._largest.get(endpoint, (0.0, 0))
        self._largest[endpoint] = max(dearest, cost), max(longest, size)
        return cost

    def reused(self, version: str, cost: float) -> None:
        """Count a reply that came from the cache, and what it saved."""
        self.usage.cached_replies += 1
        self.usage.saved_cost += cost
        self._note_version(version)

    def _note_version(self, version: str) -> None:
        if version and version not in self.usage.model_versions:
            self.usage.model_versions |= {version}

    def _room_for(self, endpoint: Endpoint, size: int) -> float | None:
        """The amount to reserve, or `None` to wait for the requests in flight."""
        if self.budget is None:
            return 0.0
        left = self.budget - self._spent
        cost = left
        if endpoint in self._largest:
            cost, longest = self._largest[endpoint]
            if size > longest:
                cost += self._price(endpoint, endpoint.model, (size - longest) // BYTES_PER_TOKEN, 0) or 0.0
        if left <= 0 or cost > left:
            raise BudgetReached(f"The judges have used their budget of ${self.budget:g}.")
        return cost if cost <= left - sum(self._reserved) else None

    def _price(self, endpoint: Endpoint, model: str, input_tokens: int, output_tokens: int) -> float | None:
        model = f"openai/{model}" if endpoint.protocol == "openai" else model
        if model in self._unpriced:
            return None
        if (cost := price(model, input_tokens, output_tokens)) is None:
            self._unpriced.add(model)
        return cost
