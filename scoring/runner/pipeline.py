"""Feeds attempts through their runs' evaluators, and hands what comes back to the writers."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Literal

from scoring.core.identity import reply_subject
from scoring.core.outcomes import exchanges
from scoring.core.scores import Attempt
from scoring.llm.failures import BudgetReached
from scoring.runner.budget import AgentBudget
from scoring.runner.cancelling import Cancellation
from scoring.runner.evaluator import Evaluator, Unscored, WorkLeft
from scoring.runner.writer import Writer
from scoring.store import results
from scoring.store.leases import Lease

Ending = Literal["finished", "paused", "cancelled"]


class Track:
    """One run's way through a pipeline. It serves for one pipeline only."""

    def __init__(self, lease: Lease, work: WorkLeft, evaluator: Evaluator, budget: AgentBudget) -> None:
        self.run, self.work, self.evaluator, self.budget = lease.run, work, evaluator, budget
        self.scorers = [s.name for s in (lease.run.rescoring or lease.run.spec).scorers if s.name in work.scorers]
        self.writer = Writer(lease, budget.take_usage)

    def batches(self, attempts: list[Attempt]) -> list[Batch]:
        """Cut attempts into batches of the size that the evaluator likes."""
        size = self.evaluator.batch_size
        return [(self, attempts[start : start + size]) for start in range(0, len(attempts), size)]


Batch = tuple[Track, list[Attempt]]


class Pipeline:
    """Its event loop times the agent, so it reads and writes the store only from other threads, `pages` included."""

    def __init__(self, tracks: Sequence[Track], pages: Iterator[list[Batch]], cancellation: Cancellation) -> None:
        self._tracks = tracks
        self._pages = pages
        self._cancellation = cancellation
        self._reader = ThreadPoolExecutor(1, "scoredeck-reader")
        self._waiting: deque[Batch] = deque()
        self._turning_page = asyncio.Lock()
        self._agent_slots = asyncio.Semaphore(min(track.work.spec.agent_concurrency for track in tracks))
        self._ending: Ending = "finished"

    async def drain(self) -> Ending:
        """Do the batches in their order, until the budget runs out or someone cancels."""
        with ExitStack() as closing:
            for track in self._tracks:
                closing.callback(track.writer.close)
            closing.callback(self._reader.shutdown, wait=False, cancel_futures=True)
            try:
                async with asyncio.TaskGroup() as group:
                    writing = [group.create_task(track.writer.keep_writing()) for track in self._tracks]
                    lanes = sum(track.evaluator.lanes for track in self._tracks)
                    await asyncio.wait([group.create_task(self._lane()) for _ in range(lanes)])
                    for task in writing:
                        task.cancel()
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None
        return self._ending

    async def _lane(self) -> None:
        while (batch := await self._next_batch()) and self._may_go_on():
            track, attempts = batch
            answered = [attempt for attempt in attempts if attempt.answered or await self._answer(track, attempt)]
            try:
                with track.budget.judging(len(answered)):
                    await track.evaluator.score(await self._unscored(track, answered), track.writer)
            except BudgetReached:
                self._ending = "paused"
            await track.writer.make_room()

    def _may_go_on(self) -> bool:
        if self._cancellation.requested:
            self._ending = "cancelled"
        return self._ending == "finished"

    async def _next_batch(self) -> Batch | None:
        async with self._turning_page:
            while not self._waiting and (page := await self._read(next, self._pages, None)) is not None:
                self._waiting += page
            return self._waiting.popleft() if self._waiting else None

    async def _answer(self, track: Track, attempt: Attempt) -> bool:
        """False if the run is stopping, and the agent never got the case."""
        writer = track.writer
        async with self._agent_slots, track.budget.playing() as affordable:
            if not self._may_go_on():
                return False
            if not affordable:
                self._ending = "paused"
                return False
            # Stored first, so that even after a kill a resume can say how many cases it plays again.
            writer.arrivals.add_begun(attempt.position, attempt.repeat)
            await writer.flush()
            if self._may_go_on():
                with self._cancellation.held_off():
                    [attempt.outcome] = await track.evaluator.answer([attempt.case])
                attempt.answered = True
                track.budget.charge(attempt.outcome)
            writer.arrivals.add_outcome(attempt.position, attempt.repeat, attempt.outcome if attempt.answered else None)
            return attempt.answered

    async def _unscored(self, track: Track, batch: list[Attempt]) -> list[Unscored]:
        run, scorers = track.run, track.scorers
        found = [
            Unscored(a.position, a.repeat, a.case, a.outcome, [s for s in scorers if s not in a.scores]) for a in batch
        ]
        if track.work.judged:
            for each in found:
                said = [(turn.question, reply.answer) for turn, reply in exchanges(each.case, each.outcome)]
                private_to = None if run.spec.use_cache else (run.id, each.position, each.repeat)
                each.subject = reply_subject(said, private_to)
            cached = await self._read(results.cached_replies, {each.subject for each in found})
            for each in found:
                each.cached = cached.get(each.subject, {})
        return found

    async def _read[T](self, read: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._reader, read, *arguments)
