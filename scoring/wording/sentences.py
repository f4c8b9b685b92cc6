"""The words for results. Pages, the terminal and reports all say them from here. They are plain text."""

from collections.abc import Sequence
from pathlib import PurePath

from scoring.analysis.changes import SliceChange
from scoring.analysis.comparison import Comparison, ScorerComparison
from scoring.analysis.failures import FailureGroup
from scoring.core.spec import ScorerSpec
from scoring.core.summary import Summary
from scoring.core.text import counted
from scoring.wording.figures import coverage, percent, percents, points

VERDICT_WORDS = {"better": "Better", "worse": "Worse", "unclear": "Too close to call"}
_LEFT_OUT = {
    "extras": "its context or other expectations changed",
    "error": "a scorer's error or an outage left no score",
    "skipped": "there was nothing to check",
    "unscored": "it has not been scored yet",
}
EXPLORATORY = "Slices are exploratory: among many slices, some differ by chance alone."


def standing(version: str, scorers: Sequence[ScorerSpec], summary: Summary) -> str:
    """Say how one run did on its own."""
    rates = [
        f"{percent(found.pass_rate)} of cases at {scorer.activity}"
        + ("" if found.scored == found.total else f" ({coverage(found)})")
        for scorer in scorers
        if (found := summary[scorer.name]).scored
    ]
    return f"{version} passed {listed(rates)}." if rates else f"No case of {version} has been scored."


def verdict(comparison: Comparison, baseline: str, candidate: str) -> tuple[str, list[str]]:
    """Write a headline that a manager can repeat, and the findings that it does not already tell."""
    findings = [in_brief(compared) for compared in comparison.by_weight]
    if found := alarms(comparison, candidate):
        return found[0], found[1:] + findings
    if not comparison.scorers:
        return f"{candidate} cannot be compared with {baseline}.", []
    worse, better = ([s.scorer.activity for s in comparison.scorers if s.verdict == v] for v in ("worse", "better"))
    if worse and better:
        return f"{candidate} is worse at {listed(worse)}, but better at {listed(better)}.", findings
    if len(worse or better) == 1:
        return finding(comparison.by_weight[0], candidate), findings[1:]
    if worse or better:
        return f"{candidate} is {comparison.verdict} at {listed(worse or better)}.", findings
    shown = reach(min(comparison.scorers, key=lambda s: s.detectable))
    findings = [finding(compared, candidate).replace(f" {shown}", "") for compared in comparison.by_weight]
    return f"Too close to call. {shown}", findings


def alarms(comparison: Comparison, candidate: str) -> list[str]:
    """Say what speaks against a candidate that no test has shown to be worse."""
    if comparison.verdict == "worse":
        return []
    collapses = (collapse(compared, candidate) for compared in comparison.by_weight if compared.collapsed)
    losses = (lost_coverage(c, candidate) for c in comparison.scorers + comparison.unpaired if c.lost_coverage)
    return list(dict.fromkeys([*collapses, *losses]))


def collapse(compared: ScorerComparison, candidate: str) -> str:
    """Say that a candidate passes nothing any more."""
    cases = "the only case" if compared.paired == 1 else f"all {compared.paired:,} cases"
    if compared.always_crashed:
        return f"{candidate} crashed or ran out of time on {cases}."
    return f"{candidate} failed {cases} at {compared.scorer.activity}, and {compared.broken:,} passed before."


def lost_coverage(compared: ScorerComparison, candidate: str) -> str:
    """Say that a candidate left a scorer less to check."""
    return (
        f"{candidate} gave “{compared.scorer.title}” nothing to check in {counted(compared.lost_coverage, 'case')} "
        "that it checked before. It may have stopped answering."
    )


def finding(compared: ScorerComparison, candidate: str) -> str:
    """Tell one check's result, to be read on its own."""
    if compared.verdict != "unclear":
        return f"{candidate} is {compared.verdict} at {movement(compared)}"
    return f"{in_brief(compared)} {what_it_would_take(compared)}"


def what_it_would_take(compared: ScorerComparison) -> str:
    """Say what these cases can show, and how many more would show more."""
    more = counted(int(float(f"{compared.more_cases:.2g}")), "more case")
    return f"{reach(compared)} Showing a change of {points(compared.target)} would take about {more}."


