"""Intervals and tests on plain numbers. docs/comparing.md explains each in words."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from scoring.analysis import sign_flips
from scoring.analysis.sign_flips import mcnemar as mcnemar
from scoring.core.tables import Array

SIGNIFICANCE = 0.05
_POWER = 0.8
_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)
_DIFFERENCES_AT_A_TIME = 200_000
LARGEST_K = 100

Interval = tuple[float, float]


def wilson(rate: float, cases: int) -> Interval:
    """Work out Wilson's 95% interval for a rate."""
    pull = _Z**2 / cases
    centre = (rate + pull / 2) / (1 + pull)
    half = _Z * math.sqrt(rate * (1 - rate) / cases + pull / (4 * cases)) / (1 + pull)
    return 0.0 if rate == 0 else centre - half, 1.0 if rate == 1 else centre + half


def pass_k(passes: Array, repeats: Array) -> list[float]:
    """Average, for each k, C(passes, k) / C(repeats, k) over the cases that have at least k repeats."""
    chances, means = np.ones(len(passes)), []
    for drawn in range(min(int(repeats.max(initial=0)), LARGEST_K)):
        enough = repeats > drawn
        passes, repeats, chances = passes[enough], repeats[enough], chances[enough]
        chances = chances * np.maximum(passes - drawn, 0) / (repeats - drawn)
        means.append(float(chances.mean()))
    return means


def paired_interval(differences: Array) -> Interval:
    """Work out Bonett and Price's interval, which one imagined gain and loss keep honest for few cases."""
    count = len(differences) + 2
    mean = float(differences.sum()) / count
    variance = (float(np.square(differences).sum()) + 2) / count - mean**2
    half = _Z * math.sqrt(variance / count)
    return max(-1.0, mean - half), min(1.0, mean + half)


def paired_p_value(differences: Array) -> float:
    """Work out the chance of so large a total if each difference were as likely to have the other sign.

    When all have one size, as in single runs, that is McNemar's exact test.
    """
    return float(sign_flips.p_values(differences[np.newaxis])[0])


def change_p_value(before: Array, after: Array, tries_before: Array, tries_after: Array) -> float:
    """Test for a change, from each case's pass share in two runs, and the number of repeats behind it."""
    return float(change_p_values(np.array([before, after]), np.array([tries_before, tries_after]), [(0, 1)])[0])


def change_p_values(shares: Array, tries: Array, pairs: Sequence[tuple[int, int]]) -> Array:
    """Test pairs of runs for a change. `shares` and `tries` have a row for each run and a column for each case.

    Signs are even only between equal numbers of repeats: one try at an easy case usually beats the mean of ten. So
    with unequal numbers the total must also be too large for a reshuffling of each case's tries between the runs.
    """
    found = np.ones(len(pairs))
    step = max(1, _DIFFERENCES_AT_A_TIME // max(1, shares.shape[1]))
    alike = bool((tries == tries[:1]).all())
    for start in range(0, len(pairs), step):
        old, new = np.transpose(pairs[start : start + step])
        p_values = sign_flips.p_values(shares[new] - shares[old])
        if not alike:
            unequal = (p_values < 1) & (tries[old] != tries[new]).any(axis=1)
            old, new = old[unequal], new[unequal]
            p_values[unequal] = np.maximum(
                p_values[unequal], _reshuffled(shares[old], shares[new], tries[old], tries[new])
            )
        found[start : start + step] = p_values
    return found


def _reshuffled(before: Array, after: Array, tries_before: Array, tries_after: Array) -> list[float]:
    """Each row's chance of so large a total if each case's tries were dealt out again, by a normal curve."""
    tries = (tries_before + tries_after).astype(float)
    pooled = (before * tries_before + after * tries_after) / tries
    variances = (pooled * (1 - pooled) * tries**2 / ((tries - 1) * tries_before * tries_after)).sum(axis=1)
    return [math.erfc(distance) for distance in np.abs((after - before).sum(axis=1)) / np.sqrt(2 * variances)]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for having made several tests, by Holm's method."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def detectable_change(differences: Array, tests: int) -> float:
    """Work out the change that this many cases, as noisy as these, would reveal about four times in five."""
    reach = _z_for_power(tests) ** 2 / len(differences)
    return min(1.0, (reach + math.sqrt(reach**2 + 4 * reach * _noise(differences))) / 2)


def cases_to_detect(change: float, differences: Array, tests: int) -> int:
    """Work out how many cases would reveal a change: the inverse of `detectable_change`."""
    return math.ceil(_z_for_power(tests) ** 2 * (_noise(differences) + change) / change**2)


def _noise(differences: Array) -> float:
    """The share of cases that change in ways that cancel out."""
    return max(0.0, float(np.square(differences).mean() - abs(differences.mean())))


def _z_for_power(tests: int) -> float:
    return NormalDist().inv_cdf(1 - SIGNIFICANCE / tests / 2) + NormalDist().inv_cdf(_POWER)
