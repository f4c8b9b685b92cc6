"""Answers and scores a run's attempts on the workers of a Dask cluster.

The run's ceilings and budget are divided among seats, one for each worker at the start. So they hold for the whole
run without a word between the workers.
"""

import asyncio
import logging
import random
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from msgspec import structs

from scoring.core.cases import Case
from scoring.core.outcomes import Outcome
from scoring.core.scores import Usage
from scoring.llm.failures import BudgetReached
from scoring.runner.cluster import connection
from scoring.runner.cluster.messages import Opening
from scoring.runner.cluster.seat import Errand, Seat
from scoring.runner.evaluator import Evaluator, Sink, Unscored, WorkLeft, local_evaluator
from scoring.scorers.registry import BUILT_IN

# Dollars. A seat learns what a request costs by making one, so its share must be enough for any one request.
_SMALLEST_BUDGET = 0.25
# A batch at work, one on its way there and one on its way back.
_BATCHES_A_SEAT = 3


class ClusterEvaluator:
    def __init__(self, client: Any, workers: Sequence[str], work: WorkLeft, budget: float | None) -> None:
        self._client = client
        self._usage = Usage()
        shares = zip(workers, _shares(work, budget, len(workers)), strict=False)
        self.seats = [Seat(client, worker, opening, self._add_usage) for worker, opening in shares]
        lanes, self.batch_size = work.pace
        self.lanes = lanes if self.batch_size == 1 else _BATCHES_A_SEAT * len(self.seats)

    async def answer(self, cases: Sequence[Case]) -> list[Outcome]:
        return (await _least_busy(self.seats).do(Errand(cases=cases))).outcomes

    async def score(self, tasks: Sequence[Unscored], sink: Sink) -> None:
        errand = Errand(tasks=tasks, sink=sink)
        while True:
            seat = _least_busy([seat for seat in self.seats if not seat.out_of_budget] or self.seats)
            if not (await seat.do(errand)).out_of_budget:
                return
            seat.out_of_budget = True
            if all(seat.out_of_budget for seat in self.seats):
                raise BudgetReached("The judges have used their budget.")

    def take_usage(self) -> Usage:
        usage, self._usage = self._usage, Usage()
        return usage

    async def emptiest_worker(self) -> str:
        workers = await connection.workers_of(self._client, connection.WORKER_SECONDS)
        taken = Counter(seat.worker for seat in self.seats)
        return min(workers, key=taken.__getitem__)

    def _add_usage(self, usage: Usage) -> None:
        self._usage += usage


@asynccontextmanager
async def cluster_evaluator(address: str, work: WorkLeft, budget: float | None) -> AsyncIterator[Evaluator]:
    if bound := _python_objects(work):
        logging.getLogger(__name__).warning(
            "This run stays on this machine, because Python objects cannot be sent to the cluster: %s. "
            "Name an agent by its folder or URL, and a scorer as file.py::name.",
            ", ".join(bound),
        )
        async with local_evaluator(work, budget) as local:
            yield local
        return
    async with connection.connected(address) as client:
        workers = await connection.workers_of(client, connection.WORKER_SECONDS)
        # Runs that need only some of the workers should not all take the same ones.
        random.shuffle(workers)
        evaluator = ClusterEvaluator(client, workers, work, budget)
        sessions = [asyncio.create_task(seat.keep_taken(evaluator.emptiest_worker)) for seat in evaluator.seats]
        try:
            yield evaluator
        finally:
            for session in sessions:
                session.cancel()
            await asyncio.wait(sessions)


def _python_objects(work: WorkLeft) -> list[str]:
    """What a worker could not rebuild from the run's specification."""
    named = [
        f"the scorer {name}"
        for name, scorer in work.scorers.items()
        if type(scorer) not in BUILT_IN.values() and ".py::" not in scorer.spec().kind
    ]
    return ["predict_fn", *named] if callable(work.agent) else named


def _shares(work: WorkLeft, budget: float | None, workers: int) -> Iterator[Opening]:
    spec, seats = work.spec, workers
    if work.agent:
        seats = min(seats, spec.agent_concurrency)
    if work.judged:
        seats = min(seats, spec.concurrency)
        seats = seats if budget is None else min(seats, max(1, int(budget / _SMALLEST_BUDGET)))
    for number in range(seats):
        judges, cases = (max(1, (whole + number) // seats) for whole in (spec.concurrency, spec.agent_concurrency))
        share = structs.replace(spec, concurrency=judges, agent_concurrency=cases)
        yield Opening(version("scoredeck"), share, budget and budget / seats, list(work.scorers), bool(work.agent))


def _least_busy(seats: Sequence[Seat]) -> Seat:
    return min(seats, key=lambda seat: seat.load)
