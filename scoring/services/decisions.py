"""Whether a candidate may ship, for continuous integration."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from scoring.analysis.comparison import Comparison
from scoring.core.scores import TOLERANCE, lowest_pass
from scoring.core.spec import ScorerSpec
from scoring.core.summary import Summary
from scoring.core.text import counted
from scoring.wording import sentences
from scoring.wording.figures import coverage, percents, points

CheckResult = Literal["passed", "failed", "undecided"]
# A limit under this name holds for every scorer that has none of its own.
EVERY_SCORER = ""


class Check(Struct):
    name: str
    result: CheckResult
    message: str


def overall(checks: list[Check]) -> CheckResult:
    """Combine checks: one failure fails the gate, and one that is undecided holds it."""
    results = {check.result for check in checks}
    return "failed" if "failed" in results else "undecided" if "undecided" in results else "passed"


def comparison_checks(
    comparison: Comparison, candidate: str, summary: Summary, largest_drop: Mapping[str, float]
) -> Iterator[Check]:
    """Check a comparison. The candidate's `summary` has scorer errors that count even where the baseline lacks them."""
    if not comparison.scorers:
        yield Check("shared cases", "undecided", "No case was scored in the same way in both runs.")
    for compared in comparison.scorers:
        name = compared.scorer.name
        if compared.collapsed and compared.verdict != "worse":
            yield Check(name, "undecided", sentences.collapse(compared, candidate))
        else:
            told = sentences.finding(compared, candidate)
            yield Check(name, "failed" if compared.verdict == "worse" else "passed", told)
        allowed = largest_drop.get(name, largest_drop.get(EVERY_SCORER))
        if allowed is not None:
            change = f"The pass rate changed by {points(compared.difference, signed=True)}"
            result: CheckResult = "failed" if -compared.difference > allowed + TOLERANCE else "passed"
            yield Check(f"{name}: largest drop", result, f"{change}; it may drop by {points(allowed)}.")
    for compared in comparison.scorers + comparison.unpaired:
        if compared.lost_coverage:
            yield Check(f"{compared.scorer.name}: coverage", "undecided", sentences.lost_coverage(compared, candidate))
    in_baseline = {c.scorer.name: c.baseline_errors for c in comparison.scorers + comparison.unpaired}
    for name, found in summary.items():
        if errors := found.errors + in_baseline.get(name, 0):
            problem = (
                f"A scorer's error or an outage left {counted(errors, 'result')} of the two runs unscored. Resume them."
            )
            yield Check(f"{name}: scorer errors", "undecided", problem)
    for old, new in comparison.mismatched:
        yield Check(old.name, "undecided", f"The runs' settings differ ({sentences.option_changes(old, new)}).")
    for name in sorted(set(largest_drop) - {EVERY_SCORER, *(c.scorer.name for c in comparison.scorers)}):
        yield Check(f"{name}: largest drop", "undecided", "The two runs have no cases in common for this scorer.")


def pass_rate_checks(scorers: list[ScorerSpec], summary: Summary, minimum: Mapping[str, float]) -> Iterator[Check]:
    """Check each scorer's pass rate against its minimum."""
    for scorer in scorers:
        needed, found = minimum.get(scorer.name, minimum.get(EVERY_SCORER)), summary[scorer.name]
        if needed is None:
            continue
        name = f"{scorer.name}: minimum pass rate"
        if found.pass_rate is None:
            if found.errors or scorer.name in minimum:
                yield Check(name, "undecided", f"There is no pass rate: {coverage(found)}.")
            continue
        reached: CheckResult = "undecided" if found.errors else "passed"
        rate, least = percents(found.pass_rate, needed)
        message = f"{rate} passed ({coverage(found)}); the minimum is {least}."
        yield Check(name, reached if found.pass_rate >= lowest_pass(needed) else "failed", message)
