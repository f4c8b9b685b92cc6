import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import simulation
from scoring.analysis import statistics
from scoring.wording.figures import percent, percents, points
from scoring.wording.text_diff import word_diff

counts = st.integers(0, 400)


@given(counts, counts)
def test_wilson_equals_scipy(passed, failed):
    total = passed + failed + 1
    expected = stats.binomtest(passed, total).proportion_ci(method="wilson")
    assert statistics.wilson(passed / total, total) == pytest.approx(tuple(expected), abs=1e-12)


def test_twenty_of_twenty_is_84_to_100_percent():
    assert statistics.wilson(1, 20) == (pytest.approx(0.8389, abs=1e-4), 1)


@given(counts, counts, counts)
def test_single_runs_get_mcnemars_exact_test(fixed, broken, same):
    differences = np.repeat([1.0, -1.0, 0.0], [fixed, broken, same + 1])
    expected = stats.binomtest(fixed, fixed + broken).pvalue if fixed + broken else 1
    assert statistics.paired_p_value(differences) == pytest.approx(expected, rel=1e-9)


@given(st.lists(st.integers(-3, 3), min_size=2, max_size=11))
def test_repeats_get_a_sign_flip_test_that_agrees_with_scipys_exact_one(thirds):
    exact = stats.permutation_test((thirds,), np.sum, permutation_type="samples", n_resamples=np.inf).pvalue
    found = statistics.paired_p_value(np.array(thirds) / 3)
    assert found == pytest.approx(exact, abs=1e-11)
    assert found == statistics.paired_p_value(np.array(thirds[::-1]) / 3)


def test_holm():
    assert statistics.holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 6)), min_size=1, max_size=20))
def test_pass_k_is_the_mean_of_the_binomial_ratio(cases):
    cases = [(min(passes, repeats), repeats) for passes, repeats in cases]
    expected = [
        np.mean([math.comb(passes, k) / math.comb(repeats, k) for passes, repeats in cases if repeats >= k])
        for k in range(1, max(repeats for _, repeats in cases) + 1)
    ]
    assert statistics.pass_k(*np.array(cases).T) == pytest.approx(expected)


@given(st.lists(st.sampled_from([-1, -0.5, 0, 0.25, 1]), min_size=1, max_size=300))
def test_the_interval_has_width_and_holds_the_difference(differences):
    low, high = statistics.paired_interval(np.array(differences, float))
    assert -1 <= low <= np.mean(differences) <= high <= 1
    assert high > low


@pytest.mark.parametrize(("cases", "repeats"), [(10, 1), (60, 1), (200, 1), (30, 3)])
def test_intervals_cover_and_one_agent_is_seldom_called_different(cases, repeats):
    assert simulation.false_verdict_rate(cases, repeats, scorers=1, trials=400) <= 0.06
    assert simulation.difference_coverage(cases, repeats, shift=0.15, trials=1000) >= 0.93


def test_the_detectable_change_is_found_about_four_times_in_five():
    assert 0.7 <= simulation.power_at_detectable(60, noise=0.1, trials=1000) <= 0.9


@given(st.text(), st.text())
def test_a_word_diff_joins_back_to_both_texts(before, after):
    assert ["".join(text for text, _ in side) for side in word_diff(before, after)] == [before, after]


@pytest.mark.parametrize(
    ("before", "after", "removed", "added"),
    [("two nights in Rome", "three nights in Rome", "two", "three"), ("猫が好きです", "犬が好きです", "猫", "犬")],
)
def test_a_word_diff_marks_words_or_characters(before, after, removed, added):
    assert [[text for text, marked in side if marked] for side in word_diff(before, after)] == [[removed], [added]]


def test_figures_never_round_a_difference_away():
    assert [percent(rate) for rate in (0, 0.001, 0.5174, 0.9996, 1)] == ["0%", "0.1%", "52%", "99.96%", "100%"]
    assert percents(0.801, 0.803) == ("80.1%", "80.3%")
    assert [points(change, signed=True) for change in (-0.0594, 0.01, 0, 0.15)] == [
        "−5.9 points",
        "+1 point",
        "0 points",
        "+15 points",
    ]


@pytest.mark.parametrize(("cases", "repeats"), [(20, (1, 10)), (50, (1, 5)), (10, (10, 2))])
@pytest.mark.parametrize("chance", [0.5, 0.9, 0.97])
def test_one_agent_with_unequal_repeats_rarely_gets_a_verdict(cases, repeats, chance):
    random, tries = np.random.default_rng(0), [np.full(cases, count) for count in repeats]
    p_values = [statistics.change_p_value(*(random.binomial(n, chance) / n for n in tries), *tries) for _ in range(600)]
    assert np.mean(np.array(p_values) <= statistics.SIGNIFICANCE) <= 0.05
