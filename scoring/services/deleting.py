"""Deleting runs, datasets and experiments for good: first what would go, and then the deletion itself."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from filelock import FileLock

from scoring.core import settings
from scoring.core.actors import Actor
from scoring.core.datasets import Dataset
from scoring.core.deletions import Deletion
from scoring.core.errors import InputError, ServiceError
from scoring.core.rules import Rules
from scoring.core.runs import Run
from scoring.services import publishing
from scoring.services.acts import acting
from scoring.store import copying, datasets, deleting, labels, rules, runs, shares


class Outdated(InputError):
    """More would go than the person was shown."""

    def __init__(self, now: Deletion) -> None:
        super().__init__(f"Something was added to this {now.kind} just now. Look again at what would go.")
        self.now = now


def of_run(run: Run) -> Deletion:
    """Find what would go with a run."""
    return _deletion("run", run.spec.version, [runs.get(run.id)])


def of_experiment(name: str) -> Deletion:
    """Find what would go with an experiment: all its runs."""
    if not (found := runs.listed(name)):
        raise InputError(f"No run belongs to an experiment named “{name}”.")
    return _deletion("experiment", name, found)


def of_dataset(name: str) -> Deletion:
    """Find what would go with a dataset: all its versions, and every run on them."""
    datasets.latest(name)
    versions = datasets.versions(name)
    return _deletion("dataset", name, runs.on_datasets(versions), versions)


def delete(actor: Actor, shown: Deletion) -> str | None:
    """Delete what was shown, and refuse if more would go by now.

    It is out of sight even if this returns a message, which says why its text is not yet wiped from the files.
    """
    with acting(actor, f"{shown.kind}.delete") as act:
        now = of_run(shown.runs[0]) if shown.kind == "run" else _BY_NAME[shown.kind](shown.name)
        if not _ids(now) <= _ids(shown):
            raise Outdated(now)
        named = [run.label for run in now.runs]
        act.subject = ", ".join(named if now.kind == "run" else [now.name, *(f"with the run {name}" for name in named)])
        deleting.hide(now.runs, now.name if now.versions else None)
        rules.drop_unused()
        for link in now.links:
            shares.revoke(link.id)
    try:
        finish()
    except ServiceError as error:
        return f"Its text is not wiped from the files yet. {error} The dashboard, or the next deletion, does that."
    return None


def finish() -> None:
    """Wipe the text of whatever has been deleted, including by a process that was killed half-way."""
    with FileLock(settings.home() / "deleting.lock"):
        if unfinished := deleting.unfinished():
            deleting.remove_rows()
            publishing.forget([run_id for run_ids in unfinished.values() for run_id in run_ids])
            deleting.wipe(list(unfinished))


_BY_NAME = {"dataset": of_dataset, "experiment": of_experiment}


def _deletion(kind: Any, name: str, doomed: list[Run], versions: Sequence[Dataset] = ()) -> Deletion:
    going = Counter(run.spec.experiment for run in doomed)
    emptied = [experiment for experiment, count in going.items() if count == len(runs.listed(experiment))]
    label_counts = labels.counts()
    return Deletion(
        kind,
        name,
        doomed,
        list(versions),
        sum(label_counts.get(run.number, 0) for run in doomed),
        shares.ending_with([run.id for run in doomed], emptied),
        settings.mlflow_is_embedded(),
        [str(file) for file in copying.upgrade_backups()],
        [experiment for experiment in emptied if rules.rules_of(experiment) != Rules()],
    )


def _ids(deletion: Deletion) -> set[object]:
    return {*(run.id for run in deletion.runs), *(version.id for version in deletion.versions)}
