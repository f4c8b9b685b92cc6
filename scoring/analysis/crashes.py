"""Not crashing, as one more check that every run has, so that crashes are compared and settled like the rest."""

import numpy as np
from msgspec import structs

from scoring.analysis.comparison import ScorerComparison, compare
from scoring.core.spec import ScorerSpec
from scoring.core.tables import AGENT_ERROR, ERROR, SCORED, SKIPPED, Array, Results, RunScores

# No scorer can have this name, as names are trimmed.
NO_CRASH = ScorerSpec("", " crashes", 1.0, title="Did not crash", activity="not crashing")
_REPEAT_BITS = 32


def any_in(scores: RunScores) -> bool:
    """Tell whether the agent crashed or ran out of time in any try."""
    return any(_crashed(results).any() for results in scores.results.values())


def compared(before: RunScores, after: RunScores) -> ScorerComparison | None:
    """Compare two runs at not crashing, unless the candidate never crashed."""
    if not any_in(after):
        return None
    return next(iter(compare(as_check(before), as_check(after)).scorers), None)


def new_in(before: RunScores | None, after: RunScores) -> Array:
    """Find the positions of the cases that crashed, and that the baseline lacks or never crashed on."""
    if not any_in(after):
        return np.zeros(0, int)
    crashed = as_check(after).pass_shares(NO_CRASH) < 1
    if before and (paired := compared(before, after)):
        crashed[paired.candidate_positions[paired.before < 1]] = False
    return np.flatnonzero(crashed)


def as_check(scores: RunScores) -> RunScores:
    """Score each try by whether the agent got to its end. A try whose every result is an error stays unknown."""
    every = list(scores.results.values())
    keys = np.concatenate([results.positions.astype(np.int64) << _REPEAT_BITS | results.repeats for results in every])
    tries, which = np.unique(keys, return_inverse=True)
    states = np.full(len(tries), ERROR)
    states[which[np.concatenate([results.states != ERROR for results in every])]] = SCORED
    states[which[np.concatenate(list(map(_crashed, every)))]] = AGENT_ERROR
    positions, repeats = np.divmod(tries, 1 << _REPEAT_BITS)
    results = Results(positions, repeats, states, (states == SCORED) * 1.0, np.zeros(len(tries), int), [[]])
    return structs.replace(scores, scorers=[NO_CRASH], results={NO_CRASH.name: results})


def _crashed(results: Results) -> Array:
    """A check that has nothing to check in a case skips it even if the agent crashed, and gives that as a cause."""
    has_cause = np.array([*map(bool, results.cause_sets), False])[results.cause_codes]
    crashed: Array = (results.states == AGENT_ERROR) | ((results.states == SKIPPED) & has_cause)
    return crashed
