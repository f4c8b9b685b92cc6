"""The words for one ground of a decision: its name, its facts in brief, and the whole of it."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from scoring.analysis.crashes import NO_CRASH
from scoring.analysis.decision import Ground
from scoring.analysis.settling import ChangedCases, Proof
from scoring.core.summary import Summary
from scoring.core.tables import Array
from scoring.core.text import counted, quoted
from scoring.wording import sentences
from scoring.wording.figures import coverage, dollars, duration, percents, points
from scoring.wording.rules import exact
from scoring.wording.settling import passes

_CASES_NAMED = 5
_NAMES = {
    "all crashed": "crashes",
    "other crashes": "crashes in other cases",
    "must pass": "must-pass cases",
    "min_pass_rate": "minimum pass rate",
    "max_drop": "largest drop",
    "max_cost": "cost",
    "max_cost_rise": "rise in cost",
    "max_seconds": "time",
    "max_time_rise": "rise in time",
    "unfinished": "finished runs",
    "no shared cases": "shared cases",
    "errors": "scorer errors",
    "lost coverage": "coverage",
    "missing cases": "missing cases",
    "unchecked": "unchecked cases",
}
_MEASURES = {
    "max_cost": "the cost of a case",
    "max_cost_rise": "the cost of a case",
    "max_seconds": "the time of the slowest cases",
    "max_time_rise": "the typical time of a case",
}


class Setting(Struct):
    """What a decision's words need besides its grounds."""

    baseline: str
    candidate: str
    summary: Summary
    checks: list[ChangedCases]
    # Gives cases' names by their positions. Without it, cases are only counted.
    case_names: Callable[[list[int]], list[str]] | None

    def changed(self, ground: Ground) -> ChangedCases:
        """Find the changed cases of a ground's check."""
        return next(changed for changed in self.checks if changed.compared is ground.compared)

    def cases(self, positions: Array, kind: str = "case") -> str:
        """Name a few cases, or count many."""
        if not self.case_names:
            return counted(len(positions), kind)
        names = list(map(quoted, self.case_names(positions[:_CASES_NAMED].tolist())))
        if len(positions) > _CASES_NAMED:
            return f"{counted(len(positions), kind)}, among them {sentences.listed(names[:3])}"
        return f"the {kind}{'s' * (len(names) > 1)} {sentences.listed(names)}"


def name(ground: Ground) -> str:
    """Name a ground as a check of the gate, for JSON and JUnit."""
    scorer = ground.scorer.name.strip() if ground.scorer else ground.about * ground.kind.startswith("m")
    return ": ".join(dict.fromkeys(filter(None, (scorer, _NAMES.get(ground.kind)))))


def facts(ground: Ground, setting: Setting) -> str:
    """Tell a ground that is not a fall in quality, in a clause that can follow "Hold:"."""
    check, value, limit = f"“{ground.scorer.title if ground.scorer else ground.about}”", ground.value, ground.limit or 0
    count, candidate = len(ground.positions), setting.candidate
    match ground.kind:
        case "all crashed":
            return f"{every(count)} crashed or ran out of time"
        case "other crashes":
            return f"{counted(count, 'case')} crashed or ran out of time, with no earlier result to go by"
        case "must pass":
            how = {"stop": "failed", "hold": "could not be checked", "ship": "passed"}[ground.choice]
            return f"{counted(count, 'must-pass case')} {how}"
        case "min_pass_rate" | "max_drop" if value is None:
            return f"a rule is about {check}, for which {candidate} has no {'pass rate' if limit else 'result'} here"
        case "min_pass_rate" if value is not None:
            rate, least = percents(value, limit)
            return f"{rate} of cases passed {check}, and the minimum is {least}"
        case "max_drop" if value is not None:
            change = points(value, signed=True)
            return f"the pass rate of {check} changed by {change}, and the limit is a drop of {points(limit)}"
        case "max_cost" | "max_cost_rise" | "max_seconds" | "max_time_rise" if value is None:
            return f"{_MEASURES[ground.kind]} has a limit, but is not known"
        case "max_cost":
            return f"a case costs {dollars(value)} on average, and the limit is ${exact(limit)}"
        case "max_seconds":
            return f"the slowest cases take {duration(value or 0)}, and the limit is {exact(limit)} s"
        case "max_cost_rise" | "max_time_rise":
            return f"{_MEASURES[ground.kind]} {_moved(value or 0)}, and the limit is a rise of {exact(100 * limit)}%"
        case "no shared cases":
            return f"{candidate} cannot be compared with {setting.baseline}"
        case "errors":
            return f"an error or an outage left {counted(int(value or 0), 'result')} of {check} unscored"
        case "lost coverage" if ground.compared:
            lost = counted(ground.compared.lost_coverage, "case")
            return f"{candidate} gave {check} nothing to check in {lost} that it checked before"
        case "missing cases":
            shared = f"{int(value or 0):,} of the {int(limit):,} cases"
            return f"{candidate} can be compared on only {shared} of {setting.baseline}"
        case "unchecked":
            return f"no check could score {counted(count, 'case')}"
        case "other settings":
            return f"{check} was set up differently in the two runs"
    return ground.about


