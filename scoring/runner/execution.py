"""A run's life in the process that holds its lease: wait its turn, work, and record how it ended."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from typing import Any

from scoring.core import settings
from scoring.core.errors import ScoredeckError, ServiceError
from scoring.core.redaction import redact
from scoring.core.repeating import repeating
from scoring.runner.evaluator import Evaluator, WorkLeft, local_evaluator, work_for
from scoring.runner.pipeline import Pipeline
from scoring.scorers.base import Scorer
from scoring.store import results, runs, score_tables
from scoring.store.leases import Lease
from scoring.store.runs import Run, RunStatus
from scoring.wording.figures import dollars

_HEARTBEAT_SECONDS = 1.0
_QUEUE_POLL_SECONDS = 0.3


def execute(lease: Lease, *, scorers: Sequence[Scorer] = (), predict_fn: Callable[..., Any] | None = None) -> Run:
    """Whatever stops the run, what is done stays stored. A failure is recorded on the run and then raised."""
    try:
        with repeating(_HEARTBEAT_SECONDS, lease.beat):
            work = work_left(lease.run, scorers, predict_fn)
        finished = asyncio.run(_carry_out(lease, work))
    except (KeyboardInterrupt, asyncio.CancelledError):
        return _end(lease, "cancelled")
    except Exception as error:
        message = str(error) if isinstance(error, ScoredeckError) else f"{type(error).__name__}: {error}"
        # If the store is what failed, the run shows as interrupted once this process has gone.
        with suppress(ScoredeckError):
            lease.release("failed", redact(message))
        raise
    if finished:
        return _end(lease, "finished")
    return _end(lease, "paused", f"The budget of {dollars(lease.run.spec.budget)} is used up. Raise it to go on.")


def work_left(run: Run, scorers: Sequence[Scorer] = (), predict_fn: Callable[..., Any] | None = None) -> WorkLeft:
    answered, scored = results.progress(run)
    unfinished = [scorer.name for scorer in run.spec.scorers if scored.get(scorer.name, 0) < run.attempts]
    unanswered = bool(run.spec.agent) and answered < run.attempts
    return work_for(run.spec, unfinished, unanswered=unanswered, scorers=scorers, predict_fn=predict_fn)


async def _carry_out(lease: Lease, work: WorkLeft) -> bool:
    with _heartbeat(lease):
        while not lease.take_turn(settings.most_runs_at_once()):
            await asyncio.sleep(_QUEUE_POLL_SECONDS)
        async with _evaluator(lease.run, work) as evaluator:
            return await Pipeline(lease, work, evaluator).drain()


def _evaluator(run: Run, work: WorkLeft) -> AbstractAsyncContextManager[Evaluator]:
    budget = None if run.spec.budget is None else run.spec.budget - run.usage.cost
    if (address := settings.cluster_address()) and (work.scorers or work.agent):
        from scoring.runner.cluster.evaluator import cluster_evaluator

        return cluster_evaluator(address, work, budget)
    return local_evaluator(work, budget)


def _heartbeat(lease: Lease) -> AbstractContextManager[None]:
    """It also cancels the calling task, once, when someone asks."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()

    def beat() -> None:
        if lease.beat() and task:
            loop.call_soon_threadsafe(lambda: task.cancelling() or task.cancel())

    return repeating(_HEARTBEAT_SECONDS, beat)


def _end(lease: Lease, status: RunStatus, message: str = "") -> Run:
    # The summary can be worked out again from the results, so a full disk here loses nothing.
    with suppress(ServiceError), repeating(_HEARTBEAT_SECONDS, lease.beat):
        score_tables.settle(runs.get(lease.run.id))
    lease.release(status, message)
    return runs.get(lease.run.id)
