"""Which run another is measured against."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain

from scoring.analysis.comparison import pair_cases
from scoring.core.runs import Run
from scoring.services.comparisons import RunComparison
from scoring.store.contents import case_index


def baseline_for(run: Run, siblings: Sequence[Run]) -> Run | None:
    """Choose the pinned run of the same dataset, else the previous finished run that can be compared with it.

    `siblings` are the experiment's runs, newest first.
    """

    datasets = {other.dataset.id: other.dataset for other in siblings}

    @cache
    def shares_cases(dataset_id: int) -> bool:
        # Unrelated files of one name are versions of one dataset.
        return bool(len(pair_cases(case_index(datasets[dataset_id]), case_index(run.dataset)).baseline))

    others = [other for other in siblings if other.id != run.id and other.dataset.same_as(run.dataset)]
    pinned = (other for other in others if other.pinned)
    earlier = (o for o in others if o.number < run.number and o.status == "finished" and _share_a_scorer(o, run))
    same_cases = run.dataset.cases_hash
    return next(
        (o for o in chain(pinned, earlier) if o.dataset.cases_hash == same_cases or shares_cases(o.dataset.id)), None
    )


def against_baseline(
    run: Run, siblings: Sequence[Run], thresholds: Mapping[str, float] | None = None
) -> RunComparison | None:
    """Compare a run with its baseline, if it has one."""
    baseline = baseline_for(run, siblings)
    return RunComparison(baseline, run, thresholds) if baseline else None


def latest_comparison(siblings: Sequence[Run]) -> RunComparison | None:
    """Compare an experiment's latest finished run with its baseline: the verdict that it leads with."""
    latest = next((run for run in siblings if run.status == "finished"), None)
    return against_baseline(latest, siblings) if latest else None


def _share_a_scorer(one: Run, other: Run) -> bool:
    return any(a.name == b.name and a.measures_like(b) for a in one.spec.scorers for b in other.spec.scorers)
