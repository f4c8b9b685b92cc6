"""The cases that changed between two runs: which really broke, which are flaky, and which to try again."""

from enum import IntEnum

import numpy as np
from msgspec import Struct, structs

from scoring.analysis import crashes
from scoring.analysis.comparison import Comparison, ScorerComparison
from scoring.analysis.evidence import Tally, evidence_of_fall, evidence_of_move, stratified_p_value, surely_fell
from scoring.core.scores import TOLERANCE
from scoring.core.spec import ScorerSpec
from scoring.core.tables import ERROR, Array, RunScores

# A fall of more than this holds a version back even if it is unproven.
LARGE_FALL = 0.1
# The chance of a false alarm that each test may take, over all its cases and checks. None uses all of it.
_FRESH_CASE_RISK, _STORED_CASE_RISK, _OVERALL_RISK = 0.02, 0.015, 0.01
# Below this evidence, a case is left as flaky.
_HOPELESS = 0.15
# From this evidence of a fall overall, flaky cases are tried on, and the version is held back if it stays there.
_SUSPICIOUS = 5
# Luck takes this many cases from passing to failing, with none spared, less than one time in a thousand.
ENOUGH_FOR_A_COLLAPSE = 5
_MOST_STORED_TRIES = 100
# What a try can be, in a table of cases by rounds.
_MISSING, _ERROR, _SKIPPED, _FAILED, _PASSED = range(5)


class Proof(IntEnum):
    """How far the move of a changed case is proven."""

    # More tries could tell.
    OPEN = 0
    # The move is real.
    CONFIRMED = 1
    FLAKY = 2
    # It has had all the tries that it may have.
    UNPROVEN = 3
    # It passed at first, and since then on neither version: its tries may be changing something that they share.
    SPOILT = 4


class FreshTries(Struct):
    """Tries made only because their cases changed. They are kept apart, so that they skew no pass rate."""

    # `None` if the old version could not be run again.
    before: RunScores | None
    after: RunScores
    # For one case, on one version.
    most: int
    finished: bool = True

    @property
    def rounds_made(self) -> int:
        return max(int(results.repeats.max(initial=-1)) + 1 for results in self.after.results.values())

    def without_errors(self) -> FreshTries:
        """Return them as they stand when settling goes on, which makes those in error again."""

        def kept(scores: RunScores) -> RunScores:
            return structs.replace(scores, results={n: r.where(r.states != ERROR) for n, r in scores.results.items()})

        return structs.replace(self, before=self.before and kept(self.before), after=kept(self.after))


class ChangedCases(Struct):
    """Those of one check. Each array has an entry for each of them."""

    compared: ScorerComparison
    # Into the paired cases.
    indexes: np.ndarray
    fell: np.ndarray
    findings: np.ndarray
    # All their tries, stored and fresh.
    before: Tally
    after: Tally
    # The number of the fresh try to make next, or -1 for none.
    next_round: np.ndarray
    # Whether fresh tries have been asked for.
    tried_again: bool = False
    # Whether the check is worse on these cases taken together, and whether it still looks so after fresh tries.
    worse: bool = False
    suspicious: bool = False

    @property
    def positions(self) -> Array:
        """In the candidate."""
        positions: Array = self.compared.candidate_positions[self.indexes]
        return positions

    def found(self, *findings: Proof, fell: bool = True) -> Array:
        """Find the positions of the cases that fell, or rose, and have one of these findings."""
        positions: Array = self.positions[np.isin(self.findings, findings) & (self.fell == fell)]
        return positions


def changed_cases(
    comparison: Comparison, before: RunScores, after: RunScores, fresh: FreshTries | None = None
) -> list[ChangedCases]:
    """Weigh each check's changed cases. Not crashing comes last, as a check of its own, if the candidate crashed."""
    checks = [(compared, fresh and _fitting(fresh, compared.scorer)) for compared in comparison.scorers]
    if crashed := crashes.compared(before, after):
        as_check = fresh and FreshTries(
            fresh.before and crashes.as_check(fresh.before), crashes.as_check(fresh.after), fresh.most, fresh.finished
        )
        checks.append((crashed, as_check))
    found = [_on_stored_tries(compared, len(checks)) for compared, _ in checks]
    falls, rises = (sum(int((changed.fell == fell).sum()) for changed in found) for fell in (True, False))
    for changed, (compared, tries) in zip(found, checks, strict=True):
        if tries and len(changed.indexes):
            # Stored tries took part in picking the cases, so with them every case was a chance for luck.
            chances = np.where(changed.fell, falls, rises) if tries.before else compared.paired * len(checks)
            _add_fresh_tries(changed, tries, chances / _FRESH_CASE_RISK, len(checks) / _OVERALL_RISK)
    return found


def next_tries(checks: list[ChangedCases]) -> list[tuple[int, int, int]]:
    """List the fresh tries to make now: the case's position in the baseline and in the candidate, and the round."""
    rounds: dict[tuple[int, int], int] = {}
    for changed in checks:
        due = changed.next_round >= 0
        old = changed.compared.baseline_positions[changed.indexes[due]]
        for *case, number in np.column_stack((old, changed.positions[due], changed.next_round[due])).tolist():
            rounds[case[0], case[1]] = min(number, rounds.get((case[0], case[1]), number))
    return [(*case, number) for case, number in rounds.items()]


