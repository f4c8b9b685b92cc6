"""A run's life in the process that holds its lease: wait its turn, work, and record how it ended."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from scoring.agents.fingerprints import agent_fingerprint
from scoring.analysis.rates import summarise
from scoring.core import settings
from scoring.core.errors import ScoredeckError, ServiceError
from scoring.core.prices import load_prices
from scoring.core.redaction import redact
from scoring.core.repeating import repeating
from scoring.core.runs import Run
from scoring.core.signals import signals_sent_to
from scoring.runner.budget import SpentSoFar, spent_so_far
from scoring.runner.cancelling import Cancellation
from scoring.runner.evaluator import Evaluator, WorkLeft, local_evaluator
from scoring.runner.pipeline import Ending, Pipeline
from scoring.runner.remaining import work_left
from scoring.scorers.base import Scorer
from scoring.store import runs, score_tables
from scoring.store.leases import Lease
from scoring.wording.forecasts import budget_reached

_HEARTBEAT_SECONDS = 0.5
_QUEUE_POLL_SECONDS = 0.3


def execute(lease: Lease, *, scorers: Sequence[Scorer] = (), predict_fn: Callable[..., Any] | None = None) -> Run:
    """Do a lease's work. Whatever stops it, what is done stays stored; a failure is recorded and then raised."""
    try:
        with repeating(_HEARTBEAT_SECONDS, lease.beat):
            work = work_left(lease.run, scorers, predict_fn)
            if work.agent:
                lease.note(agent_fingerprint=agent_fingerprint(work.agent))
            spent = spent_so_far(lease.run)
        cancellation = Cancellation()
        # Outside the event loop, which would otherwise take Ctrl-C for itself.
        with signals_sent_to(cancellation.on_signal):
            ending = asyncio.run(_carry_out(lease, work, cancellation, spent))
        if ending == "finished" and lease.run.rescoring:
            lease.adopt_rescoring()
    except (KeyboardInterrupt, asyncio.CancelledError):
        ending = "cancelled"
    except Exception as error:
        message = str(error) if isinstance(error, ScoredeckError) else f"{type(error).__name__}: {error}"
        # If the store is what failed, the run shows as interrupted once this process has gone.
        with suppress(ScoredeckError):
            lease.release("failed", redact(message))
        raise
    return _end(lease, ending)


async def _carry_out(lease: Lease, work: WorkLeft, cancellation: Cancellation, spent: SpentSoFar) -> Ending:
    def beat() -> None:
        cancelled, at_once = lease.beat()
        if cancelled:
            cancellation.request(at_once=at_once)

    with cancellation.watching(), repeating(_HEARTBEAT_SECONDS, beat):
        while not await asyncio.to_thread(lease.take_turn, settings.most_runs_at_once()):
            await asyncio.sleep(_QUEUE_POLL_SECONDS)
        # Loaded in the middle of the run, the prices would count as the time of every case in flight.
        loading = asyncio.get_running_loop().run_in_executor(None, load_prices) if work.agent else None
        async with _evaluator(work, spent.left) as evaluator:
            if loading:
                await loading
            return await Pipeline(lease, work, evaluator, cancellation, spent).drain()


def _evaluator(work: WorkLeft, budget: float | None) -> AbstractAsyncContextManager[Evaluator]:
    if (address := settings.cluster_address()) and (work.scorers or work.agent):
        from scoring.runner.cluster.evaluator import cluster_evaluator

        return cluster_evaluator(address, work, budget)
    return local_evaluator(work, budget)


def _end(lease: Lease, ending: Ending) -> Run:
    # The summary can be worked out again from the results, so a full disk here loses nothing.
    with suppress(ServiceError), repeating(_HEARTBEAT_SECONDS, lease.beat):
        if (run := runs.get(lease.run.id)).summary is None:
            scores = score_tables.load(run)
            score_tables.save_snapshot(run, scores, summarise(scores))
    lease.release(ending, budget_reached(runs.get(lease.run.id)) if ending == "paused" else "")
    return runs.get(lease.run.id)
