"""The life of some work in the process that holds its leases: wait its turn, work, and record how it ended."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

from scoring.agents.fingerprints import agent_fingerprint
from scoring.analysis.rates import summarise
from scoring.core import settings
from scoring.core.errors import ScoredeckError, ServiceError
from scoring.core.prices import load_prices
from scoring.core.redaction import redact
from scoring.core.repeating import repeating
from scoring.core.runs import Run, RunStatus
from scoring.core.signals import signals_sent_to
from scoring.runner.budget import AgentBudget, SpentSoFar, spent_so_far
from scoring.runner.cancelling import Cancellation
from scoring.runner.evaluator import Evaluator, WorkLeft, local_evaluator
from scoring.runner.pipeline import Ending, Pipeline, Track
from scoring.runner.remaining import work_left
from scoring.scorers.base import Scorer
from scoring.store import results, runs, score_tables
from scoring.store.leases import Lease
from scoring.wording.forecasts import budget_reached
lazy from scoring.runner.cluster.evaluator import cluster_evaluator

_HEARTBEAT_SECONDS = 0.5
_QUEUE_POLL_SECONDS = 0.3

Work = Callable[[Cancellation], Awaitable[Ending]]


def execute(lease: Lease, *, scorers: Sequence[Scorer] = (), predict_fn: Callable[..., Any] | None = None) -> Run:
    """Do what one run, or its rescoring, is missing."""

    def prepare() -> Work:
        work = work_left(lease.run, scorers, predict_fn)
        if work.agent:
            lease.note(agent_fingerprint=agent_fingerprint(work.agent))
        return partial(_one_run, lease, work, spent_so_far(lease.run))

    conduct([lease], prepare, budget_reached)
    return runs.get(lease.run.id)


def conduct(leases: Sequence[Lease], prepare: Callable[[], Work], why_paused: Callable[[Run], str]) -> Ending:
    """Do the work of leases that share a token, and end those that it has not ended itself.

    Whatever stops it, what is done stays stored; a failure is recorded and then raised.
    """
    cancellation = Cancellation()

    def held() -> list[Lease]:
        return [lease for lease in leases if not lease.ended_as]

    def beat() -> None:
        for lease in held():
            cancelled, at_once = lease.beat()
            if cancelled:
                cancellation.request(at_once=at_once)

    with repeating(_HEARTBEAT_SECONDS, beat):
        try:
            work = prepare()
            # Outside the event loop, which would otherwise take Ctrl-C for itself.
            with signals_sent_to(cancellation.on_signal):
                ending = asyncio.run(_in_turn(leases, work, cancellation))
            for lease in held() if ending == "finished" else ():
                end(lease, ending)
        except KeyboardInterrupt, asyncio.CancelledError:
            ending = "cancelled"
        except Exception as error:
            message = str(error) if isinstance(error, ScoredeckError) else f"{type(error).__name__}: {error}"
            # If the store is what failed, the run shows as interrupted once this process has gone.
            for lease in held():
                with suppress(ScoredeckError):
                    lease.release("failed", redact(message))
            raise
        # Each is ended, even if another cannot be.
        with ExitStack() as ending_all:
            for lease in reversed(held()):
                ending_all.callback(end, lease, ending, why_paused if ending == "paused" else None)
    return ending


def end(lease: Lease, status: RunStatus, message: Callable[[Run], str] | None = None) -> None:
    """Sum a run up, and let go of it."""
    if status == "finished" and lease.run.rescoring:
        lease.adopt_rescoring()
    # The summary can be worked out again from the results, so a full disk here loses nothing.
    with suppress(ServiceError):
        if (run := runs.get(lease.run.id)).summary is None:
            scores = score_tables.load(run)
            score_tables.save_snapshot(run, scores, summarise(scores))
    lease.release(status, message(runs.get(lease.run.id)) if message else "")


@asynccontextmanager
async def opened(work: WorkLeft, spent: SpentSoFar) -> AsyncIterator[tuple[Evaluator, AgentBudget]]:
    """Open the agent and the judges, here or on the cluster, with the budget that they share."""
    # Loaded in the middle of the run, the prices would count as the time of every case in flight.
    loading = asyncio.get_running_loop().run_in_executor(None, load_prices) if work.agent else None
    opening: Any = local_evaluator
    if (address := settings.cluster_address()) and (work.scorers or work.agent):
        opening = partial(cluster_evaluator, address)
    async with opening(work, spent.left) as evaluator:
        if loading:
            await loading
        yield evaluator, AgentBudget(spent, work, evaluator)


async def _in_turn(leases: Sequence[Lease], work: Work, cancellation: Cancellation) -> Ending:
    oldest, *others = sorted(leases, key=lambda lease: lease.run.number)
    with cancellation.watching():
        while not await asyncio.to_thread(oldest.take_turn, settings.most_runs_at_once()):
            await asyncio.sleep(_QUEUE_POLL_SECONDS)
        for lease in others:
            await asyncio.to_thread(lease.take_turn, float("inf"))
        return await work(cancellation)


async def _one_run(lease: Lease, work: WorkLeft, spent: SpentSoFar, cancellation: Cancellation) -> Ending:
    async with opened(work, spent) as (evaluator, budget):
        track = Track(lease, work, evaluator, budget)
        return await Pipeline([track], map(track.batches, results.unfinished_attempts(lease.run)), cancellation).drain()
