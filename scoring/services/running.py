"""Starting and continuing runs, and processes for them that outlive whoever asked."""

import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import structs

from scoring.core import settings
from scoring.core.errors import ServiceError
from scoring.core.spec import RunSpec, ScorerSpec
from scoring.runner.execution import work_left
from scoring.scorers.base import Scorer
from scoring.services import planning
from scoring.store import leases, runs
from scoring.store.leases import Lease
from scoring.store.runs import Run


def begin(spec: RunSpec) -> Lease:
    return leases.claim(runs.create(spec))


def reopen(
    run: Run, *, scorers: Sequence[Scorer] = (), predict_fn: Callable[..., Any] | None = None, **changes: Any
) -> Lease:
    """To do what is missing or ended in a scorer error. `changes` are RunSpec fields, such as a larger budget."""
    planning.check_settings(structs.replace(run.spec, **changes))
    # Fails now, while the errors are still stored, if this process could not do the work.
    work_left(run, scorers, predict_fn)
    return leases.claim(run, **changes)


def rescore(run: Run, scorers: Sequence[Scorer]) -> Lease:
    """Add scorers to a run, or replace those of the same name. Its stored answers are used again."""
    # A page may have held the run since before someone else changed its scorers.
    run = runs.get(run.id)
    new = {scorer.spec().name: scorer.spec() for scorer in scorers}
    planning.scorer_specs(run.dataset, scorers, kept=[old for old in run.spec.scorers if old.name not in new])
    specs: dict[str, ScorerSpec] = {old.name: old for old in run.spec.scorers} | new
    work_left(structs.replace(run, spec=structs.replace(run.spec, scorers=list(specs.values()))), scorers)
    return leases.claim(run, scorers=list(specs.values()))


def detach(lease: Lease) -> None:
    try:
        lease.hand_to(spawn("execute", lease.run.id, lease.token).pid)
    except leases.LeaseLost:
        pass  # It has already finished.
    except ServiceError as error:
        lease.release("failed", str(error))
        raise


def spawn(*arguments: str) -> subprocess.Popen[bytes]:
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
