"""The run's side of one share: it sends batches to an actor, and to another if that actor's worker is lost."""

import asyncio
import pickle
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec
from distributed import Actor

from scoring.core.errors import ServiceError
from scoring.core.scores import Usage
from scoring.runner.cluster.actor import EvaluatorActor
from scoring.runner.cluster.connection import check_release
from scoring.runner.cluster.messages import BatchResult, WorkerOrder, WorkerReport, WorkerShare
from scoring.runner.cluster.pending import PendingBatch
from scoring.store.encoding import to_json

# A case that has been on this many lost workers is probably what kills them.
MOST_LOSSES = 3
# How long the scheduler may take to strike a lost worker off its list.
_REMOVAL_SECONDS = 2.0
_read_report = msgspec.json.Decoder(WorkerReport).decode


class RemoteEvaluator:
    """Has one call sending and one receiving, however many batches there are: each call costs a connection."""

    def __init__(self, client: Any, worker: str, share: WorkerShare, add_usage: Callable[[Usage], None]) -> None:
        self.worker = worker
        self.room_for_cases = share.spec.agent_concurrency
        self.out_of_budget = False
        self.set_aside = 0.0
        self.pending: dict[int, tuple[PendingBatch, asyncio.Future[BatchResult]]] = {}
        self._client = client
        self._share = share
        self._add_usage = add_usage
        self._numbers = count()
        self._has_unsent = asyncio.Event()
        self._failure: Exception | None = None

    async def evaluate(self, batch: PendingBatch) -> BatchResult:
        """Have the actor answer or score a batch."""
        if self._failure:
            raise self._failure
        result: asyncio.Future[BatchResult] = asyncio.get_running_loop().create_future()
        self.pending[next(self._numbers)] = batch, result
        self._has_unsent.set()
        return await result

    async def serve(self, removed: Callable[[str], asyncio.Event], next_worker: Callable[[], Awaitable[str]]) -> None:
        """Keep an actor at work until cancelled. A failure is raised by `evaluate`."""
        try:
            while True:
                with suppress(OSError):
                    await _until_one_ends(self._use_actor(), removed(self.worker).wait())
                self._count_loss()
                with suppress(TimeoutError):
                    await asyncio.wait_for(removed(self.worker).wait(), _REMOVAL_SECONDS)
                self.worker = await next_worker()
        except Exception as error:
            self._failure = error
            for _, result in self.pending.values():
                if not result.done():
                    result.set_exception(error)

    async def _use_actor(self) -> None:
        await check_release(self._client, self.worker)
        # Pickled by hand, or the scheduler would have to import it.
        future = self._client.submit(pickle.loads, pickle.dumps(EvaluatorActor()), actor=True, workers=[self.worker])
        try:
            await future.exception()
            # The handle that the future gives would look for a default client, which is not ours.
            with self._client.as_current():
                actor = Actor(EvaluatorActor, self.worker, future.key)  # type: ignore[no-untyped-call]

            def call(method: str, *arguments: object) -> Any:
                if future.status != "finished":
                    raise ConnectionError("The actor was lost.")
                return getattr(actor, method)(*arguments)

            await call("start", future.key, self._share)
            await _until_one_ends(self._send(call), self._receive(call))
        finally:
            # The worker may be alive after all, and must not go on with batches that another one gets.
            if self._client.status == "running":
                await future.cancel()

    async def _send(self, call: Callable[..., Any]) -> None:
        last_sent = -1
        while True:
            self._has_unsent.clear()
            if unsent := {n: batch.remainder() for n, (batch, _) in self.pending.items() if n > last_sent}:
                last_sent = max(unsent)
                await call("submit", to_json(WorkerOrder(unsent, self.set_aside)))
            await self._has_unsent.wait()

    async def _receive(self, call: Callable[..., Any]) -> None:
        while True:
            report = _read_report(await call("next_report"))
            self._add_usage(report.usage)
            if self._share.budget is not None:
                self._share.budget -= report.usage.cost
            for number, subject, key, reply in report.replies:
                self.pending[number][0].add_reply(subject, key, reply)
            for number, position, repeat, scorer, score in report.scores:
                self.pending[number][0].add_score(position, repeat, scorer, score)
            for number, found in report.results:
                if not (result := self.pending.pop(number)[1]).done():
                    result.set_result(found)

    def _count_loss(self) -> None:
        for batch, _ in self.pending.values():
            batch.losses += 1
            if batch.losses == MOST_LOSSES:
                raise ServiceError(
                    f"{MOST_LOSSES} workers were lost while they had the same cases. The agent or a scorer may be "
                    "ending them, or they may be out of memory: see their logs, then resume."
                )


async def _until_one_ends(*calls: Awaitable[object]) -> None:
    """Run these together until one returns or raises, then cancel the others."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
