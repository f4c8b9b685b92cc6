"""Any number of stored runs, ranked."""

from collections.abc import Sequence

from scoring.analysis.leaderboard import Leaderboard, rank
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.services.results import scores_of

__all__ = ["Leaderboard", "leaderboard"]


def leaderboard(ranked: Sequence[Run], scorer: ScorerSpec) -> Leaderboard:
    """Rank runs on the cases that they all share, at `scorer`'s threshold."""
    return rank([scores_of(run) for run in ranked], scorer)
