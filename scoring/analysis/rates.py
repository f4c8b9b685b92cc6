"""What one run's scores add up to."""

import numpy as np
from msgspec import Struct

from scoring.analysis.statistics import Interval, pass_k, wilson
from scoring.core.scores import TOLERANCE
from scoring.core.spec import ScorerSpec
from scoring.core.summary import ScorerSummary, Summary
from scoring.core.tables import AGENT_ERROR, ERROR, SKIPPED, STATES, Array, CaseIndex, RunScores

# A tag with more values than this is a label for single cases, not a way to slice them.
MOST_SLICES = 50


class Slice(Struct):
    tag: str
    value: str
    cases: int
    pass_rate: float
    interval: Interval


def summarise(scores: RunScores) -> Summary:
    """Work out each scorer's counts, pass rate and interval."""
    return {scorer.name: _summarise(scores, scorer) for scorer in scores.scorers}


def _summarise(scores: RunScores, scorer: ScorerSpec) -> ScorerSummary:
    results, size = scores.results[scorer.name], len(scores.cases)
    decided = results.decided()
    repeats = results.per_case(decided, size)
    scored = repeats > 0
    repeats, passes = repeats[scored], results.per_case(results.passed(scorer.threshold), size)[scored]
    states = np.bincount(results.states, minlength=len(STATES))
    summary = ScorerSummary(
        passed=int(passes.sum()),
        failed=int(repeats.sum() - passes.sum()),
        errors=int(states[ERROR]),
        skipped=int(states[SKIPPED]),
        agent_errors=int(states[AGENT_ERROR]),
        scored_cases=len(repeats),
    )
    if len(repeats):
        totals = np.bincount(results.positions[decided], results.values[decided], size)[scored]
        summary.pass_rate = float((passes / repeats).mean())
        summary.interval = wilson(summary.pass_rate, len(repeats))
        summary.mean_score = float((totals / repeats).mean())
        summary.pass_k = pass_k(passes, repeats)
        if repeats.min() < len(summary.pass_k):
            summary.pass_k_cases = [int((repeats > k).sum()) for k in range(len(summary.pass_k))]
    return summary


def histogram(scores: RunScores, scorer: ScorerSpec, bins: int = 20) -> list[tuple[float, float, int, int]]:
    """Count the results in each band of scores, as (from, to, passed, failed). The last band includes 1."""
    results = scores.results[scorer.name]
    bands = np.minimum(((results.values + TOLERANCE) * bins).astype(int), bins - 1)
    passed = np.bincount(bands[results.passed(scorer.threshold)], minlength=bins)
    failed = np.bincount(bands[results.failed(scorer.threshold)], minlength=bins)
    return [(band / bins, (band + 1) / bins, int(passed[band]), int(failed[band])) for band in range(bins)]


def flaky_cases(scores: RunScores, scorer: ScorerSpec) -> Array:
    """Find the positions of the cases that passed some repeats and failed others."""
    shares = scores.pass_shares(scorer)
    return np.flatnonzero((shares > 0) & (shares < 1))


def tag_values(cases: CaseIndex) -> list[tuple[str, str]]:
    """List the tags, with their values, that cases can be sliced by."""
    values: dict[str, set[str]] = {}
    for tags in cases.tag_sets:
        for tag, value in tags.items():
            values.setdefault(tag, set()).add(value)
    return [(tag, value) for tag in sorted(values) if len(values[tag]) <= MOST_SLICES for value in sorted(values[tag])]


def slices(scores: RunScores, scorer: ScorerSpec) -> list[Slice]:
    """Work out a scorer's pass rate for each tag."""
    shares = scores.pass_shares(scorer)
    scored = ~np.isnan(shares)
    found = []
    for tag, value in tag_values(scores.cases):
        within = shares[scores.cases.tagged(tag, value) & scored]
        if len(within):
            rate = float(within.mean())
            found.append(Slice(tag, value, len(within), rate, wilson(rate, len(within))))
    return found
