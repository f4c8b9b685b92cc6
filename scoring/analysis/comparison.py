"""Two runs, case by case: is the candidate better than the baseline?"""

from typing import Literal

import numpy as np
from msgspec import Struct

from scoring.analysis import statistics
from scoring.analysis.evidence import Tally
from scoring.analysis.statistics import Interval
from scoring.core.scores import TOLERANCE
from scoring.core.spec import ScorerSpec
from scoring.core.tables import ERROR, SKIPPED, Array, CaseIndex, RunScores, ratio

Verdict = Literal["better", "worse", "unclear"]
# What "more cases" aims at when the two runs hardly differ.
_CHANGE_WORTH_KNOWING = 0.05


class CasePairs(Struct):
    """The positions, in each run, of the cases that both have with equal inputs and expectations."""

    baseline: np.ndarray
    candidate: np.ndarray
    same_extras: np.ndarray
    only_baseline: int
    only_candidate: int
    changed: int


class ScorerComparison(Struct):
    # The baseline's, whose threshold holds for both.
    scorer: ScorerSpec
    # For each paired case: its position in each run, and the share of its repeats that passed there.
    baseline_positions: np.ndarray
    candidate_positions: np.ndarray
    before: np.ndarray
    after: np.ndarray
    tries_before: np.ndarray
    tries_after: np.ndarray
    # Shared cases that this scorer could not pair, by reason.
    left_out: dict[str, int]
    # On shared cases.
    baseline_errors: int
    # Shared cases in which the candidate left less to check, if it did so on the whole.
    lost_coverage: int
    verdict: Verdict = "unclear"
    p_value: float = 1.0
    adjusted_p_value: float = 1.0
    interval: Interval = (-1.0, 1.0)
    detectable: float = 1.0
    # How many more cases would reveal a change of `target`.
    target: float = _CHANGE_WORTH_KNOWING
    more_cases: int = 0

    @property
    def paired(self) -> int:
        return len(self.before)

    @property
    def differences(self) -> Array:
        differences: Array = self.after - self.before
        return differences

    @property
    def difference(self) -> float:
        return float(self.differences.mean()) if self.paired else 0.0

    @property
    def tallies(self) -> tuple[Tally, Tally]:
        """The baseline's and the candidate's tries at each paired case."""
        sides = (self.before, self.tries_before), (self.after, self.tries_after)
        old, new = (np.rint(shares * n).astype(int) for shares, n in sides)
        return Tally(old, self.tries_before - old), Tally(new, self.tries_after - new)

    def changed(self, *, improved: bool) -> Array:
        """Find the indexes of the paired cases that were fixed, or broken; the largest changes first."""
        gains = self.differences if improved else -self.differences
        moved = np.flatnonzero(gains > 0)
        return moved[np.argsort(-gains[moved], kind="stable")]

    @property
    def fixed(self) -> int:
        return int((self.after > self.before).sum())

    @property
    def broken(self) -> int:
        return int((self.after < self.before).sum())

    @property
    def collapsed(self) -> bool:
        """Whether nothing passes any more. No test is needed to distrust that, however few the cases."""
        return self.broken > 0 and not self.after.any()


class Comparison(Struct):
    pairs: CasePairs
    # Those with at least one paired case.
    scorers: list[ScorerComparison]
    unpaired: list[ScorerComparison]
    # Scorers of one name whose options differ, as (baseline's, candidate's).
    mismatched: list[tuple[ScorerSpec, ScorerSpec]]
    only_baseline: list[ScorerSpec]
    only_candidate: list[ScorerSpec]

    @property
    def verdict(self) -> Verdict:
        """One worse scorer makes the whole worse, whatever else improved."""
        verdicts = {scorer.verdict for scorer in self.scorers}
        return "worse" if "worse" in verdicts else "better" if "better" in verdicts else "unclear"

    @property
    def by_weight(self) -> list[ScorerComparison]:
        """The scorers in the order in which to tell them: worse, better, then the rest, each by size."""
        order = ("worse", "better", "unclear")
        return sorted(self.scorers, key=lambda scorer: (order.index(scorer.verdict), -abs(scorer.difference)))


