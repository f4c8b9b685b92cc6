"""Playing a large set's cases in a random order, and stopping once the decision is safe."""

from collections.abc import Iterator

import numpy as np
from msgspec import structs

from scoring.analysis import crashes
from scoring.analysis.comparison import Comparison, ScorerComparison
from scoring.analysis.evidence import evidence_of_fall
from scoring.core.rules import Rules
from scoring.core.tables import Array, CaseIndex, RunScores

# Up to this many cases, all are played: it costs little, and shows every case that broke.
LARGEST_PLAYED_WHOLE = 100
# The chance of stopping on a change that is not there, in either direction and over all checks.
_RISK = 0.01
# A wave waits for its slowest case, so later ones grow.
_FIRST_WAVE, _LEAST_WAVE, _GROWTH = 32, 16, 0.125


def waves(cases: CaseIndex, seed: int) -> Iterator[Array]:
    """Yield the positions to play between one look and the next: must-pass cases first, and the rest shuffled.

    An order that followed the baseline's results would make a change out of nothing.
    """
    if len(cases) <= LARGEST_PLAYED_WHOLE:
        yield np.arange(len(cases))
        return
    order, first = np.random.default_rng(seed).permutation(len(cases)), cases.must_pass()
    order = order[np.argsort(~first[order], kind="stable")]
    start, end = 0, int(first.sum()) + _FIRST_WAVE
    while start < len(order):
        yield order[start:end]
        start, end = end, end + max(_LEAST_WAVE, int(end * _GROWTH))


def may_stop(comparison: Comparison, before: RunScores, after: RunScores, rules: Rules) -> bool:
    """Tell whether the cases so far make the decision safe: one check is surely worse, or every one surely better."""
    enough = 2 * len(comparison.scorers) / _RISK

    def surely(compared: ScorerComparison, verdict: str) -> bool:
        # Must-pass cases came first by choice, so they say nothing of the cases to come.
        drawn = compared.differences[~after.cases.must_pass()[compared.candidate_positions]]
        return compared.verdict == verdict and evidence_of_fall(drawn if verdict == "worse" else -drawn) >= enough

    if any(surely(compared, "worse") for compared in comparison.scorers):
        return True
    # Limits are on figures that only all the cases can give, and crashes have to be settled.
    limited = structs.replace(rules, pass_marks={}, max_drop={}) != Rules()
    if limited or comparison.unpaired or len(crashes.new_in(before, after)):
        return False
    return bool(comparison.scorers) and all(surely(compared, "better") for compared in comparison.scorers)


def needs_no_settling(comparison: Comparison) -> bool:
    """Tell whether fresh tries would be many and could change nothing: a large set has shown a check to be worse."""
    return comparison.verdict == "worse" and len(comparison.pairs.candidate) > LARGEST_PLAYED_WHOLE