def message(ground: Ground, setting: Setting) -> str:
    """Tell a ground in whole sentences, to be read on its own."""
    if ground.compared and ground.kind in ("worse", "broke", "fell", "unsettled", "no worse"):
        return _crashes(ground, setting) if ground.scorer is NO_CRASH else _quality(ground, setting)
    if ground.scorer and ground.kind in ("no worse", "no yardstick"):
        failing = f" It failed {setting.cases(ground.positions)}." if len(ground.positions) else ""
        return sentences.standing(setting.candidate, [ground.scorer], setting.summary) + failing
    told = facts(ground, setting)
    if ground.kind in ("must pass", "unchecked", "other crashes") and ground.choice != "ship" and setting.case_names:
        told += f": {setting.cases(ground.positions)}"
    if ground.kind == "min_pass_rate" and ground.scorer:
        told += f" ({coverage(setting.summary[ground.scorer.name])})"
    return sentence(told, setting) + " It may have stopped answering." * (ground.kind == "lost coverage")


def sentence(clause: str, setting: Setting) -> str:
    """Make a sentence of a clause. A version's name keeps its own letters."""
    named = clause.startswith(tuple(f"{version} " for version in (setting.baseline, setting.candidate) if version))
    return f"{clause if named else clause[:1].upper() + clause[1:]}."


def every(cases: int) -> str:
    """Name all of some cases."""
    return {1: "the only case", 2: "both cases"}.get(cases, f"all {cases:,} cases")


def _quality(ground: Ground, setting: Setting) -> str:
    compared, candidate, baseline = ground.compared, setting.candidate, setting.baseline
    assert compared
    changed = setting.changed(ground)

    def counts(positions: Array) -> str:
        old, new = _passes(changed, positions)
        return f"{candidate} passed {new}, where {baseline} passed {old}."

    if ground.kind in ("broke", "unsettled"):
        how = "broke" if ground.kind == "broke" else "may have broken"
        named = setting.cases(ground.positions)
        return f"{candidate} {how} {named}, at {compared.scorer.activity}. {counts(ground.positions)}"
    lead = {"worse": f"{candidate} is worse", "fell": "The pass rate fell"}.get(ground.kind)
    if compared.verdict == "unclear" and ground.kind == "worse":
        lead = f"On these very cases, {lead}"
    flaky = changed.found(Proof.FLAKY)
    if not lead and len(flaky) == compared.broken > 0 and compared.verdict == "unclear":
        told = f"{setting.cases(flaky)} proved flaky at {compared.scorer.activity}"
        return f"{sentence(told, setting)} {counts(flaky)}"
    told = f"{lead} at {sentences.movement(compared)}" if lead else sentences.in_brief(compared)
    if len(ground.positions) and setting.case_names:
        told += f" Look at {setting.cases(ground.positions)}."
    return (
        f"{told} Counting fresh tries, {counts(ground.positions)}"
        if len(ground.positions) and changed.tried_again
        else told
    )


def _crashes(ground: Ground, setting: Setting) -> str:
    if not len(ground.positions):
        return f"{setting.candidate} crashed or ran out of time in some tries, with no sign that this is new."
    old, new = _passes(setting.changed(ground), ground.positions, failures=True)
    named = setting.cases(ground.positions)
    return f"{setting.candidate} crashed or ran out of time on {named}: in {new}, and {setting.baseline} in {old}."


def _passes(changed: ChangedCases, positions: Array, *, failures: bool = False) -> Sequence[str]:
    chosen = np.isin(changed.positions, positions)
    tallies = changed.before[chosen], changed.after[chosen]
    return [passes(int((t.failed if failures else t.passed).sum()), int(t.tried.sum())) for t in tallies]


def _moved(rise: float) -> str:
    if rise == float("inf"):
        return "rose from nothing"
    return f"{'rose' if rise >= 0 else 'fell'} by {abs(rise):,.{int(abs(rise) < 0.1)}%}"
