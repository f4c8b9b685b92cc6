"""Starting, continuing and stopping runs, in this process or in one that outlives whoever asked."""

import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from msgspec import Struct, structs

from scoring.core import settings
from scoring.core.actors import Actor
from scoring.core.datasets import Dataset
from scoring.core.errors import InputError, ServiceError
from scoring.core.runs import Run
from scoring.core.spec import RunSpec
from scoring.runner.execution import execute
from scoring.runner.remaining import CodeChanged, work_left
from scoring.scorers.base import Scorer
from scoring.services import mlflow, planning, publishing
from scoring.services.acts import acting, record
from scoring.services.sources import Cases
from scoring.store import datasets, leases, runs, saving
from scoring.store.leases import AlreadyRunning, Lease

__all__ = [
    "AlreadyRunning",
    "CodeChanged",
    "Lease",
    "Report",
    "cancel",
    "carry_out",
    "detach",
    "hand_over",
    "publish",
    "report_on",
    "rescore",
    "resume",
    "start",
    "stored",
]

PredictFn = Callable[..., Any] | None
_UNWATCHED = nullcontext()


class Report(Struct):
    """How a piece of work on a run ended."""

    run: Run
    # False if it stopped short. A run stays finished even so, if the work was to score it again.
    completed: bool
    # Why MLflow's copy is still behind.
    publishing_problem: str = ""


def stored(actor: Actor, cases: Cases) -> Dataset:
    """Store a run's cases, if they are new."""
    return cases if isinstance(cases, Dataset) else saving.store(cases, "", acting(actor, "dataset.add", cases.name))


def start(actor: Actor, spec: RunSpec, cases: Cases | None = None, token: str = "") -> Lease:
    """Store a planned run, and its cases if they are new. Hand the lease to `carry_out` or `detach`."""
    if cases:
        spec = structs.replace(spec, dataset_id=stored(actor, cases).id)
    with acting(actor, "run.start") as act:
        lease = leases.claim(runs.create(spec), token=token)
        act.subject = lease.run.label
        # From now on, the form for these cases follows this run.
        datasets.suggest_scorers(lease.run.dataset, [])
    return lease


def resume(
    actor: Actor, run: Run, *, scorers: Sequence[Scorer] = (), predict_fn: PredictFn = None, **changes: Any
) -> Lease:
    """Take up what is missing or ended in a scorer error. `changes` are settings, such as a larger budget.

    Raises `CodeChanged` if the agent or a scorer is no longer what the run began with.
    """
    run, changes = runs.get(run.id), planning.typed_settings(changes)
    _refuse_fresh_tries(run)
    if changes.get("repeats", run.spec.repeats) != run.spec.repeats:
        raise InputError("A run keeps its number of repeats. Start a new run for another number.")
    planning.check_settings(structs.replace(run.spec, **changes))
    if not run.busy:
        # Fails now, while the run is as it was, if this process could not do the work.
        work_left(run, scorers, predict_fn)
    with acting(actor, "run.resume", run.label):
        return leases.claim(run, **changes)


def rescore(actor: Actor, run: Run, scorers: Sequence[Scorer]) -> Lease:
    """Add scorers to a run, or replace those of the same names. Only stored answers are scored: no agent runs."""
    _refuse_fresh_tries(run)
    new = [scorer.spec() for scorer in planning.with_pass_marks(run.spec.experiment, scorers)]
    with acting(actor, "run.rescore", f"{run.label} with {', '.join(spec.name for spec in new)}"):
        # A page may have held the run since before someone else changed its scorers.
        run = runs.get(run.id)
        kept = [old for old in run.spec.scorers if all(old.name != spec.name for spec in new)]
        planning.scorer_specs(run.dataset, scorers, kept)
        return leases.claim(run, scorers=new)


def cancel(actor: Actor, run: Run, *, at_once: bool = False) -> None:
    """Stop a run when its agent's cases in flight have ended, or at once. Of a rescoring, drop only that."""
    with acting(actor, "run.cancel", run.label):
        leases.request_cancel(run, at_once=at_once)


def carry_out(
    lease: Lease,
    *,
    scorers: Sequence[Scorer] = (),
    predict_fn: PredictFn = None,
    while_scoring: AbstractContextManager[object] = _UNWATCHED,
    before_publishing: Callable[[], object] = lambda: None,
) -> Report:
    """Do a lease's work in this process, and then publish the run."""
    if lease.run.spec.publish:
        mlflow.start_early()
    with while_scoring:
        execute(lease, scorers=scorers, predict_fn=predict_fn)
    return report_on(lease, before_publishing)


def report_on(lease: Lease, before_publishing: Callable[[], object]) -> Report:
    """Publish the run of a lease that has ended, if its work is complete, and say how it stands."""
    run, problem, completed = runs.get(lease.run.id), "", lease.ended_as == "finished"
    if completed:
        if run.publishing_pending:
            before_publishing()
        try:
            publishing.catch_up(run)
        except ServiceError as error:
            problem = str(error)
    return Report(runs.get(run.id), completed, problem)


def detach(lease: Lease) -> None:
    """Have `carry_out` done by a process of its own."""
    hand_over([lease], "run", lease.run.id)


def hand_over(held: Sequence[Lease], *job: str) -> None:
    """Give leases that share a token to a new process, which does one of the jobs of `services.detached`."""
    try:
        process = _spawn(held[0].token, *job)
        for lease in held:
            lease.hand_to(process.pid)
    except leases.LeaseLost:
        pass  # It has already finished.
    except ServiceError as error:
        for lease in held:
            lease.release("failed", str(error))
        raise


def publish(actor: Actor, run: Run) -> str:
    """Bring a run's copy in MLflow up to date now. Returns its id there."""
    mlflow_run_id = publishing.publish(run)
    record(actor, "run.publish", run.label)
    return mlflow_run_id


def _refuse_fresh_tries(run: Run) -> None:
    if run.settles:
        raise InputError(
            f"This run only holds fresh tries. `scoredeck settle {' '.join(run.settles)}` goes on with them."
        )


def _spawn(*arguments: str) -> subprocess.Popen[bytes]:
    try:
        with (settings.home() / "runs.log").open("ab") as log:
            # -P keeps a folder named `scoring` in the working directory from being taken for ours.
            command = [sys.executable, "-P", "-m", "scoring.services.detached", *arguments]
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
    except OSError as error:
        raise ServiceError(f"The run's process could not be started: {error.strerror}.") from error
    threading.Thread(target=process.wait, daemon=True).start()
    return process
