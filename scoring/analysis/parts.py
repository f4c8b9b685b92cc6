"""What each agent and tool did over a run, and the routes that its cases took through them."""

from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from scoring.analysis.moves import by_name_where_at_once
from scoring.core.cases import TRANSFER
from scoring.core.identity import digest
from scoring.core.outcomes import Outcome
from scoring.core.prices import step_cost
from scoring.core.steps import AGENT, MODEL, Step, branches_of, reports_error

LONGEST_ROUTE = 6
# Whether it is an agent, and its name. A route that was cut short ends in `MORE`.
Stop = tuple[bool, str]
MORE: Stop = (False, "…")


class PartUse(Struct):
    """Its time and cost include whatever ran within it, and are `None` where nothing recorded them."""

    name: str
    is_agent: bool
    calls: int = 0
    errors: int = 0
    seconds: float | None = None
    cost: float | None = None
    # Whether it also used tokens of an unknown price.
    unpriced: bool = False


class Route(Struct):
    stops: tuple[Stop, ...]
    # One entry for each try that took it.
    positions: list[int] = []
    passed: int = 0
    failed: int = 0

    @property
    def id(self) -> str:
        return f"{digest(self.stops):016x}"

    @property
    def pass_rate(self) -> float | None:
        return self.passed / (self.passed + self.failed) if self.passed + self.failed else None


class PartsTally:
    """Adds up attempts one by one, so that a run need not be held in memory."""

    def __init__(self) -> None:
        self._parts: dict[Stop, PartUse] = {}
        self._routes: dict[tuple[Stop, ...], Route] = {}

    @property
    def parts(self) -> list[PartUse]:
        """Agents first, in the order in which they first ran. Then tools, those with most errors and calls first."""
        return sorted(self._parts.values(), key=lambda use: () if use.is_agent else (-use.errors, -use.calls))

    @property
    def routes(self) -> list[Route]:
        """The most taken first."""
        return sorted(self._routes.values(), key=lambda route: -len(route.positions))

    def add(self, position: int, outcome: Outcome, passed: bool | None) -> None:
        """Count one try. `passed` is `None` if no check decided it."""
        turns = outcome.root.steps[:1] + list(map(_first_to_act, outcome.root.steps[1:]))
        for turn in turns:
            self._add_step(turn, frozenset())
        stops = [stop for stop, _ in groupby(stop for turn in turns for stop in _stops(turn))]
        key = tuple(stops if len(stops) <= LONGEST_ROUTE else [*stops[: LONGEST_ROUTE - 1], MORE])
        route = self._routes.setdefault(key, Route(key))
        route.positions.append(position)
        route.passed += passed is True
        route.failed += passed is False

    def _add_step(self, step: Step, around: frozenset[Stop]) -> tuple[float | None, bool]:
        """Returns its cost with all within it, and whether some of that is unpriced."""
        stop = _stop(step)
        use = self._parts.setdefault(stop, PartUse(stop[1], stop[0])) if stop else None
        cost = step_cost(step)
        unpriced = cost is None and bool(step.input_tokens or step.output_tokens)
        for inner in step.steps:
            more, lacking = self._add_step(inner, around | {stop} if stop else around)
            cost, unpriced = _plus(cost, more), unpriced or lacking
        if use:
            use.calls += 1
            use.errors += _has_error(step) or (
                use.is_agent and any(_has_error(s) for s in step.steps if s.kind is not AGENT)
            )
            # An agent that got the conversation back lies within its own earlier step.
            if stop not in around:
                seconds = step.seconds and max(step.seconds - _waited(step), 0)
                use.seconds, use.cost = _plus(use.seconds, seconds), _plus(use.cost, cost)
                use.unpriced |= unpriced
        return cost, unpriced


def _first_to_act(turn: Step) -> Step:
    """A later turn goes straight to the sub-agent that holds the conversation. Those above it do not run."""
    while len(turn.steps) == 1 and turn.steps[0].kind is AGENT and not turn.steps[0].handed_over:
        turn = turn.steps[0]
    return turn


def _stop(step: Step) -> Stop | None:
    return None if step.kind is MODEL or step.name in ("", TRANSFER) else (step.kind is AGENT, step.name)


def _stops(step: Step) -> Iterator[Stop]:
    # An AgentTool is the agent within it.
    if (stop := _stop(step)) and not (step.kind is not AGENT and step.steps and step.steps[0].name == step.name):
        yield stop
    for inner in by_name_where_at_once(step):
        yield from _stops(inner)


def _waited(step: Step) -> float:
    return step.waited + sum(max(map(_waited, group), default=0) for group in branches_of(step))


def _has_error(step: Step) -> bool:
    if step.error:
        return step.error.kind != "outage"
    return step.kind not in (AGENT, MODEL) and step.approval != "denied" and reports_error(step.output)


def _plus(total: float | None, more: float | None) -> float | None:
    return total if more is None else (total or 0) + more
