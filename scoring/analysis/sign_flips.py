"""The exact sign-flip test, for many rows of differences at once.

Differences of pass shares are fractions, so in a small enough unit they are whole numbers. A total of such numbers with
random signs has a product of cosines as its characteristic function, and a finite Fourier sum gives its chances.
"""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np
lazy from scipy.special import bdtr

from scoring.core.tables import Array

# Any mix of up to ten tries is a whole number of 2,520ths. Finer differences are rounded to that, which leaves the test
# valid, as rounding treats both signs alike.
_FINEST = 2520
# Smaller chances drown in the rounding of the sum.
SMALLEST_P = 1e-9
# By Hoeffding's bound, totals beyond so many standard deviations are rarer than 1e-10.
_REACH = 7
_LOG_OF_NEGLIGIBLE = -30
_TERMS_AT_A_TIME = 500_000


def p_values(differences: Array) -> Array:
    """Work out each row's chance of so large a total if each difference were as likely to have the other sign."""
    sizes, gains, losses = _tally(differences)
    counts = gains + losses
    found = np.ones(len(differences))
    denominators = np.array([_denominator(size) for size in sizes.tolist()])
    rows_by_unit: dict[int, list[int]] = {}
    for row, present in enumerate(counts > 0):
        if len(own := denominators[present].tolist()) > 1:
            rows_by_unit.setdefault(min(math.lcm(*own), _FINEST), []).append(row)
        else:
            found[row] = mcnemar(int(gains[row].sum()), int(losses[row].sum()))
    for parts, rows in rows_by_unit.items():
        used = counts[rows].any(axis=0)
        weights = np.rint(sizes[used] * parts)
        found[rows] = _tails(weights, counts[rows][:, used], np.abs((gains - losses)[rows][:, used] @ weights))
    return found


def mcnemar(fixed: int, broken: int) -> float:
    """Work out the p-value of McNemar's exact test, which is the sign-flip test of differences of one size."""
    if fixed == broken:
        return 1.0
    return min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)))


def _tally(differences: Array) -> tuple[Array, Array, Array]:
    """The sizes that occur, and how many gains and losses of each size each row has."""
    changed = np.abs(differences) > 1e-12
    moves = differences[changed]
    magnitudes = np.abs(moves).round(12)
    sizes = np.unique(magnitudes)
    rows = np.repeat(np.arange(len(differences)), changed.sum(axis=1))
    shape = len(differences), len(sizes), 2
    cells = (rows * len(sizes) + np.searchsorted(sizes, magnitudes)) * 2 + (moves < 0)
    tally = np.bincount(cells, minlength=math.prod(shape)).reshape(shape).astype(float)
    return sizes, tally[..., 0], tally[..., 1]


@lru_cache(maxsize=4096)
def _denominator(size: float) -> int:
    return Fraction(size).limit_denominator(_FINEST**2 // 10).denominator


def _tails(weights: Array, counts: Array, totals: Array) -> Array:
    """For each row, the chance that `counts` of each whole weight, with random signs, reach its total either way."""
    reaches = np.minimum(counts @ weights, _REACH * np.sqrt(counts @ weights**2))
    found = np.full(len(totals), SMALLEST_P)
    if not len(within := np.flatnonzero(totals <= reaches)):
        return found
    # Totals move in twos, so this many points keep those that matter apart. With an odd number no cosine is zero.
    points = int((totals + reaches)[within].max() / 2 + 1) | 1
    counts, inner, sums = counts[within], totals[within] - 1, np.zeros(len(within))
    angles = _telling_angles(points, weights, counts.min(axis=0))
    step = max(1, _TERMS_AT_A_TIME // max(len(within), len(weights)))
    for start in range(0, len(angles), step):
        some = angles[start : start + step]
        cosines = np.cos(np.outer(weights, some))
        logs = counts @ np.log(np.abs(cosines))
        telling = logs.max(axis=0) > _LOG_OF_NEGLIGIBLE
        some, signs = some[telling], 1 - 2 * ((counts @ (cosines[:, telling] < 0)).astype(int) & 1)
        characteristic = signs * np.exp(logs[:, telling])
        # Dirichlet's kernel adds up the chances of all the totals that are smaller than the row's.
        sums += (characteristic * np.sin(np.outer(inner, some))) @ (1 / np.sin(some))
    found[within] = np.clip((1 - (inner + 2 * sums) / points).round(12), SMALLEST_P, 1)
    return found


def _telling_angles(points: int, weights: Array, fewest: Array) -> Array:
    """Leave out the angles at which the weights that every row has already make the product vanish: nearly all."""
    angles = np.arange(1, points // 2 + 1) * (np.pi / points)
    logs = np.zeros(len(angles))
    for index in np.argsort(-fewest)[: np.count_nonzero(fewest)]:
        logs += fewest[index] * np.log(np.abs(np.cos(weights[index] * angles)))
        telling = logs > _LOG_OF_NEGLIGIBLE
        angles, logs = angles[telling], logs[telling]
    return angles
