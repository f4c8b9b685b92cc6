"""Any number of runs, ranked on the cases that they all share."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct

from scoring.analysis import statistics
from scoring.analysis.comparison import pair_cases
from scoring.analysis.statistics import Interval
from scoring.core.spec import ScorerSpec
from scoring.core.tables import Array, RunScores

# Runs that nobody chose by hand must leave this share of the latest run's cases to rank on.
MOST_CASES = 0.5
# Rates that differ by less are equal but for the order in which they were added up.
_DECIMALS = 12


class Ranked(Struct):
    # An index into the runs that were given.
    run: int
    pass_rate: float
    interval: Interval
    # The places that it could hold, given the runs that are clearly ahead of it and clearly behind.
    best_rank: int
    worst_rank: int
    clearly_behind: set[int] = set()


class Leaderboard(Struct):
    scorer: ScorerSpec
    # The highest pass rate first, and among equals the latest run.
    standings: list[Ranked]
    # The runs that lack this scorer or set it up differently, and those that share too few scored cases with the rest.
    left_out: list[int]
    apart: list[int]
    # For each ranked run, oldest first, and each shared case: its position there, its share of passes and its tries.
    positions: dict[int, np.ndarray]
    shares: dict[int, np.ndarray]
    tries: dict[int, np.ndarray]

    @property
    def cases(self) -> int:
        return len(next(iter(self.shares.values()), ()))

    @property
    def leaders(self) -> list[Ranked]:
        """The runs with the highest pass rate."""
        return [standing for standing in self.standings if standing.pass_rate == self.standings[0].pass_rate]

    def leader_over(self, run: int) -> Ranked:
        """Choose the leader to set a run against: one that is clearly ahead of it, if any is."""
        return max(self.leaders, key=lambda leader: run in leader.clearly_behind)

    def standing(self, run: int) -> Ranked:
        """Look up a ranked run."""
        return next(standing for standing in self.standings if standing.run == run)

    def rate(self, run: int) -> float:
        """Look up a ranked run's pass rate."""
        return self.standing(run).pass_rate

    def disputed(self) -> Array:
        """Find the indexes of shared cases on which the runs disagree, with like patterns side by side."""
        grid = np.array([self.shares[standing.run] for standing in self.standings])
        differing = np.flatnonzero(grid.min(axis=0) < grid.max(axis=0))
        ordered: Array = differing[np.lexsort(grid[::-1, differing])]
        return ordered


def rank(runs: Sequence[RunScores], scorer: ScorerSpec, least_share: float = 0.0) -> Leaderboard:
    """Rank runs, given oldest first, at `scorer`'s threshold, with Holm's correction over all pairs.

    Going back from the latest, a run is taken if the cases scored in all that are taken are then still some, and at
    least `least_share` of the latest's.
    """
    alike = [i for i, run in enumerate(runs) if (own := run.scorer(scorer.name)) and own.measures_like(scorer)]
    own_shares = {index: runs[index].pass_shares(scorer) for index in alike}
    positions = _shared_cases(runs, own_shares, scorer.reads_extras, least_share)
    shares = {index: own_shares[index][there] for index, there in positions.items()}
    tries = {index: runs[index].tries(scorer)[there] for index, there in positions.items()}
    left_out = [index for index in range(len(runs)) if index not in own_shares]
    apart = [index for index in alike if index not in positions]
    return Leaderboard(scorer, _standings(shares, tries), left_out, apart, positions, shares, tries)


def unbeaten(rates: Mapping[int, float], costs: Mapping[int, float]) -> set[int]:
    """Find the runs, of those with a cost, that no other matches on both pass rate and cost and beats on one."""
    points = {run: (rates[run], cost) for run, cost in costs.items()}
    return {
        run
        for run, own in points.items()
        if not any(other != own and other[0] >= own[0] and other[1] <= own[1] for other in points.values())
    }


def _shared_cases(
    runs: Sequence[RunScores], shares: Mapping[int, Array], reads_extras: bool, least_share: float
) -> dict[int, Array]:
    scored = {index: ~np.isnan(values) for index, values in shares.items()}
    coverage = {index: float(marks.mean()) for index, marks in scored.items() if marks.any()}
    if not coverage:
        return {}
    # A run whose judge mostly failed must not decide which cases count.
    latest = max(index for index, share in coverage.items() if share >= least_share * max(coverage.values()))
    shared, fewest, positions = scored[latest], max(1, least_share * scored[latest].sum()), {}
    for index in reversed(coverage):
        pairs = pair_cases(runs[latest].cases, runs[index].cases)
        usable = scored[index][pairs.candidate] & (pairs.same_extras | (not reads_extras))
        there = np.full(len(shared), -1)
        there[pairs.baseline[usable]] = pairs.candidate[usable]
        if (kept := shared & (there >= 0)).sum() >= fewest:
            shared, positions[index] = kept, there
    return {index: positions[index][shared] for index in sorted(positions)}


def _standings(shares: dict[int, Array], tries: dict[int, Array]) -> list[Ranked]:
    rates = {run: round(float(values.mean()), _DECIMALS) for run, values in shares.items()}
    order = sorted(rates, key=lambda run: (-rates[run], -run))
    standings = [Ranked(r, rates[r], statistics.wilson(rates[r], len(shares[r])), 1, len(order)) for r in order]
    if duels := list(combinations(range(len(order)), 2)):
        grid, counts = (np.array([values[run] for run in order]) for values in (shares, tries))
        p_values = statistics.holm(statistics.change_p_values(grid, counts, duels).tolist())
        for (ahead, behind), p_value in zip(duels, p_values, strict=True):
            if p_value <= statistics.SIGNIFICANCE:
                standings[ahead].worst_rank -= 1
                standings[ahead].clearly_behind.add(order[behind])
                standings[behind].best_rank += 1
    return standings
