"""Do the intervals cover, and are verdicts on one and the same agent rare? Seeded, so the figures repeat exactly."""

import numpy as np

from scoring.analysis import statistics

SIZES = (10, 20, 30, 60, 100, 200)
# How hard the cases are, as Beta distributions of the chance to pass: mixed, mostly easy, and coin flips.
DIFFICULTIES = ((0.5, 0.5), (2.0, 0.25), (50.0, 50.0))


def _differences(random, cases, repeats, shift, difficulty):
    """The candidate always fails a share `shift` of the cases, and is the baseline on the rest."""
    chance = random.beta(*difficulty, cases)
    kept = random.random(cases) >= shift
    return (random.binomial(repeats, chance * kept) - random.binomial(repeats, chance)) / repeats


def false_verdict_rate(cases, repeats, scorers, trials, difficulty=DIFFICULTIES[0]):
    random = np.random.default_rng([cases, repeats, scorers])
    wrong = 0
    for _ in range(trials):
        p_values = [
            statistics.paired_p_value(_differences(random, cases, repeats, 0, difficulty)) for _ in range(scorers)
        ]
        wrong += min(statistics.holm(p_values)) <= statistics.SIGNIFICANCE
    return wrong / trials


def difference_coverage(cases, repeats, shift, trials, difficulty=DIFFICULTIES[0]):
    random = np.random.default_rng([cases, repeats])
    truth = -shift * difficulty[0] / sum(difficulty)
    intervals = (
        statistics.paired_interval(_differences(random, cases, repeats, shift, difficulty)) for _ in range(trials)
    )
    return sum(low <= truth <= high for low, high in intervals) / trials


def rate_coverage(cases, repeats, trials, difficulty):
    random = np.random.default_rng([cases, repeats])
    truth = difficulty[0] / sum(difficulty)
    rates = random.binomial(repeats, random.beta(*difficulty, (trials, cases))).mean(axis=1) / repeats
    return sum(low <= truth <= high for low, high in (statistics.wilson(rate, cases) for rate in rates)) / trials


def power_at_detectable(cases, noise, trials):
    """How often a change of the size that `unclear` names is in fact found."""
    random = np.random.default_rng(cases)
    flips = round(cases * noise / 2)
    change = statistics.detectable_change(np.repeat([1.0, -1.0, 0.0], [flips, flips, cases - 2 * flips]), tests=1)
    shares = np.array([flips / cases, min(flips / cases + change, 1 - flips / cases)])
    draws = random.multinomial(cases, [*shares, max(0, 1 - shares.sum())], trials)
    return sum(statistics.mcnemar(fixed, broken) <= statistics.SIGNIFICANCE for fixed, broken, _ in draws) / trials


def measure():
    """For each size, the worst figure over the difficulties, single runs and three repeats."""
    settings = [(repeats, difficulty) for repeats in (1, 3) for difficulty in DIFFICULTIES]
    return {
        f"{cases} cases": {
            "false verdicts, one scorer": max(false_verdict_rate(cases, r, 1, 4000, d) for r, d in settings),
            "false verdicts, three scorers": max(false_verdict_rate(cases, r, 3, 1000, d) for r, d in settings),
            "pass rate covered": min(rate_coverage(cases, r, 20_000, d) for r, d in settings),
            "difference covered": min(
                difference_coverage(cases, r, shift, 4000, d) for r, d in settings for shift in (0, 0.1, 0.3)
            ),
            "detectable change found": float(power_at_detectable(cases, 0.1, 4000)),
        }
        for cases in SIZES
    }
