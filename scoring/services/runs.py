"""Finding runs, and changing what is noted on them."""

from scoring.core.actors import Actor
from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.core.text import checked_name, shorten
from scoring.services.acts import acting
from scoring.store import runs, shares
from scoring.store.runs import experiments, get, listed, named, recent_finished, unfinished

# It loads NumPy, which listing runs should not wait for.
lazy from scoring.services import rules

__all__ = ["experiments", "get", "listed", "move", "named", "pin", "recent_finished", "rename", "unfinished"]


class RenamedMeanwhile(InputError):
    """Someone else has changed the same name or note. `now` is the run as they left it."""

    def __init__(self, theirs: dict[str, str], now: Run) -> None:
        change = " and ".join(
            f"changed the {w} to “{text}”" if text else f"removed the {w}" for w, text in theirs.items()
        )
        super().__init__(f"Someone else has {change} meanwhile. Save again to replace that with yours.")
        self.now = now


def rename(actor: Actor, run: Run, version: str, note: str) -> None:
    """Give a run another version name and note. Only what differs from `run`, as the person saw it, is changed."""
    version = checked_name(version, "version name")
    with acting(actor, "run.rename", f"{run.label} to {version}"):
        now = runs.get(run.id)
        fields = {"name": (run.spec.version, version, now.spec.version), "note": (run.note, note, now.note)}
        if clashes := {what: texts[-1] for what, texts in fields.items() if len(set(texts)) == 3}:
            raise RenamedMeanwhile(clashes, now)
        version, note = (theirs if mine == seen else mine for seen, mine, theirs in fields.values())
        if version != now.spec.version and any(version == other.spec.version for other in listed(now.spec.experiment)):
            raise InputError(f"Another run in this experiment is named “{shorten(version, 80)}”. Choose another name.")
        runs.rename(now, version, note)


def pin(actor: Actor, run: Run, pinned: bool = True) -> None:
    """Make a run its experiment's baseline for its dataset, or no longer."""
    with acting(actor, "run.pin" if pinned else "run.unpin", run.label):
        runs.pin(run, pinned)


def move(actor: Actor, run: Run, experiment: str) -> Run:
    """Put a run in another experiment, at that one's pass marks. Links to the one that it leaves empty end."""
    experiment, run = checked_name(experiment, "experiment name"), runs.get(run.id)
    if experiment != run.spec.experiment:
        with acting(actor, "run.move", f"{run.label} to {experiment}"):
            runs.move(run, experiment)
            rules.follow_move(run)
            # Or they would show whatever takes the name next.
            if run.spec.experiment not in runs.experiments():
                for link in shares.ending_with([], [run.spec.experiment]):
                    shares.revoke(link.id)
    return runs.get(run.id)
