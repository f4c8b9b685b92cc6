"""Choosing among the tries at one case."""

from collections.abc import Sequence

from scoring.core.scores import Attempt
from scoring.core.spec import ScorerSpec


def most_telling(attempts: Sequence[Attempt], scorers: Sequence[ScorerSpec], *, best: bool = False) -> Attempt:
    """Pick the repeat that failed most scorers, or that passed most."""
    wanted = "passed" if best else "failed"
    return max(attempts, key=lambda attempt: _statuses(attempt, scorers).count(wanted))


def passed_all(attempt: Attempt, scorers: Sequence[ScorerSpec]) -> bool | None:
    """Tell whether a try passed every check that could score it. `None` if none failed it and that is not known."""
    statuses = _statuses(attempt, scorers)
    if "failed" in statuses:
        return False
    return True if "passed" in statuses and "error" not in statuses and len(statuses) == len(scorers) else None


def _statuses(attempt: Attempt, scorers: Sequence[ScorerSpec]) -> list[str]:
    return [attempt.scores[s.name].status(s.threshold) for s in scorers if s.name in attempt.scores]
