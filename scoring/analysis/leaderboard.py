"""Any number of runs, ranked on the cases that they all share."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct

from scoring.analysis import statistics
from scoring.analysis.comparison import pair_cases
from scoring.analysis.statistics import Interval
from scoring.core.spec import ScorerSpec
from scoring.core.tables import Array, RunScores


class Ranked(Struct):
    # An index into the runs that were given.
    run: int
    pass_rate: float
    interval: Interval
    # The places that it could hold, given the runs that are clearly ahead of it and clearly behind.
    best_rank: int
    worst_rank: int


class Leaderboard(Struct):
    standings: list[Ranked]
    # The runs that lack this scorer or set it up differently.
    left_out: list[int]
    # For the shared cases: their positions in the run `reference`, and each ranked run's pass shares.
    reference: int
    positions: np.ndarray
    shares: dict[int, np.ndarray]

    def disputed(self) -> Array:
        """Find the indexes of shared cases on which the runs disagree, with like patterns side by side."""
        grid = np.array(list(self.shares.values()))
        differing = np.flatnonzero(grid.min(axis=0) < grid.max(axis=0))
        return differing[np.lexsort(grid[:, differing])]


def rank(runs: Sequence[RunScores], scorer: ScorerSpec) -> Leaderboard:
    """Rank runs at `scorer`'s threshold, with Holm's correction over all pairs. Some run must have the scorer."""
    ranked = [i for i, run in enumerate(runs) if (own := run.scorer(scorer.name)) and own.measures_like(scorer)]
    reference = runs[ranked[0]].cases
    grid = np.full((len(ranked), len(reference)), np.nan)
    counts = np.zeros(grid.shape, np.int32)
    for row, tried, index in zip(grid, counts, ranked, strict=True):
        pairs = pair_cases(reference, runs[index].cases)
        usable = pairs.same_extras | (not scorer.reads_extras)
        row[pairs.baseline[usable]] = runs[index].pass_shares(scorer)[pairs.candidate[usable]]
        tried[pairs.baseline] = runs[index].tries(scorer)[pairs.candidate]
    positions = np.flatnonzero(~np.isnan(grid).any(axis=0))
    shares = dict(zip(ranked, grid[:, positions], strict=True))
    tries = dict(zip(ranked, counts[:, positions], strict=True))
    left_out = [index for index in range(len(runs)) if index not in shares]
    return Leaderboard(_standings(shares, tries) if len(positions) else [], left_out, ranked[0], positions, shares)


def _standings(shares: dict[int, Array], tries: dict[int, Array]) -> list[Ranked]:
    rates = {run: float(values.mean()) for run, values in shares.items()}
    order = sorted(rates, key=lambda run: -rates[run])
    standings = {r: Ranked(r, rates[r], statistics.wilson(rates[r], len(shares[r])), 1, len(order)) for r in order}
    duels = list(combinations(order, 2))
    p_values = statistics.holm([statistics.change_p_value(shares[a], shares[b], tries[a], tries[b]) for a, b in duels])
    for (ahead, behind), p_value in zip(duels, p_values, strict=True):
        if p_value <= statistics.SIGNIFICANCE:
            standings[ahead].worst_rank -= 1
            standings[behind].best_rank += 1
    return list(standings.values())
