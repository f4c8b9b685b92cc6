"""Feeds what is missing from a run through an evaluator, and hands what comes back to the writer."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeVar

from scoring.core.identity import reply_subject
from scoring.core.outcomes import exchanges
from scoring.core.scores import Attempt
from scoring.llm.failures import BudgetReached
from scoring.runner.budget import AgentBudget, SpentSoFar
from scoring.runner.cancelling import Cancellation
from scoring.runner.evaluator import Evaluator, Unscored, WorkLeft
from scoring.runner.writer import Writer
from scoring.store import results
from scoring.store.leases import Lease

T = TypeVar("T")
Ending = Literal["finished", "paused", "cancelled"]


class Pipeline:
    """Its event loop times the agent, so it reads and writes the store only from other threads."""

    def __init__(
        self, lease: Lease, work: WorkLeft, evaluator: Evaluator, cancellation: Cancellation, spent: SpentSoFar
    ) -> None:
        self._run = lease.run
        self._work = work
        self._evaluator = evaluator
        self._cancellation = cancellation
        self._budget = AgentBudget(spent, work, evaluator)
        self._writer = Writer(lease, self._budget.take_usage)
        self._reader = ThreadPoolExecutor(1, "scoredeck-reader")
        self._pages = results.unfinished_attempts(lease.run)
        self._waiting: deque[Attempt] = deque()
        self._turning_page = asyncio.Lock()
        self._agent_slots = asyncio.Semaphore(work.spec.agent_concurrency)
        self._ending: Ending = "finished"

    async def drain(self) -> Ending:
        """Do what is missing, until the budget runs out or someone cancels."""
        try:
            async with asyncio.TaskGroup() as group:
                writing = group.create_task(self._writer.keep_writing())
                await asyncio.wait([group.create_task(self._lane()) for _ in range(self._evaluator.lanes)])
                writing.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            self._reader.shutdown(wait=False, cancel_futures=True)
            self._writer.close()
        return self._ending

    async def _lane(self) -> None:
        while (batch := await self._next_batch()) and self._may_go_on():
            answered = [attempt for attempt in batch if attempt.answered or await self._answer(attempt)]
            try:
                with self._budget.judging(len(answered)):
                    await self._evaluator.score(await self._unscored(answered), self._writer)
            except BudgetReached:
                self._ending = "paused"
            await self._writer.make_room()

    def _may_go_on(self) -> bool:
        if self._cancellation.requested:
            self._ending = "cancelled"
        return self._ending == "finished"

    async def _next_batch(self) -> list[Attempt]:
        async with self._turning_page:
            while not self._waiting and (page := await self._read(next, self._pages, None)) is not None:
                self._waiting += page
            return [self._waiting.popleft() for _ in range(min(len(self._waiting), self._evaluator.batch_size))]

    async def _answer(self, attempt: Attempt) -> bool:
        """False if the run is stopping, and the agent never got the case."""
        async with self._agent_slots, self._budget.playing() as affordable:
            if not self._may_go_on():
                return False
            if not affordable:
                self._ending = "paused"
                return False
            # Stored first, so that even after a kill a resume can say how many cases it plays again.
            self._writer.arrivals.add_begun(attempt.position, attempt.repeat)
            await self._writer.flush()
            if self._may_go_on():
                with self._cancellation.held_off():
                    [attempt.outcome] = await self._evaluator.answer([attempt.case])
                attempt.answered = True
                self._budget.charge(attempt.outcome)
            self._writer.arrivals.add_outcome(
                attempt.position, attempt.repeat, attempt.outcome if attempt.answered else None
            )
            return attempt.answered

    async def _unscored(self, batch: list[Attempt]) -> list[Unscored]:
        scorers = self._work.scorers
        found = [
            Unscored(a.position, a.repeat, a.case, a.outcome, [s for s in scorers if s not in a.scores]) for a in batch
        ]
        if self._work.judged:
            for each in found:
                said = [(turn.question, reply.answer) for turn, reply in exchanges(each.case, each.outcome)]
                private_to = None if self._run.spec.use_cache else (self._run.id, each.position, each.repeat)
                each.subject = reply_subject(said, private_to)
            cached = await self._read(results.cached_replies, {each.subject for each in found})
            for each in found:
                each.cached = cached.get(each.subject, {})
        return found

    async def _read(self, read: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._reader, read, *arguments)
