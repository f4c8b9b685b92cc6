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

# Up to this many cases, counts say more than rates.
FEW = 10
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


def verdict_words(compared: ScorerComparison) -> str:
    """Say whether a check is better or worse on cases like these."""
    return (
        "Too few cases to tell"
        if compared.verdict == "unclear" and compared.paired <= FEW
        else VERDICT_WORDS[compared.verdict]
    )


def what_it_would_take(compared: ScorerComparison) -> str:
    """Say what these cases can show of one check, and how many more would show more."""
    these = "this 1 case" if compared.paired == 1 else f"these {compared.paired:,} cases"
    reach = (
        "cannot show even a large change"
        if compared.detectable >= 1
        else f"can only show a change of about {points(compared.detectable)}"
    )
    more = counted(int(float(f"{compared.more_cases:.2g}")), "more case")
    would_take = f"Showing a change of {points(compared.target)} would take about {more}."
    return f"At {compared.scorer.activity}, {these} {reach}. {would_take}"


def in_brief(compared: ScorerComparison) -> str:
    """Tell one check's result below a headline that has already named the version."""
    if not compared.fixed + compared.broken:
        return f"No case changed at {compared.scorer.activity}: {percent(float(compared.after.mean()))} pass."
    lead = "No clear change" if compared.verdict == "unclear" else VERDICT_WORDS[compared.verdict]
    return f"{lead} at {movement(compared)}"


def movement(compared: ScorerComparison) -> str:
    """Say how one check's pass rate moved, to follow a word such as "at"."""
    after, before = percents(float(compared.after.mean()), float(compared.before.mean()))
    rates = f"{compared.scorer.activity}: {after} against {before}."
    broke = f"It broke {counted(compared.broken, 'case')} and fixed {compared.fixed:,}."
    fixed = f"It fixed {counted(compared.fixed, 'case')} and broke {compared.broken:,}."
    return f"{rates} {fixed if compared.difference > 0 else broke}"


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
