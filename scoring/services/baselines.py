"""Which run another is measured against."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice

from scoring.analysis.comparison import pair_cases
from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.services.results import summary_of
from scoring.store import runs
from scoring.store.contents import case_index

# Each may be of another dataset, whose cases have to be read.
_OTHER_RUNS_TRIED = 30


def baseline_for(run: Run, siblings: Sequence[Run]) -> Run | None:
    """Choose the run that it was checked against, else the pinned one, else the latest that can be compared with it.

    Runs of the same dataset come before others that merely share cases. `siblings` are the experiment's, newest first.
    """
    if run.spec.against:
        with suppress(InputError):
            return runs.get(run.spec.against)
    others = [other for other in siblings if other.id != run.id]
    datasets = {other.dataset.id: other.dataset for other in others}

    @cache
    def shares_cases(dataset_id: int) -> bool:
        # Unrelated files of one name are versions of one dataset.
        dataset = datasets[dataset_id]
        same = dataset.cases_hash == run.dataset.cases_hash
        return same or bool(len(pair_cases(case_index(dataset), case_index(run.dataset)).baseline))

    def in_order(found: Sequence[Run]) -> Iterator[Run]:
        yield from (other for other in found if other.pinned)
        yield from (o for o in found if o.number < run.number and o.status == "finished" and _has_scores_for(o, run))

    alike = [other for other in others if other.dataset.same_as(run.dataset)]
    rest = islice(in_order([other for other in others if not other.dataset.same_as(run.dataset)]), _OTHER_RUNS_TRIED)
    return next((other for other in chain(in_order(alike), rest) if shares_cases(other.dataset.id)), None)


def _has_scores_for(earlier: Run, run: Run) -> bool:
    """They share a scorer, and none of those gave the earlier run nothing but errors."""
    own = {scorer.name: scorer for scorer in run.spec.scorers}
    shared = [s.name for s in earlier.spec.scorers if s.name in own and s.measures_like(own[s.name])]
    found = [summary_of(earlier)[name] for name in shared]
    return any(one.scored for one in found) and all(one.scored or not one.errors for one in found)
