"""A run's scores and figures, whatever state it is in."""

import threading

from cachetools import LRUCache, cached
from msgspec import structs

from scoring.analysis.rates import summarise
from scoring.core.summary import Summary
from scoring.core.tables import ERROR, RunScores
from scoring.store import results, score_tables
from scoring.store.runs import Run

_RESULTS_IN_MEMORY = 6_000_000


def scores_of(run: Run) -> RunScores:
    return structs.replace(_stored_scores(run), scorers=run.spec.scorers)


def summary_of(run: Run) -> Summary:
    return run.summary or summarise(scores_of(run))


def moved_thresholds(run: Run, scores: RunScores) -> dict[str, float]:
    """Where a what-if departs from the stored thresholds."""
    pairs = zip(run.spec.scorers, scores.scorers, strict=True)
    return {tried.name: tried.threshold for stored, tried in pairs if stored.threshold != tried.threshold}


def first_error(run: Run, scorer: str) -> str:
    found = scores_of(run).results[scorer]
    attempts = results.attempts(run, found.positions[found.states == ERROR][:1].tolist())
    scores = (attempt.scores.get(scorer) for attempt in attempts)
    return next((score.explanation for score in scores if score and score.state == "error"), "")


def _size(scores: RunScores) -> int:
    return 1000 + len(scores.cases) + sum(len(found.positions) for found in scores.results.values())


@cached(LRUCache(_RESULTS_IN_MEMORY, _size), key=lambda run: (run.id, run.revision), condition=threading.Condition())
def _stored_scores(run: Run) -> RunScores:
    return score_tables.load(run)
