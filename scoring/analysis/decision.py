"""Ship, hold or don't ship: the grounds for it, as numbers. docs/deciding.md has the rules in words."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct, field

from scoring.analysis import crashes
from scoring.analysis.comparison import Comparison, ScorerComparison
from scoring.analysis.crashes import NO_CRASH
from scoring.analysis.settling import ENOUGH_FOR_A_COLLAPSE, LARGE_FALL, ChangedCases, Proof
from scoring.core.rules import EVERY_SCORER, Rules, limit_for
from scoring.core.scores import TOLERANCE, lowest_pass
from scoring.core.spec import ScorerSpec
from scoring.core.spending import AgentUsage
from scoring.core.summary import Summary
from scoring.core.tables import SKIPPED, Array, RunScores

Choice = Literal["ship", "hold", "stop"]
# In the order in which they are told.
Kind = Literal[
    "worse",
    "broke",
    "all crashed",
    "must pass",
    "min_pass_rate",
    "max_drop",
    "max_cost",
    "max_cost_rise",
    "max_seconds",
    "max_time_rise",
    "unfinished",
    "no shared cases",
    "errors",
    "fell",
    "unsettled",
    "other crashes",
    "lost coverage",
    "missing cases",
    "unchecked",
    "other settings",
    "no yardstick",
    "no worse",
]


class Ground(Struct):
    """One thing that was looked at, and what it calls for."""

    kind: Kind
    choice: Choice
    scorer: ScorerSpec | None = None
    compared: ScorerComparison | None = None
    # In the candidate.
    positions: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    # What was measured, if it could be, and the most or the least that is allowed.
    value: float | None = None
    limit: float | None = None
    # Where the other fields cannot tell it: a name, or a sentence.
    about: str = ""


def choose(grounds: list[Ground]) -> Choice:
    """Combine grounds: one to stop outweighs all, and one to hold outweighs any to ship."""
    choices = {ground.choice for ground in grounds}
    return "stop" if "stop" in choices else "hold" if "hold" in choices else "ship"


def against_baseline(comparison: Comparison, checks: list[ChangedCases], rules: Rules) -> Iterator[Ground]:
    """Find the grounds that take two runs: falls in quality, new crashes, and what is no longer covered."""
    pairs = comparison.pairs
    # Errors, and runs that have not finished, are grounds of their own.
    if not comparison.scorers and not any({"error", "unscored"} & c.left_out.keys() for c in comparison.unpaired):
        yield Ground("no shared cases", "hold")
    for changed in checks:
        compared = changed.compared
        allowed = None if compared.scorer is NO_CRASH else limit_for(rules.max_drop, compared.scorer.name)
        yield _quality(changed, allowed)
        if allowed is not None:
            choice: Choice = "stop" if -compared.difference > allowed + TOLERANCE else "ship"
            yield Ground("max_drop", choice, compared.scorer, compared, value=compared.difference, limit=allowed)
    for name in sorted(set(rules.max_drop) - {EVERY_SCORER, *(c.scorer.name for c in comparison.scorers)}):
        yield Ground("max_drop", "hold", about=name)
    for compared in comparison.scorers + comparison.unpaired:
        if compared.lost_coverage:
            yield Ground("lost coverage", "hold", compared.scorer, compared)
    had = pairs.only_baseline + pairs.changed + len(pairs.baseline)
    shrank = pairs.only_baseline - pairs.only_candidate > LARGE_FALL * had
    if comparison.scorers and (shrank or len(pairs.baseline) < had / 2):
        yield Ground("missing cases", "hold", value=len(pairs.baseline), limit=had)
    for old, _ in comparison.mismatched:
        yield Ground("other settings", "hold", old)


def without_baseline(scores: RunScores, rules: Rules) -> Iterator[Ground]:
    """Find the grounds of a run that has nothing to be compared with. Its failures need a yardstick to be excused."""
    finishing = crashes.as_check(scores).pass_shares(NO_CRASH) if crashes.any_in(scores) else np.ones(1)
    if not np.nanmax(finishing):
        yield Ground("all crashed", "stop", positions=np.flatnonzero(finishing == 0))
        return
    skipped = [results.per_case(results.states == SKIPPED, len(scores.cases)) for results in scores.results.values()]
    unchecked = np.flatnonzero(np.all(skipped, axis=0) & ~_checked(scores))
    if len(unchecked) > LARGE_FALL * len(scores.cases):
        yield Ground("unchecked", "hold", positions=unchecked)
    for scorer in scores.scorers:
        shares = scores.pass_shares(scorer)
        failing = np.flatnonzero(shares < 1)
        excused = limit_for(rules.min_pass_rate, scorer.name) is not None or scores.cases.must_pass().any()
        kind: Kind = "no yardstick" if len(failing) and not excused else "no worse"
        yield Ground(kind, "hold" if kind == "no yardstick" else "ship", scorer, positions=failing)


def unmatched_crashes(before: RunScores | None, after: RunScores, checks: list[ChangedCases]) -> Iterator[Ground]:
    """Find the crashes that no other ground weighs: in cases that the baseline lacks, or that no check can score."""
    crashed = crashes.new_in(before, after)
    weighed = [changed.compared.candidate_positions for changed in checks if changed.compared.scorer is NO_CRASH]
    if before is None and len(crashed):
        weighed.append(np.flatnonzero(_checked(after)))
    if len(unmatched := np.setdiff1d(crashed, np.concatenate([crashed[:0], *weighed]))):
        yield Ground("other crashes", "hold", positions=unmatched)


def must_pass_cases(scores: RunScores, fresh: RunScores | None) -> Iterator[Ground]:
    """Find whether a must-pass case failed any check in any try, or was not checked at all."""
    if not (marked := scores.cases.must_pass()).any():
        return
    every = [scores, *([crashes.as_check(scores)] if crashes.any_in(scores) else []), *([fresh] if fresh else [])]
    failed = np.any([run.pass_shares(scorer) < 1 for run in every for scorer in run.scorers], axis=0)
    unchecked = ~_checked(scores)
    found: list[tuple[Choice, Array]] = [("stop", marked & failed), ("hold", marked & unchecked), ("ship", marked)]
    choice, cases = next((choice, cases) for choice, cases in found if cases.any())
    yield Ground("must pass", choice, positions=np.flatnonzero(cases))


def pass_rates(scorers: list[ScorerSpec], summary: Summary, rules: Rules) -> Iterator[Ground]:
    """Hold each scorer's pass rate to its minimum."""
    for scorer in scorers:
        needed, rate = limit_for(rules.min_pass_rate, scorer.name), summary[scorer.name].pass_rate
        errors = summary[scorer.name].errors
        if needed is not None and (rate is not None or errors or scorer.name in rules.min_pass_rate):
            short = rate is not None and rate < lowest_pass(needed)
            choice: Choice = "stop" if short else "hold" if errors or rate is None else "ship"
            yield Ground("min_pass_rate", choice, scorer, value=rate, limit=needed)
    for name in sorted(set(rules.min_pass_rate) - {EVERY_SCORER, *summary}):
        yield Ground("min_pass_rate", "hold", about=name)


