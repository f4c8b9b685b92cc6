"""How well a scorer agrees with people's labels."""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from scoring.analysis.statistics import Interval
from scoring.core.scores import lowest_pass
from scoring.core.tables import SCORED, Array, Results

# An attempt's position and repeat.
Key = tuple[int, int]
_DRAWS = 4000


class Confusion(Struct):
    true_passes: int
    true_fails: int
    # The scorer passed what a person called wrong, and failed what a person called right.
    false_passes: int
    false_fails: int

    @property
    def cells(self) -> Array:
        return np.array([self.true_passes, self.true_fails, self.false_passes, self.false_fails])

    @property
    def total(self) -> int:
        return int(self.cells.sum())

    @property
    def agreed(self) -> int:
        return self.true_passes + self.true_fails

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa. Undefined when the scorer and the people all gave one and the same verdict."""
        value = float(_kappa(self.cells)) if self.total else math.nan
        return None if math.isnan(value) else value

    @property
    def interval(self) -> Interval | None:
        """The central 95% under Jeffreys' prior, which keeps its width when few labels all agree."""
        if (kappa := self.kappa) is None:
            return None
        tables = np.random.default_rng(0).dirichlet(self.cells + 0.5, _DRAWS)
        low, high = np.quantile(_kappa(tables.T), [0.025, 0.975])
        return min(float(low), kappa), max(float(high), kappa)


class Agreement(Struct):
    confusion: Confusion
    disagreements: list[Key]
    # The threshold that agrees on most labels, if it beats the current one.
    better_threshold: float | None
    agreed_there: int


def consensus(verdicts: Mapping[Key, list[bool]]) -> dict[Key, bool]:
    """Find the reviewers' majority. An attempt on which they are evenly split is left out."""
    return {key: 2 * sum(said) > len(said) for key, said in verdicts.items() if 2 * sum(said) != len(said)}


def agreement(results: Results, threshold: float, labels: Mapping[Key, bool]) -> Agreement:
    """Compare a scorer's verdicts with people's, and look for a threshold that agrees better."""
    nearby = np.flatnonzero(np.isin(results.positions, [key[0] for key in labels]) & (results.states == SCORED))
    scored = {(int(results.positions[i]), int(results.repeats[i])): float(results.values[i]) for i in nearby}
    keys = [key for key in scored if key in labels]
    values, right = np.array([scored[key] for key in keys]), np.array([labels[key] for key in keys], bool)

    def confusion(at: float) -> Confusion:
        passed = values >= lowest_pass(at)
        cells = passed & right, ~passed & ~right, passed & ~right, ~passed & right
        return Confusion(*(int(cell.sum()) for cell in cells))

    current = confusion(threshold)
    # The steps of the threshold slider, nearest first, so that a tie moves the threshold least.
    steps = sorted((step / 100 for step in range(1, 101)), key=lambda step: abs(step - threshold))
    best = max(steps, key=lambda step: confusion(step).agreed)
    agreed = confusion(best).agreed
    disagreements = [key for key in keys if (scored[key] >= lowest_pass(threshold)) != labels[key]]
    return Agreement(current, disagreements, best if agreed > current.agreed else None, agreed)


def _kappa(cells: Array) -> Array:
    both_pass, both_fail, false_pass, false_fail = cells.astype(float)
    spread = (both_pass + false_pass) * (false_pass + both_fail) + (both_pass + false_fail) * (false_fail + both_fail)
    with np.errstate(invalid="ignore"):
        kappa: Array = 2 * (both_pass * both_fail - false_pass * false_fail) / spread
    return kappa
