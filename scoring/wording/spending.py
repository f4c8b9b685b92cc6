"""The words for what an agent cost and how long it took."""

from collections.abc import Iterable, Sequence
from math import isnan

from msgspec import Struct

from scoring.core.spec import RunSpec
from scoring.core.spending import AgentUsage
from scoring.core.text import counted, shorten
from scoring.wording.figures import dollars, duration

NOT_RECORDED = "not recorded"
_MEDIAN, _SLOWEST, _TIME_IN_ALL = "Median time", "95% finish within", "Time in all"
_MODELS_NAMED = 3
# The verdict tells of a change by this factor. One of time must also be long enough for someone to notice.
_NOTABLE_FACTOR, _NOTABLE_SECONDS = 1.25, 0.5


class Tile(Struct):
    """One large figure, with the words around it."""

    title: str
    value: str
    beside: str
    below: str


def cost_unit(costs: Iterable[float | None]) -> tuple[int, str]:
    """Choose for how many cases to state these costs, so that none is a row of zeros. Returns that, and its words."""
    return (1000, "per 1,000 cases") if any(cost and cost < 0.001 for cost in costs) else (1, "per case")


def cost(usage: AgentUsage) -> str:
    """Write what the agent cost in all. A part is never passed off as the whole."""
    return _cost(usage, usage.priced_cost)


def cost_per_case(usage: AgentUsage, cases: int = 1) -> str:
    """Write what the agent cost for one try at this many cases."""
    return _cost(usage, usage.mean_priced_cost and usage.mean_priced_cost * cases)


def time(seconds: float | None) -> str:
    """Write a time that may not have been recorded."""
    return NOT_RECORDED if seconds is None else duration(seconds)


def tiles(usage: AgentUsage) -> list[Tile]:
    """Make the tiles that stand beside a run's pass rates: those for which something was recorded."""
    found = []
    if usage.priced_cost is not None:
        known = cost(usage) != "unknown"
        found.append(cost_tile(usage, cost_unit([usage.mean_priced_cost])) if known else token_tile(usage))
    return found if usage.p50_seconds is None else [*found, time_tile(usage)]


def cost_tile(usage: AgentUsage, unit: tuple[int, str]) -> Tile:
    """Make the tile for cost. `unit` is from `cost_unit`."""
    calls = f", for {counted(usage.model_calls, 'model call')}" if usage.model_calls else ""
    return Tile("The agent's cost", cost_per_case(usage, unit[0]), unit[1], f"{cost(usage)} in all{calls}")


def token_tile(usage: AgentUsage) -> Tile:
    """Make the tile that stands in for a cost that is unknown."""
    each = NOT_RECORDED if usage.mean_tokens is None else f"{usage.mean_tokens:,.0f}"
    return Tile("The agent's tokens", each, "per case", f"{_tokens(usage):,} in all, cost {cost(usage)}")


def time_tile(usage: AgentUsage) -> Tile:
    """Make the tile for time."""
    slow = f"95% finish within {time(usage.p95_seconds)}"
    return Tile("The agent's time", time(usage.p50_seconds), "for a typical case (the median)", slow)


def run_cells(usages: Sequence[AgentUsage | None]) -> list[dict[str, tuple[str, str]]]:
    """Give each run's cells in a table of runs, by heading: a figure and a line below it. No column is all empty."""
    known = [usage or AgentUsage() for usage in usages]
    cases, unit = cost_unit(usage.mean_priced_cost for usage in known)
    rows: list[dict[str, tuple[str, str]]] = [{} for _ in known]
    any_cost, any_time = any(u.priced_cost is not None for u in known), any(u.p50_seconds is not None for u in known)
    for row, usage in zip(rows, known, strict=True):
        if any_cost:
            whole = "" if cost(usage) == "unknown" else f"{cost(usage)} in all"
            row[f"Cost {unit}"] = ("–", "") if usage.priced_cost is None else (cost_per_case(usage, cases), whole)
        if any_time:
            slow = f"95%: {time(usage.p95_seconds)}"
            row[_MEDIAN] = ("–", "") if usage.p50_seconds is None else (time(usage.p50_seconds), slow)
    return rows


def case_cells(dollars_spent: float, seconds: float, tokens: float) -> tuple[str, str, str]:
    """Write one case's cost, time and tokens, each of which is NaN if it is unknown."""
    spent = dollars(dollars_spent) if not isnan(dollars_spent) else "–" if isnan(tokens) else "unknown"
    return spent, "–" if isnan(seconds) else duration(seconds), "–" if isnan(tokens) else f"{tokens:,.0f}"


def facts(usage: AgentUsage) -> list[tuple[str, str]]:
    """List what is known of one run's cost and time."""
    measures = _measures(usage, cost_unit([usage.mean_priced_cost])) if usage.measured else {}
    return [(name, words) for name, (words, _) in measures.items() if words != NOT_RECORDED]


