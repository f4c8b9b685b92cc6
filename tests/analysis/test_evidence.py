"""The tests of "worse on these very cases", against SciPy and against every way that luck could fall."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scoring.analysis.evidence import Tally, evidence_of_fall, evidence_of_move, stratified_p_value, surely_fell

counts = st.tuples(st.integers(0, 6), st.integers(0, 6)).filter(sum)


def tally(*cases):
    return Tally(*np.array(cases).T)


@given(counts, counts, st.sampled_from([0.001, 0.015, 0.1]))
def test_one_case_is_fishers_exact_test(old, new, significance):
    p_value = stats.fisher_exact([old, new], alternative="greater").pvalue
    assert stratified_p_value(tally(old), tally(new)) == pytest.approx(p_value)
    if p_value != pytest.approx(significance):
        assert surely_fell(tally(old), tally(new), significance).tolist() == [p_value < significance]


@given(st.lists(st.tuples(counts, counts), min_size=2, max_size=4))
def test_the_stratified_test_adds_up_every_way_to_deal_the_tries(cases):
    spreads = [stats.hypergeom(sum(old) + sum(new), old[0] + new[0], sum(old)) for old, new in cases]
    chances = [[(held, spread.pmf(held)) for held in range(13) if spread.pmf(held)] for spread in spreads]
    seen = sum(old[0] for old, _ in cases)
    exact = sum(np.prod([p for _, p in deal]) for deal in product(*chances) if sum(held for held, _ in deal) >= seen)
    assert stratified_p_value(*(tally(*side) for side in zip(*cases, strict=True))) == pytest.approx(exact, abs=1e-9)


def test_cases_that_never_changed_give_luck_no_further_chances():
    steady, flaky = [(5, 0)] * 500, [(5, 0), (0, 5)] * 4
    assert surely_fell(tally((5, 0), *steady), tally((0, 5), *steady), 0.015).tolist() == [True] + [False] * 500
    assert not surely_fell(tally((5, 0), *flaky), tally((0, 5), *flaky[::-1]), 0.015).any()


@pytest.mark.parametrize("chance", [0.05, 0.3, 0.5, 0.9])
@pytest.mark.parametrize(("old", "new", "in_pairs"), [(1, 1, True), (6, 6, True), (1, 13, False), (5, 9, False)])
def test_a_bet_on_a_move_is_fair_or_worse_when_nothing_changed(chance, old, new, in_pairs):
    passes = np.array(list(product(range(old + 1), range(new + 1))))
    before, after = (Tally(passes[:, side], tries - passes[:, side]) for side, tries in enumerate((old, new)))
    odds = stats.binom.pmf(before.passed, old, chance) * stats.binom.pmf(after.passed, new, chance)
    for fell in (True, False):
        assert 0 < odds @ evidence_of_move(before, after, np.full(len(odds), fell), 0, in_pairs=in_pairs) <= 1 + 1e-9


def test_a_bet_on_a_fall_is_fair_and_survives_any_number_of_cases():
    capitals = [evidence_of_fall(np.array(signs) * [1, 0.5, 0.2, 1]) for signs in product((-1, 1), repeat=4)]
    assert np.mean(capitals) == pytest.approx(1)
    assert evidence_of_fall(np.zeros(0)) == 1
    assert 1e100 < evidence_of_fall(np.full(10**6, -1.0)) < np.inf
