"""Answers and scores a run's attempts on the workers of a Dask cluster.

The run's ceilings and budget are divided into shares, one for each worker at the start. So they hold for the whole
run with no messages between the workers. The agent's cost is counted in the run's own process.
"""

import asyncio
import logging
import random
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import cache, partial
from typing import Any

from msgspec import structs

from scoring.core.cases import Case
from scoring.core.outcomes import Outcome
from scoring.core.scores import Usage
from scoring.llm.failures import BudgetReached
from scoring.runner.cluster import connection
from scoring.runner.cluster.messages import WorkerBatch, WorkerShare
from scoring.runner.cluster.pending import PendingBatch
from scoring.runner.evaluator import Evaluator, Sink, Unscored, WorkLeft, local_evaluator
from scoring.scorers.registry import BUILT_IN

# Dollars. A worker learns what a request costs by making one, so its share must be enough for any one request.
_SMALLEST_BUDGET = 0.25
# A batch at work, one on its way there and one on its way back.
_BATCHES_A_WORKER = 3


class ClusterEvaluator:
    def __init__(self, client: Any, workers: Sequence[str], work: WorkLeft, budget: float | None) -> None:
        # Imported late, so that `connected` is what finds that Dask is missing.
        from scoring.runner.cluster.remote import RemoteEvaluator

        self._client = client
        self._usage = Usage()
        self._agent_slots = asyncio.Semaphore(work.spec.agent_concurrency)
        shares = zip(workers, _shares(work, budget, len(workers)), strict=False)
        self.remotes = [RemoteEvaluator(client, worker, share, self._add_usage) for worker, share in shares]
        lanes, self.batch_size = work.pace
        self.lanes = lanes if self.batch_size == 1 else _BATCHES_A_WORKER * len(self.remotes)

    async def answer(self, cases: Sequence[Case]) -> list[Outcome]:
        """Run the agent on each case, on the worker that has most room for it."""
        return await asyncio.gather(*map(self._answer, cases))

    async def score(self, tasks: Sequence[Unscored], sink: Sink) -> None:
        """Score on the least busy worker that has budget left. Raises BudgetReached when none has."""
        batch = PendingBatch(WorkerBatch(unscored=list(tasks)), sink)
        while True:
            remote = min(self.remotes, key=lambda remote: (remote.out_of_budget, len(remote.pending)))
            if not (await remote.evaluate(batch)).out_of_budget:
                return
            remote.out_of_budget = True
            if all(remote.out_of_budget for remote in self.remotes):
                raise BudgetReached("The judges have used their budget.")

    def take_usage(self) -> Usage:
        """Return the judges' traffic since the last call."""
        usage, self._usage = self._usage, Usage()
        return usage

    def set_aside(self, dollars: float) -> None:
        """Take the agent's part evenly from the shares. A worker hears of it with its next batch."""
        for remote in self.remotes:
            remote.set_aside = dollars / len(self.remotes)

    async def emptiest_worker(self) -> str:
        """Return the address of the worker that holds fewest of this run's shares."""
        workers = await connection.workers_of(self._client, connection.WORKER_SECONDS)
        taken = Counter(remote.worker for remote in self.remotes)
        return min(workers, key=taken.__getitem__)

    async def _answer(self, case: Case) -> Outcome:
        # The shares add up to the run's ceiling, so whoever holds a slot finds a worker with room.
        async with self._agent_slots:
            remote = max(self.remotes, key=lambda remote: remote.room_for_cases)
            remote.room_for_cases -= 1
            try:
                return (await remote.evaluate(PendingBatch(WorkerBatch([case])))).outcomes[0]
            finally:
                remote.room_for_cases += 1

    def _add_usage(self, usage: Usage) -> None:
        self._usage += usage


@asynccontextmanager
async def cluster_evaluator(address: str, work: WorkLeft, budget: float | None) -> AsyncIterator[Evaluator]:
    """Open an evaluator on the cluster at `address`, or on this machine if the run needs Python objects."""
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
        removed = cache(partial(connection.watch_removal, client))
        serving = [asyncio.create_task(r.serve(removed, evaluator.emptiest_worker)) for r in evaluator.remotes]
        try:
            yield evaluator
        finally:
            for task in serving:
                task.cancel()
            await asyncio.wait(serving)


def _python_objects(work: WorkLeft) -> list[str]:
    """What a worker could not rebuild from the run's specification."""
    named = [
        f"the scorer {name}"
        for name, scorer in work.scorers.items()
        if type(scorer) not in BUILT_IN.values() and ".py::" not in scorer.spec().kind
    ]
    return ["predict_fn", *named] if callable(work.agent) else named


def _shares(work: WorkLeft, budget: float | None, workers: int) -> Iterator[WorkerShare]:
    spec, shares = work.spec, workers
    if work.agent:
        shares = min(shares, spec.agent_concurrency)
    if work.judged:
        shares = min(shares, spec.concurrency)
        shares = shares if budget is None else min(shares, max(1, int(budget / _SMALLEST_BUDGET)))
    for number in range(shares):
        judges, cases = (max(1, (whole + number) // shares) for whole in (spec.concurrency, spec.agent_concurrency))
        part = structs.replace(spec, concurrency=judges, agent_concurrency=cases)
        yield WorkerShare(part, budget and budget / shares, list(work.scorers), bool(work.agent))
