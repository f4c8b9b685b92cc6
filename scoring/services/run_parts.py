"""A run's agents, tools and routes."""

import random
import threading
from collections.abc import Sequence

from cachetools import LRUCache, cached
from msgspec import Struct

from scoring.analysis.parts import PartsTally, PartUse, Route, Stop
from scoring.analysis.tries import passed_all
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.core.steps import StepSource
from scoring.store import results

__all__ = ["Route", "RunParts", "parts_of_run"]

MOST_TRIES = 5000
ROUTES_SHOWN = 8


class Fork(Struct):
    """A stop in the graph of routes. Routes that begin alike share their stops. One with no stop is a route's end."""

    stop: Stop | None
    onward: list[Fork] = []
    route: Route | None = None


class RunParts(Struct):
    parts: list[PartUse]
    routes: list[Route]
    # The cases that were read, if the run has too many to read all.
    sampled: int | None
    source: StepSource

    @property
    def graph(self) -> list[Fork]:
        """The most taken routes, as a tree."""
        start = Fork(None)
        for route in self.routes[:ROUTES_SHOWN]:
            fork = start
            for stop in route.stops:
                if not any(other.stop == stop for other in fork.onward):
                    fork.onward.append(Fork(stop))
                fork = next(other for other in fork.onward if other.stop == stop)
            fork.onward.append(Fork(None, route=route))
        return start.onward

    @property
    def other_routes(self) -> tuple[int, Route]:
        """How many routes the graph leaves out, and those taken together."""
        rest = self.routes[ROUTES_SHOWN:]
        positions = [position for route in rest for position in route.positions]
        return len(rest), Route((), positions, sum(route.passed for route in rest), sum(route.failed for route in rest))


@cached(
    LRUCache(32),
    key=lambda run, scorers: (run.id, run.revision, *(scorer.threshold for scorer in scorers)),
    lock=threading.Lock(),
)
def parts_of_run(run: Run, scorers: Sequence[ScorerSpec]) -> RunParts:
    """Add up a run's steps, with passes at the thresholds of `scorers`. Of a large run, a seeded sample is read."""
    cases = run.dataset.facts.cases
    most = max(1, MOST_TRIES * cases // max(run.attempts, 1))
    sample = sorted(random.Random(0).sample(range(cases), most)) if cases > most else None
    tally, source = PartsTally(), None
    for attempt in results.attempts(run, sample):
        if attempt.outcome.root.steps:
            tally.add(attempt.position, attempt.outcome, passed_all(attempt, scorers))
            source = attempt.outcome.root.source
    return RunParts(tally.parts, tally.routes, len(sample) if sample else None, source or "")