def pair_cases(baseline: CaseIndex, candidate: CaseIndex) -> CasePairs:
    """Match the cases of two runs by id, keeping those with equal inputs and expectations."""
    if np.array_equal(baseline.keys, candidate.keys):
        left = right = np.arange(len(baseline))
    else:
        _, left, right = np.intersect1d(baseline.keys, candidate.keys, assume_unique=True, return_indices=True)
        order = np.argsort(right)
        left, right = left[order], right[order]
    shared = len(left)
    equal = baseline.expectations[left] == candidate.expectations[right]
    left, right = left[equal], right[equal]
    same_extras = baseline.extras[left] == candidate.extras[right]
    return CasePairs(left, right, same_extras, len(baseline) - shared, len(candidate) - shared, shared - len(left))


def compare(baseline: RunScores, candidate: RunScores) -> Comparison:
    """Test each scorer that two runs have in common for a change."""
    pairs = pair_cases(baseline.cases, candidate.cases)
    named_alike = [(old, new) for old in baseline.scorers if (new := candidate.scorer(old.name))]
    compared = [_pair_scores(old, baseline, candidate, pairs) for old, new in named_alike if old.measures_like(new)]
    tested = [scorer for scorer in compared if scorer.paired]
    for scorer in tested:
        _measure(scorer, len(tested))
    for scorer, adjusted in zip(tested, statistics.holm([scorer.p_value for scorer in tested]), strict=True):
        scorer.adjusted_p_value = adjusted
        if adjusted <= statistics.SIGNIFICANCE:
            scorer.verdict = "better" if scorer.difference > 0 else "worse"
    return Comparison(
        pairs,
        tested,
        unpaired=[scorer for scorer in compared if not scorer.paired],
        mismatched=[(old, new) for old, new in named_alike if not old.measures_like(new)],
        only_baseline=[scorer for scorer in baseline.scorers if not candidate.scorer(scorer.name)],
        only_candidate=[scorer for scorer in candidate.scorers if not baseline.scorer(scorer.name)],
    )


def _pair_scores(scorer: ScorerSpec, baseline: RunScores, candidate: RunScores, pairs: CasePairs) -> ScorerComparison:
    def counts(state: int) -> list[Array]:
        sides = ((baseline, pairs.baseline), (candidate, pairs.candidate))
        return [
            (results := run.results[scorer.name]).per_case(results.states == state, len(run.cases))[positions]
            for run, positions in sides
        ]

    before, after = baseline.pass_shares(scorer)[pairs.baseline], candidate.pass_shares(scorer)[pairs.candidate]
    undecided, errors = np.isnan(before) | np.isnan(after), counts(ERROR)
    reasons = {
        "extras": ~pairs.same_extras & scorer.reads_extras,
        "error": undecided & np.any(errors, axis=0),
        "skipped": undecided & np.any(counts(SKIPPED), axis=0),
        "unscored": undecided,
    }
    usable, left_out = np.ones(len(before), bool), {}
    for reason, applies in reasons.items():
        if dropped := int((applies & usable).sum()):
            left_out[reason] = dropped
        usable &= ~applies
    positions = pairs.baseline[usable], pairs.candidate[usable]
    tries = baseline.tries(scorer)[pairs.baseline], candidate.tries(scorer)[pairs.candidate]
    unchecked_before, unchecked_after = (ratio(n, n + tried) for n, tried in zip(counts(SKIPPED), tries, strict=True))
    growth = np.nan_to_num(unchecked_after - unchecked_before)[pairs.same_extras | (not scorer.reads_extras)]
    return ScorerComparison(
        scorer,
        *positions,
        before[usable],
        after[usable],
        tries[0][usable],
        tries[1][usable],
        left_out,
        baseline_errors=int(errors[0].sum()),
        lost_coverage=int((growth > 0).sum()) if growth.sum() > TOLERANCE else 0,
    )


def _measure(scorer: ScorerComparison, tests: int) -> None:
    differences, seen = scorer.differences, abs(scorer.difference)
    scorer.p_value = statistics.change_p_value(scorer.before, scorer.after, scorer.tries_before, scorer.tries_after)
    scorer.interval = statistics.paired_interval(differences)
    scorer.detectable = statistics.detectable_change(differences, tests)
    worth_confirming = min(_CHANGE_WORTH_KNOWING, scorer.detectable / 2) <= seen < scorer.detectable
    scorer.target = seen if worth_confirming else min(_CHANGE_WORTH_KNOWING, scorer.detectable / 2)
    scorer.more_cases = max(1, statistics.cases_to_detect(scorer.target, differences, tests) - scorer.paired)
