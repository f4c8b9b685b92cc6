import math
from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from scoring.analysis import statistics
from scoring.analysis.sign_flips import SMALLEST_P


def shares(repeats):
    return repeats.flatmap(lambda tries: st.integers(0, tries).map(lambda passes: Fraction(passes, tries)))


def by_counting_every_flip(differences):
    totals = Counter([Fraction()])
    for difference in differences:
        totals = sum((Counter({t + sign * difference: n for t, n in totals.items()}) for sign in (1, -1)), Counter())
    return sum(n for total, n in totals.items() if abs(total) >= abs(sum(differences))) / totals.total()


def check(cases):
    found = statistics.paired_p_value(np.array([float(after) - float(before) for before, after in cases]))
    assert found == pytest.approx(by_counting_every_flip([after - before for before, after in cases]), abs=1e-11)


@given(st.lists(st.tuples(shares(st.integers(1, 10)), shares(st.integers(1, 10))), max_size=11))
def test_any_mix_of_up_to_ten_tries_equals_brute_force(cases):
    check(cases)


@given(st.data(), st.integers(1, 50), st.integers(1, 50))
def test_any_two_numbers_of_repeats_equal_brute_force(data, one, other):
    check(data.draw(st.lists(st.tuples(shares(st.just(one)), shares(st.just(other))), max_size=11)))


@pytest.mark.parametrize(
    ("cases", "repeats"), [(200, (10, 10)), (100_000, (10, 10)), (100_000, (3, 5)), (5000, (7, 9))]
)
@pytest.mark.parametrize("deviations", [0, 2, 4, 12])
def test_large_runs_equal_the_convolution_of_binomials(cases, repeats, deviations):
    random, parts = np.random.default_rng(deviations), math.lcm(*repeats)
    before = random.binomial(repeats[0], 0.5, cases) / repeats[0]
    after = random.binomial(repeats[1], 0.5 + deviations * 0.25 / cases**0.5, cases) / repeats[1]
    moves, chances = np.rint((after - before) * parts).astype(int), np.ones(1)
    for size, count in Counter(np.abs(moves[moves != 0]).tolist()).items():
        spread = np.zeros(size * count + 1)
        spread[::size] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
        chances = signal.fftconvolve(chances, spread)
    totals = 2 * np.arange(len(chances)) - np.abs(moves).sum()
    expected = max(SMALLEST_P, chances[np.abs(totals) >= abs(moves.sum())].sum())
    assert statistics.paired_p_value(after - before) == pytest.approx(expected, abs=2e-10)


@pytest.mark.parametrize("cases", [14, 100_000])
def test_differences_too_fine_to_count_are_tested_closely(cases):
    random = np.random.default_rng(cases)
    before, after = (random.binomial(tries, 0.5) / tries for tries in random.integers(90, 101, (2, cases)))
    moves = after - before
    if cases < 20:
        expected = stats.permutation_test((moves,), np.sum, permutation_type="samples", n_resamples=np.inf).pvalue
    else:
        expected = 2 * stats.norm.sf(abs(moves.sum()) / np.linalg.norm(moves))
    assert statistics.paired_p_value(moves) == pytest.approx(expected, abs=0.005)


@given(st.integers(0, 1000), st.integers(1, 60), st.sampled_from([(1, 1), (10, 10), (1, 3), (8, 10), (11, 19)]))
def test_a_pair_gets_the_same_answer_alone_as_among_many(seed, cases, repeats):
    random = np.random.default_rng(seed)
    tries = random.integers(*repeats, (5, cases), endpoint=True)
    grid, pairs = random.binomial(tries, random.random((5, 1))) / tries, list(combinations(range(5), 2))
    alone = [statistics.change_p_value(grid[a], grid[b], tries[a], tries[b]) for a, b in pairs]
    assert statistics.change_p_values(grid, tries, pairs) == pytest.approx(alone, abs=2e-10)
