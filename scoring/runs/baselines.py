"""Which run another is measured against."""

from collections.abc import Mapping, Sequence

from scoring.runs.comparing import RunComparison
from scoring.store.runs import Run, same_dataset


def baseline_for(run: Run, siblings: Sequence[Run]) -> Run | None:
    """The pinned run of the same dataset, else the previous finished run that can be compared with it.

    `siblings` are the experiment's runs, newest first.
    """
    others = [other for other in siblings if other.id != run.id and same_dataset(other, run)]
    pinned = next((other for other in others if other.pinned), None)
    earlier = (other for other in others if other.number < run.number and other.status == "finished")
    return pinned or next((other for other in earlier if _share_a_scorer(other, run)), None)


def against_baseline(
    run: Run, siblings: Sequence[Run], thresholds: Mapping[str, float] | None = None
) -> RunComparison | None:
    baseline = baseline_for(run, siblings)
    return RunComparison(baseline, run, thresholds) if baseline else None


def latest_comparison(siblings: Sequence[Run]) -> RunComparison | None:
    """The verdict that an experiment leads with."""
    latest = next((run for run in siblings if run.status == "finished"), None)
    return against_baseline(latest, siblings) if latest else None


def _share_a_scorer(one: Run, other: Run) -> bool:
    return any(a.name == b.name and a.measures_like(b) for a in one.spec.scorers for b in other.spec.scorers)
