"""What a deletion takes, and what it leaves."""

from scoring.core.deletions import Deletion
from scoring.core.text import counted, shorten

_NAMES_SHOWN = 5


def what_goes(deletion: Deletion) -> list[str]:
    """List, as phrases, everything that would be deleted."""
    runs, versions = deletion.runs, deletion.versions
    found = []
    if versions:
        answers = ", and the answers recorded in it" * any(version.facts.recordings for version in versions)
        latest = counted(versions[0].facts.cases, "case")
        found.append(f"Its {latest}{answers}" + (f", in all {len(versions):,} versions" if len(versions) > 1 else ""))
    for experiment in dict.fromkeys(run.spec.experiment for run in runs if deletion.kind != "run"):
        names = [run.spec.version for run in runs if run.spec.experiment == experiment]
        found.append(f"{counted(len(names), 'run')} in “{shorten(experiment, 80)}”: {_some(names)}")
    if runs:
        answers = ", and the agent's answers" * any(run.spec.agent for run in runs)
        found.append(counted(sum(run.done for run in runs), "result") + answers)
    for run in runs:
        if run.pinned and deletion.kind != "experiment":
            found.append(f"The pinned baseline of “{shorten(run.spec.experiment, 80)}”")
    found += (f"The rules and pass marks of “{shorten(experiment, 80)}”" for experiment in deletion.ruled)
    if deletion.labels:
        found.append(counted(deletion.labels, "review label"))
    if deletion.links:
        found.append(f"{counted(len(deletion.links), 'shared link')}, which will stop working")
    if any(run.usage.requests or run.usage.cached_replies for run in runs):
        found.append("The judges' saved replies, unless another run used them too")
    if deletion.mlflow_is_embedded and any(run.mlflow_run_id for run in runs):
        found.append("What was published to Scoredeck's own MLflow")
    return found


def what_stays(deletion: Deletion) -> list[str]:
    """List, as phrases, where the same text would still be found."""
    runs, found = deletion.runs, []
    if not deletion.versions:
        names = list(dict.fromkeys(f"“{shorten(run.dataset.name, 70)}”" for run in runs))
        answers = " and recorded answers" * any(run.dataset.facts.recordings for run in runs)
        found.append(f"The cases{answers} in the dataset{'s' * (len(names) > 1)} {_some(names)}")
    if not deletion.mlflow_is_embedded and any(run.mlflow_run_id for run in runs):
        found.append("What was published to your MLflow server. Delete it there")
    found += (f"The copy of the store from before an upgrade, {file}" for file in deletion.backups)
    return [*found, "Any reports, exports and backups that were made"]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(shorten(name, 80) for name in names[:_NAMES_SHOWN]) + more
