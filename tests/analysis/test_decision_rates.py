"""How often the decision is right: a quick, seeded part of the simulation whose figures the documents give."""

from itertools import combinations

import numpy as np
import pytest

from benchmarks import decisions
from scoring.analysis import stopping
from scoring.core.tables import CaseIndex


@pytest.mark.parametrize("cases", decisions.SIZES)
def test_luck_is_ignored_and_a_break_in_one_case_is_caught(cases):
    assert decisions.same_agent(cases, "steady", 20) == (0, 1, 1)
    stops, ships, tries = decisions.same_agent(cases, "a fifth coin flips", 200)
    assert stops <= 0.05 and ships >= 0.9 and 1 < tries <= 2
    assert decisions.same_agent(cases, "all coin flips", 500)[0] <= 0.05
    assert decisions.one_break(cases, "a fifth flaky", 100) >= 0.95


def test_stored_tries_of_the_old_version_can_do_the_same():
    assert decisions.same_agent(20, "a fifth flaky", 200, stored_tries=5)[0] <= 0.05
    assert decisions.one_break(20, "a fifth flaky", 100, stored_tries=5) >= 0.95
    assert decisions.one_break(20, "a fifth flaky", 20, stored_tries=1) == 0


def test_waves_hold_every_case_once_with_the_must_pass_ones_first():
    keys = np.arange(500, dtype=np.uint64)
    cases = CaseIndex(keys, keys, keys, (keys % 10 == 3).astype(int), [{}, {"Must pass": "x"}])
    first, *later = stopping.waves(cases, 7)
    assert sorted(first[:50]) == list(range(3, 500, 10)) and len(first) == 50 + 32
    assert sorted(order := np.concatenate([first, *later]).tolist()) == list(range(500))
    assert order == np.concatenate(list(stopping.waves(cases, 7))).tolist()
    assert order != np.concatenate(list(stopping.waves(cases, 8))).tolist()


def test_wide_gaps_between_real_agents_are_found_on_a_quarter_of_the_cases(corpus):
    passes = decisions.workbench_passes(corpus)
    wide = [pair for pair in combinations(passes.values(), 2) if abs(pair[0].mean() - pair[1].mean()) >= 0.13]
    assert len(wide) == 4
    for old, new in wide:
        verdicts, used = zip(*decisions.early_verdicts(old, new, 60), strict=True)
        assert set(verdicts) == {"worse" if new.mean() < old.mean() else "better"}
        assert np.mean(used) <= 0.25
    by_luck = [verdict for verdict, _ in decisions.early_verdicts(*wide[0], 200, swapped_at_random=True)]
    assert by_luck.count("unclear") >= 186
