"""A run's life in the process that holds its lease: wait its turn, work, and record how it ended."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import Any

from scoring import settings
from scoring.errors import ScoredeckError, ServiceError
from scoring.redaction import redact
from scoring.runs.evaluator import Evaluator, Work, local_evaluator, work_for
from scoring.runs.pipeline import Pipeline
from scoring.scorers.base import Scorer
from scoring.store import results, runs, score_tables
from scoring.store.leases import Lease
from scoring.store.runs import Run, RunStatus
from scoring.wording import dollars

_HEARTBEAT_SECONDS = 1.0
_QUEUE_POLL_SECONDS = 0.3


def execute(lease: Lease, *, scorers: Sequence[Scorer] = (), predict_fn: Callable[..., Any] | None = None) -> Run:
    """Whatever stops the run, what is done stays stored. A failure is recorded on the run and then raised."""
    try:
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


def work_left(run: Run, scorers: Sequence[Scorer] = (), predict_fn: Callable[..., Any] | None = None) -> Work:
    answered, scored = results.progress(run)
    unfinished = [scorer.name for scorer in run.spec.scorers if scored.get(scorer.name, 0) < run.attempts]
    unanswered = bool(run.spec.agent) and answered < run.attempts
    return work_for(run.spec, unfinished, unanswered=unanswered, scorers=scorers, predict_fn=predict_fn)


async def _carry_out(lease: Lease, work: Work) -> bool:
    with _heartbeat(lease):
        while not lease.take_turn(settings.most_runs_at_once()):
            await asyncio.sleep(_QUEUE_POLL_SECONDS)
        async with _evaluator(lease.run, work) as evaluator:
            return await Pipeline(lease, work, evaluator).drain()


def _evaluator(run: Run, work: Work) -> AbstractAsyncContextManager[Evaluator]:
    budget = None if run.spec.budget is None else run.spec.budget - run.usage.cost
    if address := settings.cluster_address():
        from scoring.runs.cluster import cluster_evaluator

        return cluster_evaluator(address, work, budget)
    return local_evaluator(work, budget)


@contextmanager
def _heartbeat(lease: Lease) -> Iterator[None]:
    """In a thread, so that it goes on while a slow import or scorer holds the event loop."""
    loop, task, stopped = asyncio.get_running_loop(), asyncio.current_task(), threading.Event()
    assert task

    def beat() -> None:
        cancelled = False
        while not stopped.wait(_HEARTBEAT_SECONDS):
            # The next write of results reports a store that cannot be used, or a lost lease.
            with suppress(ScoredeckError):
                if lease.beat() and not cancelled:
                    cancelled = True
                    loop.call_soon_threadsafe(task.cancel)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _end(lease: Lease, status: RunStatus, message: str = "") -> Run:
    # The summary can be worked out again from the results, so a full disk here loses nothing.
    with suppress(ServiceError):
        score_tables.settle(runs.get(lease.run.id))
    lease.release(status, message)
    return runs.get(lease.run.id)
