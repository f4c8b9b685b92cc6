"""A fall over several versions, of which each step may be too small to show."""

from itertools import pairwise

from msgspec import Struct

from scoring.analysis import statistics
from scoring.analysis.leaderboard import Leaderboard

# An unproven fall that went up and down on the way is worth telling from this size.
_LARGE_FALL = 0.1


class Slide(Struct):
    # From a run that no later one has matched, to the latest: at least three.
    runs: list[int]
    rates: list[float]
    proven: bool

    @property
    def fall(self) -> float:
        return self.rates[0] - self.rates[-1]

    @property
    def steady(self) -> bool:
        """Whether it fell more than once, and never rose."""
        return len(set(self.rates)) > 2 and all(later <= earlier for earlier, later in pairwise(self.rates))


def slide(board: Leaderboard, checks: int = 1) -> Slide | None:
    """Find a fall that ends at the latest run, and test its first run against its last.

    A slide is looked for from every run but the last two, and in each of `checks`, so the test is that much stricter.
    """
    order = list(board.shares)
    rates, starts, found = [board.rate(run) for run in order], range(len(order) - 2), []
    for start in (start for start in starts if rates[start] > max(rates[start + 1 :])):
        first, last = order[start], order[-1]
        ends = board.shares[first], board.shares[last], board.tries[first], board.tries[last]
        proven = statistics.change_p_value(*ends) * len(starts) * checks <= statistics.SIGNIFICANCE
        found.append(Slide(order[start:], rates[start:], proven))
    worth_telling = (one for one in found if one.proven or one.steady or round(one.fall, 9) > _LARGE_FALL)
    return max(worth_telling, key=lambda one: (one.proven, one.fall), default=None)
