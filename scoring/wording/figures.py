"""Figures as people read them, the same on every surface."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, tzinfo
from itertools import count

from scoring.core.runs import Rescoring
from scoring.core.scores import Usage
from scoring.core.spec import DatasetFacts, ScorerSpec
from scoring.core.summary import ScorerSummary
from scoring.core.text import counted

_MOST_DECIMALS = 4
_LONGEST_HEADING = 12

# The dashboard puts here a way to ask for the time zone of whoever a page is being drawn for.
readers_zone: Callable[[], tzinfo | None] | None = None


def percent(rate: float | None, decimals: int = 0) -> str:
    """Write a rate as a percentage, never rounding to 0% or 100% one that is neither."""
    if rate is None:
        return "–"
    while 0 < rate < 1 and round(rate * 100, decimals) in (0, 100) and decimals < _MOST_DECIMALS:
        decimals += 1
    return f"{rate:.{decimals}%}"


def percents(one: float, other: float) -> tuple[str, str]:
    """Write two rates with enough decimals to tell them apart."""
    decimals = 0
    while abs(one - other) > 1e-9 and percent(one, decimals) == percent(other, decimals) and decimals < _MOST_DECIMALS:
        decimals += 1
    return percent(one, decimals), percent(other, decimals)


def points(change: float, *, signed: bool = False) -> str:
    """Write a change of rate in percentage points."""
    size = abs(change) * 100
    number = f"{size:.0f}" if size >= 9.95 or size < 1e-9 else f"{size:.2g}" if size >= 1 else f"{size:.1g}"
    sign = "" if not signed or size < 1e-9 else "+" if change > 0 else "−"
    return f"{sign}{number} point{'' if number == '1' else 's'}"


def likely(interval: tuple[float, float] | None) -> str:
    """Write a rate's interval."""
    return " to ".join(percents(*interval)) if interval else "–"


def likely_change(interval: tuple[float, float]) -> str:
    """Write a change's interval."""
    low, high = (points(end, signed=True) for end in interval)
    return f"{low.split()[0]} to {high}"


def chance(p_value: float) -> str:
    """Write a p-value."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def coverage(summary: ScorerSummary) -> str:
    """Say what a rate rests on. It stands beside the rate wherever that is shown."""
    parts = [f"{summary.scored:,} of {summary.total:,} scored"]
    if summary.errors:
        parts.append(f"{summary.errors:,} could not be scored")
    if summary.skipped:
        parts.append(f"{summary.skipped:,} skipped")
    if summary.agent_errors:
        parts.append(counted(summary.agent_errors, "agent error"))
    return ", ".join(parts)


def score(value: float | None) -> str:
    """Write a score, never rounding to 0 or 1 one that is neither."""
    if value is None:
        return "–"
    return f"{value:.3f}".rstrip("0").ljust(4, "0") if value in (0, 1) or 0.0005 < value < 0.9995 else f"{value:.6f}"


def dollars(amount: float | None) -> str:
    """Write an amount of money: to the cent, or with up to four decimals if it is only a few cents."""
    if amount is None:
        return "unknown"
    if 0 < amount < 0.00005:
        return "under $0.0001"
    if amount >= 0.1 or amount == 0:
        return f"${amount:,.2f}"
    return f"${amount:.{3 if amount >= 0.01 else 4}f}".rstrip("0").ljust(5, "0")


def judge_cost(usage: Usage) -> str:
    """Write what the judges cost, as far as prices are known."""
    if not usage.unpriced_requests:
        return dollars(usage.cost)
    unpriced = counted(usage.unpriced_requests, "request")
    return f"{dollars(usage.cost)} plus {unpriced} of unknown price" if usage.cost else "unknown"


def judge_use(usage: Usage) -> str | None:
    """Say what the judges were asked and what the cache saved. `None` if no judge was used."""
    if not usage.requests and not usage.cached_replies:
        return None
    tokens = counted(usage.input_tokens + usage.output_tokens, "token")
    used = f"Judges: {counted(usage.requests, 'request')}, {tokens}, cost {judge_cost(usage)}."
    if not usage.cached_replies:
        return used
    worth = f", worth {dollars(usage.saved_cost)}" if usage.saved_cost else ""
    return f"{used} The cache saved {counted(usage.cached_replies, 'request')}{worth}."


def duration(seconds: float) -> str:
    """Write a length of time in a unit that suits it."""
    if 0 < seconds < 0.00095:
        return f"{max(seconds * 1000, 0.1):.1f} ms"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def moment(timestamp: float) -> str:
    """Write a date and time in the reader's zone. Where that is unknown, write it in this machine's, and name that."""
    zone = readers_zone() if readers_zone else None
    time = datetime.fromtimestamp(timestamp, zone)
    return f"{time.day} {time:%b %Y, %H:%M}" + ("" if zone else f" {time.astimezone():%Z}")


def short_name(name: str, length: int) -> str:
    """Cut a name in the middle, since versions and ids often differ only at the end."""
    if len(name) <= length:
        return name
    end = (length - 1) // 2
    return f"{name[: length - 1 - end]}…{name[-end:]}"


def column_names(baseline: str, candidate: str) -> tuple[str, str]:
    """Choose headings for two runs' columns that fit on a phone."""
    return (baseline, candidate) if max(len(baseline), len(candidate)) <= _LONGEST_HEADING else ("Before", "After")


def contents(facts: DatasetFacts) -> str:
    """Say what a dataset holds."""
    parts = [counted(facts.cases, "case")]
    if facts.turns > facts.cases:
        parts.append(counted(facts.turns, "turn"))
    parts += [
        f"{facts.with_expected_response:,} with an expected answer",
        counted(facts.expected_tool_calls, "expected tool call"),
        counted(facts.recordings, "recorded answer") if facts.recordings else "no recorded answers",
    ]
    return ", ".join(parts)


def distinct[Key](labels: Mapping[Key, str]) -> dict[Key, str]:
    """Number the labels that repeat. Streamlit knows a choice by its label, and would take one for another."""
    taken: dict[str, Key] = {}
    for key, label in labels.items():
        numbered = (label if number == 1 else f"{label} ({number})" for number in count(1))
        taken[next(option for option in numbered if option not in taken)] = key
    return {key: label for label, key in taken.items()}


def scorer_labels(scorers: Sequence[ScorerSpec]) -> dict[str, str]:
    """Give scorers distinct labels, by their names."""
    titles = [scorer.title for scorer in scorers]
    return {s.name: s.title if titles.count(s.title) == 1 else f"{s.title} ({s.name})" for s in scorers}


def replays(cases: int) -> str:
    """Warn of the cases that a resume would give the agent a second time."""
    one = cases == 1
    return (
        f"{counted(cases, 'case')} had begun and did not end. Resuming plays {'it' if one else 'them'} again, "
        "so the agent's tools may act twice."
    )


def superseded(rescoring: Rescoring) -> str:
    """Warn that scoring again drops a rescoring that stopped short."""
    names = ", ".join(scorer.name for scorer in rescoring.scorers)
    return f"This drops the unfinished scoring with {names}. Its judges' replies are kept."