def errors(summary: Summary, scorers: list[ScorerSpec], comparison: Comparison | None) -> Iterator[Ground]:
    """Find the results in error: all the candidate's, and the baseline's on what they share."""
    shared = comparison.scorers + comparison.unpaired if comparison else []
    in_baseline = {compared.scorer.name: compared.baseline_errors for compared in shared}
    for scorer in scorers:
        if count := summary[scorer.name].errors + in_baseline.get(scorer.name, 0):
            yield Ground("errors", "hold", scorer, value=count)


def cost_and_time(usage: AgentUsage, both: tuple[AgentUsage, AgentUsage] | None, rules: Rules) -> Iterator[Ground]:
    """Hold cost and time to their limits. `both` is the two runs' usage on the cases that they share."""
    measured: dict[Kind, float | None] = {"max_cost": usage.cost_per_case, "max_seconds": usage.p95_seconds}
    if both:
        old, new = both
        measured["max_cost_rise"] = _rise(old.cost_per_case, new.cost_per_case)
        measured["max_time_rise"] = _rise(old.p50_seconds, new.p50_seconds)
    for kind, value in measured.items():
        if (limit := getattr(rules, kind)) is not None:
            choice: Choice = "hold" if value is None else "stop" if value > limit + TOLERANCE else "ship"
            yield Ground(kind, choice, value=value, limit=limit)


def _quality(changed: ChangedCases, allowed: float | None) -> Ground:
    compared = changed.compared
    unexplained = changed.found(Proof.OPEN, Proof.UNPROVEN, Proof.SPOILT)

    def ground(kind: Kind, choice: Choice, positions: Array) -> Ground:
        return Ground(kind, choice, compared.scorer, compared, positions)

    broken, fallen = changed.found(Proof.CONFIRMED), changed.positions[changed.fell]
    # A version that is proven better may trade a few cases for many. Those that it may not are tagged must-pass.
    if compared.verdict == "better":
        return ground("no worse", "ship", np.union1d(broken, unexplained))
    if compared.verdict == "worse" or (changed.worse and not len(broken)):
        return ground("worse", "stop", fallen)
    if len(broken):
        return ground("broke", "stop", broken)
    alarming = unexplained
    if compared.scorer is NO_CRASH and not compared.after.any():
        # A few may be luck until they are tried again. A baseline that crashed on them too is no bar to clear.
        could_be_luck = compared.paired < ENOUGH_FOR_A_COLLAPSE and len(changed.found(Proof.OPEN))
        if not could_be_luck and not changed.after.passed.any():
            return ground("all crashed", "stop", compared.candidate_positions)
    elif compared.scorer is NO_CRASH:
        alarming = np.intersect1d(alarming, compared.candidate_positions[compared.before == 1])
    elif not compared.collapsed and (allowed is not None or -compared.difference <= LARGE_FALL + TOLERANCE):
        alarming = alarming[:0]
    if len(alarming):
        return ground("fell", "hold", alarming)
    if changed.suspicious and allowed is None:
        return ground("fell", "hold", fallen)
    if changed.tried_again and len(unexplained):
        return ground("unsettled", "hold", unexplained)
    return ground("no worse", "ship", unexplained)


def _checked(scores: RunScores) -> Array:
    checked: Array = np.any([scores.tries(scorer) for scorer in scores.scorers], axis=0)
    return checked


def _rise(old: float | None, new: float | None) -> float | None:
    if old is None or new is None:
        return None
    return new / old - 1 if old else float("inf") if new else 0.0