def in_brief(compared: ScorerComparison) -> str:
    """Tell one check's result below a headline that has already named the version."""
    unproven = "Nothing passes" if compared.collapsed else "No clear change"
    lead = unproven if compared.verdict == "unclear" else VERDICT_WORDS[compared.verdict]
    return f"{lead} at {movement(compared)}"


def movement(compared: ScorerComparison) -> str:
    """Say how one check's pass rate moved, to follow a word such as "at"."""
    after, before = percents(float(compared.after.mean()), float(compared.before.mean()))
    rates = f"{compared.scorer.activity}: {after} against {before}."
    broke = f"It broke {counted(compared.broken, 'case')} and fixed {compared.fixed:,}."
    fixed = f"It fixed {counted(compared.fixed, 'case')} and broke {compared.broken:,}."
    moved = "No case changed." if not compared.fixed + compared.broken else fixed if compared.difference > 0 else broke
    return f"{rates} {moved}"


def reach(compared: ScorerComparison) -> str:
    """Say how large a change these cases can show."""
    these = "This 1 case" if compared.paired == 1 else f"These {compared.paired:,} cases"
    if compared.detectable >= 1:
        return f"{these} cannot show even a large change."
    return f"{these} can only show a change of about {points(compared.detectable)}."


def left_out(comparison: Comparison, baseline: str, candidate: str) -> list[str]:
    """List everything that was not compared, and why."""
    pairs = comparison.pairs
    reasons = {
        f"only {baseline} has": pairs.only_baseline,
        f"only {candidate} has": pairs.only_candidate,
        "whose question or expectations changed": pairs.changed,
    }
    notes = [f"Left out: {counted(count, 'case')} {reason}." for reason, count in reasons.items() if count]
    if not len(pairs.baseline):
        notes.insert(0, "These runs share no cases.")
    checks: dict[str, list[str]] = {}
    for compared in comparison.scorers + comparison.unpaired:
        for reason, count in compared.left_out.items():
            checks.setdefault(f"{counted(count, 'case')} where {_LEFT_OUT[reason]}", []).append(
                f"“{compared.scorer.title}”"
            )
    notes += [f"Left out of {'each of ' * (len(of) > 1)}{listed(of)}: {cases}." for cases, of in checks.items()]
    notes += [
        f"“{old.title}” is not compared, because its settings differ ({option_changes(old, new)})."
        for old, new in comparison.mismatched
    ]
    for run, scorers in ((baseline, comparison.only_baseline), (candidate, comparison.only_candidate)):
        notes += [f"“{scorer.title}” is not compared, because only {run} was scored with it." for scorer in scorers]
    return notes


def pass_marks(comparison: Comparison, own: Sequence[ScorerSpec], baseline: str, candidate: str) -> list[str]:
    """Say why the candidate's rates in a comparison may not be those on its own page."""
    used = {compared.scorer.name: compared.scorer.threshold for compared in comparison.scorers}
    return [
        f"“{s.title}” is compared at the pass mark of {baseline}, {used[s.name]:g}; "
        f"that of {candidate} is {s.threshold:g}."
        for s in own
        if used.get(s.name, s.threshold) != s.threshold
    ]


def option_changes(old: ScorerSpec, new: ScorerSpec) -> str:
    """List the options in which two scorers differ."""
    before, after = ({"kind": PurePath(s.kind).name, **s.options} for s in (old, new))
    changed = [name for name in {**before, **after} if before.get(name) != after.get(name)]
    return "; ".join(f"{name}: {_option(before.get(name))} → {_option(after.get(name))}" for name in changed)


def scorer_settings(scorer: ScorerSpec) -> str:
    """List a scorer's pass mark and options."""
    options = [f"{name}: {_option(value)}" for name, value in scorer.options.items() if value not in ([], "", None)]
    return "; ".join([f"pass mark {scorer.threshold:g}", *options])


def failure(group: FailureGroup) -> str:
    """Say how many cases share a cause."""
    return f"{counted(len(group.positions), 'case')} {group.cause}"


def moved_most(changes: Sequence[SliceChange]) -> str | None:
    """Name the slice that moved most, if any did."""
    if not changes or changes[0].before == changes[0].after:
        return None
    top = changes[0]
    return (
        f"The slice that moved most is {top.tag} = {top.value}: "
        f"from {percent(top.before)} to {percent(top.after)} on {counted(top.cases, 'case')}."
    )


def _option(value: object) -> str:
    return (", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)) or "none"


def listed(items: Sequence[str]) -> str:
    """Join phrases with commas and a last "and" between them."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
