"""Feeds what is missing from a run through an evaluator, and stores what comes back as it comes."""

import asyncio
import time
from collections.abc import Iterator
from itertools import islice

from scoring.core.identity import digest
from scoring.core.outcomes import exchanges
from scoring.core.scores import Attempt
from scoring.llm.failures import BudgetReached
from scoring.runner.evaluator import Evaluator, Unscored, WorkLeft
from scoring.store import results
from scoring.store.leases import Lease
from scoring.store.results import Unwritten

# The most that a killed process can lose.
WRITE_EVERY_SECONDS = 0.25


class Pipeline:
    def __init__(self, lease: Lease, work: WorkLeft, evaluator: Evaluator) -> None:
        self._run = lease.run
        self._work = work
        self._evaluator = evaluator
        self._unwritten = Unwritten(lease)
        self._written_at = 0.0
        self._out_of_budget = False

    async def drain(self) -> bool:
        """False if the budget ran out first."""
        batches = self._batches()
        try:
            async with asyncio.TaskGroup() as group:
                ticking = group.create_task(self._tick())
                await asyncio.wait([group.create_task(self._lane(batches)) for _ in range(self._evaluator.lanes)])
                ticking.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            self._write()
        return not self._out_of_budget

    def _batches(self) -> Iterator[list[Attempt]]:
        everything = len(self._run.spec.scorers)
        missing = (attempt for attempt in results.attempts(self._run) if len(attempt.scores) < everything)
        while not self._out_of_budget and (batch := list(islice(missing, self._evaluator.batch_size))):
            yield batch

    async def _lane(self, batches: Iterator[list[Attempt]]) -> None:
        for batch in batches:
            await self._answer([attempt for attempt in batch if not attempt.answered])
            try:
                await self._evaluator.score(self._tasks(batch), self._unwritten)
            except BudgetReached:
                self._out_of_budget = True
            self._write_if_due()
            # Scorers that never wait would otherwise keep a cancellation from being noticed.
            await asyncio.sleep(0)

    async def _answer(self, attempts: list[Attempt]) -> None:
        if attempts:
            outcomes = await self._evaluator.answer([attempt.case for attempt in attempts])
            for attempt, outcome in zip(attempts, outcomes, strict=True):
                attempt.outcome = outcome
                self._unwritten.add_outcome(attempt.position, attempt.repeat, outcome)

    def _tasks(self, batch: list[Attempt]) -> list[Unscored]:
        tasks = [
            Unscored(
                a.position, a.repeat, a.case, a.outcome, [name for name in self._work.scorers if name not in a.scores]
            )
            for a in batch
        ]
        if self._work.judged:
            for task in tasks:
                task.subject = self._subject(task)
            cached = results.cached_replies({task.subject for task in tasks})
            for task in tasks:
                task.cached = cached.get(task.subject, {})
        return tasks

    def _subject(self, task: Unscored) -> str:
        """Replies are filed under the question and answer, so one look-up finds all that an attempt can use."""
        said = [(turn.question, reply.answer) for turn, reply in exchanges(task.case, task.outcome)]
        # Without the cache a run still files its own replies, apart, so that resuming does not pay twice.
        private = None if self._run.spec.use_cache else (self._run.id, task.position, task.repeat)
        return f"{digest((ascii(said), private)):016x}"

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(WRITE_EVERY_SECONDS / 2)
            self._write_if_due()

    def _write_if_due(self) -> None:
        if time.monotonic() - self._written_at >= WRITE_EVERY_SECONDS:
            self._write()

    def _write(self) -> None:
        self._unwritten.add_usage(self._evaluator.take_usage())
        self._unwritten.write()
        self._written_at = time.monotonic()
