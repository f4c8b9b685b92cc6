"""Finding runs, and changing what is noted on them."""

from scoring.core.actors import Actor
from scoring.core.runs import Run
from scoring.core.text import checked_name
from scoring.services.acts import acting
from scoring.store import runs, shares
from scoring.store.runs import experiments, get, listed, named, unfinished

__all__ = ["experiments", "get", "listed", "move", "named", "pin", "rename", "unfinished"]


def rename(actor: Actor, run: Run, version: str, note: str) -> None:
    """Give a run another version name and note."""
    with acting(actor, "run.rename", f"{run.label} to {version.strip()}"):
        runs.rename(run, version, note)


def pin(actor: Actor, run: Run, pinned: bool = True) -> None:
    """Make a run its experiment's baseline for its dataset, or no longer."""
    with acting(actor, "run.pin" if pinned else "run.unpin", run.label):
        runs.pin(run, pinned)


def move(actor: Actor, run: Run, experiment: str) -> Run:
    """Put a run in another experiment, which may be new. Links to the one that it leaves empty end."""
    experiment, run = checked_name(experiment, "experiment name"), runs.get(run.id)
    if experiment != run.spec.experiment:
        with acting(actor, "run.move", f"{run.label} to {experiment}"):
            runs.move(run, experiment)
            # Or they would show whatever takes the name next.
            if run.spec.experiment not in runs.experiments():
                for link in shares.ending_with([], [run.spec.experiment]):
                    shares.revoke(link.id)
    return runs.get(run.id)