def side_by_side(before: AgentUsage, after: AgentUsage) -> list[tuple[str, str, str, str]]:
    """List each measure that either run has: its name, both values, and the change."""
    if not (before.measured or after.measured):
        return []
    unit = cost_unit([before.mean_priced_cost, after.mean_priced_cost])
    old, new = _measures(before, unit), _measures(after, unit)
    # Totals over different numbers of tries say nothing of the agent.
    alike = (before.tries, before.unmeasured, before.outages) == (after.tries, after.unmeasured, after.outages)
    rows = [
        (name, was, now, _change(name, first, second) if alike or not name.endswith("in all") else "")
        for (name, (was, first)), (now, second) in zip(old.items(), new.values(), strict=True)
        if (was, now) != (NOT_RECORDED, NOT_RECORDED)
    ]
    return rows + [("Tries in all", f"{before.tries:,}", f"{after.tries:,}", "")] * (before.tries != after.tries)


def notable_change(before: AgentUsage, after: AgentUsage, candidate: str) -> str | None:
    """Say how a candidate's cost and time moved, if either moved much."""
    told = []
    if (old := before.cost_per_case) and (new := after.cost_per_case) and _is_notable(old, new):
        cases, unit = cost_unit([old, new])
        by = _factor(old, new, "more", "less", "as much")
        told.append(f"costs {by} ({dollars(new * cases)} against {dollars(old * cases)} {unit})")
    old, new = before.p50_seconds, after.p50_seconds
    if old and new and _is_notable(old, new) and abs(new - old) >= _NOTABLE_SECONDS:
        by = _factor(old, new, "longer", "less time", "as long")
        told.append(f"takes {by} ({duration(new)} against {duration(old)} for a typical case)")
    return f"{candidate} {' and '.join(told)}." if told else None


def gaps(usage: AgentUsage, spec: RunSpec) -> list[str]:
    """Say what a run's figures leave out."""
    notes = []
    uncapped = " The budget cannot cap that cost." * bool(spec.agent and spec.budget)
    if usage.unpriced_tokens:
        tokens = _tokens(usage)
        part = "all" if usage.unpriced_tokens == tokens else f"{usage.unpriced_tokens:,} of the"
        notes.append(f"The cost of {part} {counted(tokens, 'token')} is unknown, as {no_price(usage)}.{uncapped}")
    if usage.unmeasured and usage.priced_cost is not None:
        notes.append(
            f"Cost and tokens leave out {_tries(usage.unmeasured)} of {usage.tries:,}, with no tokens recorded."
        )
    elif usage.unmeasured and uncapped:
        notes.append(f"The agent does not report its tokens.{uncapped}")
    if usage.outages:
        notes.append(f"The totals include {_tries(usage.outages)} cut short by an outage. The other figures do not.")
    if spec.agent and "://" in spec.agent and usage.tool_calls:
        notes.append("A deployed agent does not report what agents inside its tools use, so that is left out.")
    return notes


def no_price(usage: AgentUsage) -> str:
    """Say why some tokens have no price, as a clause."""
    names = [shorten(name, 60) for name in usage.unpriced_models[:_MODELS_NAMED]]
    others = " and others" * (len(usage.unpriced_models) > _MODELS_NAMED)
    return f"no price is listed for {', '.join(names)}{others}" if names else "it is not recorded which model used them"


def _measures(usage: AgentUsage, unit: tuple[int, str]) -> dict[str, tuple[str, float | None]]:
    def count(value: float | None) -> tuple[str, float | None]:
        return NOT_RECORDED if value is None else f"{value:,.0f}", value

    return {
        f"Cost {unit[1]}": (cost_per_case(usage, unit[0]), usage.cost_per_case),
        "Cost in all": (cost(usage), usage.cost),
        _MEDIAN: (time(usage.p50_seconds), usage.p50_seconds),
        _SLOWEST: (time(usage.p95_seconds), usage.p95_seconds),
        _TIME_IN_ALL: (time(usage.total_seconds), usage.total_seconds),
        "Tokens per case": count(usage.mean_tokens),
        "Input tokens in all": count(usage.input_tokens),
        "Output tokens in all": count(usage.output_tokens),
        "Model calls in all": count(usage.model_calls),
        "Tool calls in all": count(usage.tool_calls),
    }


def _cost(usage: AgentUsage, priced: float | None) -> str:
    if priced is None:
        return NOT_RECORDED
    if not usage.unpriced_tokens:
        return dollars(priced)
    return f"over {dollars(priced)}" if priced >= 0.0001 else "unknown"


def _change(measure: str, old: float | None, new: float | None) -> str:
    if not old or new is None:
        return ""
    if abs(new / old - 1) < 0.005:
        return "same"
    if measure in (_MEDIAN, _SLOWEST, _TIME_IN_ALL):
        return _factor(old, new, "longer", "shorter", "as long")
    return _factor(old, new, "more", "less", "as much")


def _factor(old: float, new: float, more: str, less: str, multiple: str) -> str:
    ratio = new / old
    if ratio >= 2:
        return f"{f'{ratio:,.{int(ratio < 10)}f}'.removesuffix('.0')} times {multiple}"
    if 0 < ratio < 0.01:
        return f"over 99% {less}"
    return f"{abs(ratio - 1):.0%} {more if ratio > 1 else less}"


def _is_notable(old: float, new: float) -> bool:
    return max(new / old, old / new) >= _NOTABLE_FACTOR


def _tokens(usage: AgentUsage) -> int:
    return (usage.input_tokens or 0) + (usage.output_tokens or 0)


def _tries(count: int) -> str:
    return "1 try" if count == 1 else f"{count:,} tries"