def stored_tries_needed(checks: list[ChangedCases], most: int) -> int:
    """Work out how many stored tries would let `most` fresh ones of the new version alone confirm one case's break."""
    stored = np.arange(1, _MOST_STORED_TRIES + 1)
    old, new = Tally(stored, stored * 0), Tally(stored * 0, np.ones_like(stored))
    reached = evidence_of_move(old, new, stored > 0, most, in_pairs=False)
    needed = max(changed.compared.paired for changed in checks) * len(checks) / _FRESH_CASE_RISK
    return min(int((reached < needed).sum()) + 1, _MOST_STORED_TRIES)


def _fitting(fresh: FreshTries, scorer: ScorerSpec) -> FreshTries | None:
    """A check may have been added or changed since the fresh tries were made."""
    theirs = (side.scorer(scorer.name) for side in (fresh.before, fresh.after) if side)
    return fresh if all(own and own.measures_like(scorer) for own in theirs) else None


def _on_stored_tries(compared: ScorerComparison, checks: int) -> ChangedCases:
    indexes = np.flatnonzero(compared.before != compared.after)
    before, after = compared.tallies
    fell, confirmed, worse = compared.differences[indexes] < 0, np.zeros(len(indexes), bool), False
    # With one try on each side, these tests could find nothing that the verdict has not.
    if len(indexes) and (before.tried + after.tried > 2).any():
        mixed = np.flatnonzero((before.passed + after.passed > 0) & (before.failed + after.failed > 0))
        sides, risk = (before[mixed], after[mixed]), _STORED_CASE_RISK / checks
        confirmed = np.isin(indexes, mixed[surely_fell(*sides, risk) | surely_fell(*sides[::-1], risk)])
        if compared.difference < 0 and compared.verdict == "unclear":
            worse = stratified_p_value(*sides) <= _OVERALL_RISK / checks
    collapsed = compared.paired >= ENOUGH_FOR_A_COLLAPSE and bool((compared.differences == -1).all())
    findings = np.where(confirmed, Proof.CONFIRMED, Proof.OPEN)
    return ChangedCases(
        compared, indexes, fell, findings, before[indexes], after[indexes], -1 * confirmed, worse=worse or collapsed
    )


def _add_fresh_tries(changed: ChangedCases, fresh: FreshTries, enough: Array | float, enough_overall: float) -> None:
    compared, stored, in_pairs = changed.compared, changed.before, fresh.before is not None
    old = new = _rounds(fresh.after, compared.scorer, changed.positions, fresh.most)
    if fresh.before:
        old = _rounds(fresh.before, compared.scorer, compared.baseline_positions[changed.indexes], fresh.most)
    # A round counts only if both versions got a result in it.
    least = np.minimum(old, new)
    counted, missing = least >= _FAILED, least == _MISSING
    left, errors = missing.sum(axis=1), (least == _ERROR).sum(axis=1)
    before, after = _tally(old, counted & in_pairs), _tally(new, counted)
    changed.before, changed.after = changed.before + before, changed.after + after
    tested = (before, after) if in_pairs else (changed.before, changed.after)
    now, at_best = (evidence_of_move(*tested, changed.fell, more, in_pairs=in_pairs) for more in (0, left + errors))
    old_wavered = np.where(changed.fell, before.failed, before.passed) > 0
    new_wavered = np.where(changed.fell, after.passed, after.failed) > 0
    confirmed = (changed.findings == Proof.CONFIRMED) | (now >= enough)
    never_passed = changed.fell & (before.failed > 0) & (before.passed + after.passed == 0)
    # A case that only the new version wavers on gets all its tries, as it may be what has made the version worse.
    out_of_reach = new_wavered & (at_best < enough) & (old_wavered | (left == 0) | (not in_pairs))
    flaky = ~never_passed & (((old_wavered | new_wavered) & (now < _HOPELESS)) | out_of_reach)
    if in_pairs:
        overall = evidence_of_fall((new - old)[counted])
        changed.worse |= overall >= enough_overall
        changed.suspicious = overall >= _SUSPICIOUS and not (confirmed & changed.fell).any()
    else:
        was_steady = (stored.passed == 0) | (stored.failed == 0)
        falls = stored.passed / stored.tried - changed.after.passed / changed.after.tried
        changed.suspicious = falls[was_steady].sum() / compared.paired > LARGE_FALL + TOLERANCE
    # While the cases look worse together, those that make them look so are not excused.
    excused = flaky & ~(changed.suspicious & changed.fell & ((before.passed > after.passed) | (not in_pairs)))
    tried_on = in_pairs and changed.suspicious and not changed.worse
    due = ~confirmed & (left > 0) & (~flaky | tried_on)
    changed.findings = np.select(
        [confirmed, excused, due, never_passed],
        [Proof.CONFIRMED, Proof.FLAKY, Proof.OPEN, Proof.SPOILT],
        Proof.UNPROVEN,
    )
    changed.next_round = np.where(due, missing.argmax(axis=1), -1)
    changed.tried_again = not fresh.finished or not missing.all()


def _rounds(scores: RunScores, scorer: ScorerSpec, positions: Array, most: int) -> Array:
    results = scores.results[scorer.name]
    rows = np.full(len(scores.cases), -1)
    rows[positions] = np.arange(len(positions))
    kinds = np.select(
        [results.passed(scorer.threshold), results.decided(), results.states == ERROR],
        [_PASSED, _FAILED, _ERROR],
        _SKIPPED,
    )
    wanted = (rows[results.positions] >= 0) & (results.repeats < most)
    table = np.full((len(positions), most), _MISSING, np.int8)
    table[rows[results.positions[wanted]], results.repeats[wanted]] = kinds[wanted]
    return table


def _tally(rounds: Array, counted: Array) -> Tally:
    return Tally(*(((rounds == kind) & counted).sum(axis=1) for kind in (_PASSED, _FAILED)))
