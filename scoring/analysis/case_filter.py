"""Narrowing a run to the cases that someone wants to see."""

import numpy as np
from msgspec import Struct

from scoring.analysis.failures import failure_groups
from scoring.analysis.rates import flaky_cases
from scoring.core.spec import ScorerSpec
from scoring.core.tables import AGENT_ERROR, ERROR, SKIPPED, Array, RunScores

_STATES = {"agent_error": AGENT_ERROR, "error": ERROR, "skipped": SKIPPED}


class CaseFilter(Struct, frozen=True):
    # all, failed, passed, flaky, agent_error, error or skipped.
    status: str = "all"
    # Without one, a case has failed if it failed any scorer, and passed if it passed all that could score it.
    scorer: str = ""
    cause: str = ""
    tag: tuple[str, str] | None = None


def matching(scores: RunScores, wanted: CaseFilter) -> Array:
    """Find the positions that pass a filter: the failed cases first, and otherwise in the dataset's order."""
    scorers = [scorer for scorer in scores.scorers if wanted.scorer in ("", scorer.name)]
    chosen = _with_status(scores, scorers, wanted.status)
    failed = _with_status(scores, scorers, "failed")
    if wanted.status == "passed":
        chosen &= ~failed & ~_with_status(scores, scorers, "error")
    if wanted.cause:
        groups = [g for scorer in scorers for g in failure_groups(scores, scorer) if g.cause == wanted.cause]
        chosen &= _marked(scores, [group.positions for group in groups])
    if wanted.tag:
        chosen &= scores.cases.tagged(*wanted.tag)
    return np.concatenate([np.flatnonzero(chosen & failed), np.flatnonzero(chosen & ~failed)])


def _with_status(scores: RunScores, scorers: list[ScorerSpec], status: str) -> Array:
    if status == "all":
        return np.ones(len(scores.cases), bool)
    return _marked(scores, [_positions(scores, scorer, status) for scorer in scorers])


def _positions(scores: RunScores, scorer: ScorerSpec, status: str) -> Array:
    results = scores.results[scorer.name]
    if status == "flaky":
        return flaky_cases(scores, scorer)
    decide = results.passed if status == "passed" else results.failed
    return np.compress(
        results.states == _STATES[status] if status in _STATES else decide(scorer.threshold), results.positions
    )


def _marked(scores: RunScores, positions: list[Array]) -> Array:
    marks = np.zeros(len(scores.cases), bool)
    for some in positions:
        marks[some] = True
    return marks
