"""The agent's side of a run's budget. A case cannot be stopped halfway, so it begins only if there is room for it.

The judges have a cap of their own, from which the agent's part is set aside.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import numpy as np
from msgspec import Struct

from scoring.core.outcomes import Outcome
from scoring.core.prices import is_priced
from scoring.core.runs import Run
from scoring.core.scores import Usage
from scoring.core.spending import spending_of
from scoring.core.steps import MODEL_SEPARATOR
from scoring.core.text import printable
from scoring.runner.evaluator import Evaluator, WorkLeft
from scoring.store import runs, spendings
from scoring.wording.forecasts import uncapped

# A case in flight may cost more than any so far, the more so the fewer have been seen. It holds the cost of the
# dearest, times the first of these plus the second over the number seen. A margin only ever makes cases wait.
_MARGIN, _EARLY_MARGIN = 2, 8

_log = logging.getLogger(__name__)


class SpentSoFar(Struct):
    """Where a run's budget stands when work on it begins, in US dollars."""

    # `None` without a budget.
    left: float | None = None
    # The run's own tries that cost something, and the dearest of them.
    seen: int = 0
    dearest: float = 0.0
    # What a case cost in the agent's last run.
    estimate: float = 0.0


def spent_so_far(run: Run) -> SpentSoFar:
    """Read from the store what a run's agent and judges have cost."""
    if run.spec.budget is None:
        return SpentSoFar()
    left = run.spec.budget - run.usage.cost
    if not run.spec.agent:
        return SpentSoFar(left)
    table = spendings.read(run)
    costs = table.column("priced_cost")
    whole = costs[(costs > 0) & np.isnan(table.column("outage"))]
    last = runs.last_usage(run.spec.agent, run.spec.experiment)
    estimate = last[1].mean_priced_cost if last else None
    return SpentSoFar(left - float(np.nansum(costs)), len(whole), float(whole.max(initial=0)), estimate or 0.0)


class AgentBudget:
    """For one event loop. Without a budget, or without an agent to play, it holds nothing up.

    The first case goes alone even after an earlier run, since a new version may cost many times as much.
    """

    def __init__(self, start: SpentSoFar, work: WorkLeft, evaluator: Evaluator) -> None:
        self._left = start.left if work.agent else None
        self._seen, self._dearest, self._estimate = start.seen, start.dearest, start.estimate
        self._has_judges = work.judged
        self._evaluator = evaluator
        self._agent_cost = 0.0
        self._judges, self._untaken = Usage(), Usage()
        self._playing = self._judging = self._played = self._judged = 0
        self._warned = False
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def playing(self) -> AsyncIterator[bool]:
        """Wait for room for one more case, and hold it. Yields False if there will be none."""
        while (affordable := self._has_room()) is None:
            self._changed.clear()
            await self._changed.wait()
        self._playing += affordable
        self._settle()
        try:
            yield affordable
        finally:
            self._playing -= affordable
            self._settle()

    @contextmanager
    def judging(self, attempts: int) -> Iterator[None]:
        """Hold room for the judges' work on these attempts."""
        self._judging += attempts
        try:
            yield
            self._judged += attempts
        finally:
            self._judging -= attempts
            self._settle()

    def charge(self, outcome: Outcome) -> None:
        """Count what a case has cost."""
        if self._left is None:
            return
        spent = spending_of(outcome.root)
        cost = spent.priced_cost or 0.0
        self._agent_cost += cost
        self._dearest = max(self._dearest, cost)
        self._played += 1
        # A case that failed, or that needed no model, tells little of what the others will cost.
        self._seen += not outcome.failure and spent.cost != 0
        if spent.cost is None and not outcome.failure and not self._warned:
            self._warned = True
            models = spent.model.split(MODEL_SEPARATOR) if spent.model and spent.unpriced_tokens else []
            _log.warning("%s", printable(uncapped(next((name for name in models if not is_priced(name)), None))))

    def take_usage(self) -> Usage:
        """Return the judges' traffic since the last call."""
        self._count_judges()
        usage, self._untaken = self._untaken, Usage()
        return usage

    def _has_room(self) -> bool | None:
        """`None` to wait for the cases in flight."""
        if self._left is None:
            return True
        self._count_judges()
        left, judged = self._left - self._agent_cost - self._judges.cost, max(1, self._judged)
        if not (self._playing or self._judging):
            agent = self._dearest if self._seen else max(self._dearest, self._estimate)
            return left > 0 and agent + self._judges.cost / judged <= left
        # While no case has shown a cost, each that ends lets one more go.
        if (not self._seen and self._playing > self._played) or (self._has_judges and not self._judged):
            return None
        # The next replies may not be in the cache.
        judges = (self._judges.cost + self._judges.saved_cost) / judged
        margin = _MARGIN + _EARLY_MARGIN / max(1, self._seen)
        held = (self._playing + 1) * (margin * self._dearest + judges) + self._judging * judges
        return True if held < left else None

    def _count_judges(self) -> None:
        usage = self._evaluator.take_usage()
        self._judges += usage
        self._untaken += usage

    def _settle(self) -> None:
        if self._left is not None:
            self._evaluator.set_aside(self._agent_cost + self._playing * self._dearest)
            self._changed.set()
