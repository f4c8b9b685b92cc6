"""One run's results, whatever state it is in: the one object that the page, the terminal and the report render."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from cachetools import LRUCache, cached
from msgspec import structs

from scoring.analysis import rates
from scoring.analysis.case_filter import CaseFilter, matching
from scoring.analysis.failures import FailureGroup, all_failure_groups
from scoring.analysis.rates import Slice
from scoring.analysis.spending import CaseSpending, spending_by_case
from scoring.core.actors import Actor
from scoring.core.runs import Run
from scoring.core.scores import Attempt
from scoring.core.spec import ScorerSpec
from scoring.core.spending import AgentUsage
from scoring.core.summary import Summary
from scoring.core.tables import ERROR, Array, RunScores
from scoring.services.rules import save_pass_marks
from scoring.services.run_parts import RunParts, parts_of_run
from scoring.store import results, score_tables, searching
from scoring.store.results import attempts, attempts_at

__all__ = [
    "CaseFilter",
    "FailureGroup",
    "RunResults",
    "agent_usage_of",
    "attempts",
    "attempts_at",
    "cases_to_replay",
    "save_thresholds",
    "scores_of",
    "summary_of",
]

_RESULTS_IN_MEMORY = 6_000_000


class RunResults:
    """At the run's own thresholds, except for those that are given. Nothing is scored again."""

    def __init__(self, run: Run, thresholds: Mapping[str, float] | None = None) -> None:
        self.run = run
        self.scores = scores_of(run).at(thresholds or {})
        self.scorers = self.scores.scorers

    @cached_property
    def summary(self) -> Summary:
        return rates.summarise(self.scores)

    @cached_property
    def agent_usage(self) -> AgentUsage:
        return agent_usage_of(self.run)

    @cached_property
    def failure_groups(self) -> list[FailureGroup]:
        """Largest first."""
        return all_failure_groups(self.scores)

    @property
    def parts(self) -> RunParts:
        """Its agents, tools and routes."""
        return parts_of_run(self.run, self.scorers)

    @cached_property
    def tags(self) -> list[tuple[str, str]]:
        """The tags, with their values, that the cases can be sliced by."""
        return rates.tag_values(self.scores.cases)

    @property
    def moved_thresholds(self) -> dict[str, float]:
        """Those that differ from the run's own."""
        pairs = zip(self.run.spec.scorers, self.scorers, strict=True)
        return {tried.name: tried.threshold for stored, tried in pairs if stored.threshold != tried.threshold}

    def matching(self, wanted: CaseFilter, text: str = "") -> Array:
        """Find the positions of the cases that pass the filter and hold the text, the failed ones first."""
        positions = matching(self.scores, wanted)
        return positions[np.isin(positions, _holding(self.run, text))] if text else positions

    def attempts(self, positions: Sequence[int]) -> Iterator[Attempt]:
        """Yield every repeat of these cases."""
        return attempts(self.run, positions)

    def histogram(self, scorer: ScorerSpec) -> list[tuple[float, float, int, int]]:
        """Count a scorer's results in each band of scores, as (from, to, passed, failed)."""
        return rates.histogram(self.scores, scorer)

    def slices(self, scorer: ScorerSpec) -> list[Slice]:
        """Work out a scorer's pass rate for each tag."""
        return rates.slices(self.scores, scorer)

    def spending_by_case(self, *, by_cost: bool) -> CaseSpending:
        """Rank the cases by their cost or by their time, the highest first."""
        return spending_by_case(self.scores, by_cost=by_cost)

    @cached_property
    def outages(self) -> int:
        """How many tries ended in an outage, and have not been played again."""
        return results.count_outages(self.run)

    @property
    def first_outage(self) -> str:
        """The cause of the first of them."""
        return results.first_outage(self.run)

    def first_error(self, scorer: str) -> str:
        """Fetch the explanation of a scorer's first error."""
        found = self.scores.results[scorer]
        scores = (a.scores.get(scorer) for a in self.attempts(found.positions[found.states == ERROR][:1].tolist()))
        return next((score.explanation for score in scores if score and score.state == "error"), "")


def save_thresholds(actor: Actor, run: Run, thresholds: Mapping[str, float]) -> None:
    """Make these thresholds those of the run's experiment, and of all its runs."""
    save_pass_marks(actor, [run], thresholds)


def cases_to_replay(run: Run) -> int:
    """Count the cases that the agent had begun when the run stopped, and that a resume would play again."""
    return 0 if run.rescoring or run.busy else results.count_begun(run)


def scores_of(run: Run) -> RunScores:
    """Fetch a run's scores as arrays."""
    return structs.replace(_stored_scores(run), scorers=run.spec.scorers)


def summary_of(run: Run) -> Summary:
    """Return a run's headline figures, working them out if it has not stored them."""
    return run.summary or rates.summarise(scores_of(run))


def agent_usage_of(run: Run) -> AgentUsage:
    """Return what a run's agent spent, working it out if the run has not stored it."""
    return run.agent_usage or scores_of(run).spending.usage()


def _size(scores: RunScores) -> int:
    spent = sum(map(len, scores.spending.measures.values())) // 3
    return 1000 + len(scores.cases) + spent + sum(len(found.positions) for found in scores.results.values())


@cached(LRUCache(_RESULTS_IN_MEMORY, _size), key=lambda run: (run.id, run.revision), condition=threading.Condition())
def _stored_scores(run: Run) -> RunScores:
    return score_tables.load(run)


@cached(LRUCache(32), key=lambda run, text: (run.id, run.revision, text), lock=threading.Lock())
def _holding(run: Run, text: str) -> Array:
    return searching.search(run, text)
