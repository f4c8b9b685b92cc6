"""Tests of whether a version is worse on these very cases. docs/deciding.md explains each in words.

Evidence is the capital of a gambler who starts with 1 and bets on a change, at odds that are fair if there is none.
Luck takes it to N less than one time in N, however often one looks. So trying can stop as soon as it is high enough.
"""

import numpy as np
from msgspec import Struct

from scoring.core.tables import Array

# The shares of their capital that four gamblers stake on each difference. They pool what they win.
_STAKES = np.array([0.3, 0.5, 0.7, 0.9])
# How surely a broken case passed before and fails now, to two gamblers: mostly, and all but always.
_SURENESS = np.array([0.8, 0.99])
_HIGHEST_LOG = 700


class Tally(Struct):
    """Counts of tries, with one entry for each case."""

    passed: np.ndarray
    failed: np.ndarray

    @property
    def tried(self) -> Array:
        tried: Array = self.passed + self.failed
        return tried

    def __getitem__(self, cases: Array) -> Tally:
        return Tally(self.passed[cases], self.failed[cases])

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.passed + other.passed, self.failed + other.failed)


def evidence_of_fall(differences: Array) -> float:
    """Weigh how clearly differences, each from -1 to 1, lie below zero on the whole."""
    sizes, counts = np.unique(differences, return_counts=True)
    return float(_pooled(np.log1p(-np.outer(_STAKES, sizes)) @ counts))


def evidence_of_move(before: Tally, after: Tally, fell: Array, more: Array | int, *, in_pairs: bool) -> Array:
    """Weigh how clearly each case fell from passing to failing, or else rose, if `more` rounds all bore that out.

    Unless the tries came in pairs, luck is granted the pass rate that explains them best, and only the new version
    gets the further rounds.
    """
    as_fall, as_rise = before.passed + after.failed, before.failed + after.passed
    bearing_out, against = np.where(fell, as_fall, as_rise) + more * (1 + in_pairs), np.where(fell, as_rise, as_fall)
    tried, passes = bearing_out + against, before.passed + after.passed + more * ~fell
    as_moved = np.outer(np.log(_SURENESS), bearing_out) + np.outer(np.log1p(-_SURENESS), against)
    by_luck = -np.log(2) * tried if in_pairs else _x_log_x(passes) + _x_log_x(tried - passes) - _x_log_x(tried)
    return _pooled(as_moved - by_luck)


def surely_fell(before: Tally, after: Tally, significance: float) -> Array:
    """Mark the cases whose fall Fisher's exact test confirms.

    As Tarone proposed, only the cases whose tries could have shown a fall count as chances for luck.
    """
    tables, which, counts = np.unique(_tables(before, after), axis=0, return_inverse=True, return_counts=True)
    tails = [np.cumsum(_shuffled(*table[:3])[::-1])[::-1] for table in tables.tolist()]
    least = np.array([tail[-1] for tail in tails])
    observed = np.array([tail[table[3]] for tail, table in zip(tails, tables, strict=True)])
    chances = 1
    while counts[least <= significance / chances].sum() > chances:
        chances += 1 + chances // 100
    fell: Array = (observed <= significance / chances)[which]
    return fell


def stratified_p_value(before: Tally, after: Tally) -> float:
    """Work out the chance of the old version passing so often, if each case's tries were dealt out at random."""
    tables = _tables(before, after)
    margins, counts = np.unique(tables[:, :3], axis=0, return_counts=True)
    spreads = [_shuffled(*margin) for margin in margins.tolist()]
    size = 1 << int(sum((len(spread) - 1) * count for spread, count in zip(spreads, counts, strict=True))).bit_length()
    spectrum = np.ones(size // 2 + 1, complex)
    for spread, count in zip(spreads, counts, strict=True):
        spectrum *= np.fft.rfft(spread, size) ** count
    return float(np.clip(np.fft.irfft(spectrum, size)[tables[:, 3].sum() :].sum(), 0, 1)) if size > 1 else 1.0


def _tables(before: Tally, after: Tally) -> Array:
    """Each version's tries, the passes of both, and those of the old one beyond the fewest that it could have."""
    passes = before.passed + after.passed
    return np.column_stack((before.tried, after.tried, passes, before.passed - np.maximum(passes - after.tried, 0)))


def _shuffled(old: int, new: int, passes: int) -> Array:
    """The hypergeometric chances of the old version's share of the passes, from the fewest possible to the most."""
    held = np.arange(max(0, passes - new), min(old, passes))
    steps = np.log((old - held) * (passes - held)) - np.log((held + 1) * (new - passes + held + 1))
    logs = np.concatenate(([0.0], np.cumsum(steps)))
    weights = np.exp(logs - logs.max())
    chances: Array = weights / weights.sum()
    return chances


def _pooled(logs: Array) -> Array:
    capital: Array = np.exp(np.minimum(logs, _HIGHEST_LOG)).mean(axis=0)
    return capital


def _x_log_x(counts: Array) -> Array:
    values: Array = counts * np.log(np.maximum(counts, 1))
    return values
