"""Any number of stored runs, ranked, with what each cost."""

from collections.abc import Sequence

from msgspec import Struct, structs

from scoring.analysis.leaderboard import MOST_CASES, Leaderboard, rank, unbeaten
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec, told_apart
from scoring.core.spending import AgentUsage
from scoring.core.tables import Array
from scoring.services.results import agent_usage_of, scores_of
from scoring.store.rules import rules_of

__all__ = ["MOST_RUNS", "Costs", "Leaderboard", "checks", "costs", "leaderboard"]

MOST_RUNS = 100


class Costs(Struct):
    # For each ranked run whose cost is known: US dollars for one try at one of the shared cases.
    per_case: dict[int, float]
    # Those of them that no other beats on both pass rate and cost.
    unbeaten: set[int]


def checks(oldest_first: Sequence[Run]) -> dict[str, ScorerSpec]:
    """List, by an id, each check with each of its settings in these runs; first the one that most runs have.

    Each has the pass mark of the latest run's experiment, or else of the oldest run with it, as in a comparison.
    """
    having: dict[tuple[str, str], list[ScorerSpec]] = {}
    for run in reversed(oldest_first):
        for scorer in run.spec.scorers:
            having.setdefault((scorer.name, repr(scorer.measure)), []).append(scorer)
    marks = rules_of(oldest_first[-1].spec.experiment).pass_marks if oldest_first else {}
    found: dict[str, ScorerSpec] = {}
    for *_, oldest in sorted(having.values(), key=len, reverse=True):
        key = f"{oldest.name}:{len(found)}" if oldest.name in found else oldest.name
        found[key] = structs.replace(oldest, threshold=marks.get(oldest.name, oldest.threshold))
    return dict(zip(found, told_apart(list(found.values())), strict=True))


def leaderboard(oldest_first: Sequence[Run], scorer: ScorerSpec, *, by_hand: bool = True) -> Leaderboard:
    """Rank runs on the cases that they all share, at `scorer`'s threshold, which `checks` gives.

    Unless the runs were chosen `by_hand`, those that would leave few cases to rank on are set apart.
    """
    return rank([scores_of(run) for run in oldest_first], scorer, 0 if by_hand else MOST_CASES)


def costs(board: Leaderboard, ranked: Sequence[Run]) -> Costs:
    """Work out what each run's agent cost on the board's cases."""
    usages = {index: _usage(ranked[index], positions) for index, positions in board.positions.items()}
    known = {index: usage.cost_per_case for index, usage in usages.items() if usage.cost_per_case is not None}
    return Costs(known, unbeaten({standing.run: standing.pass_rate for standing in board.standings}, known))


def _usage(run: Run, positions: Array) -> AgentUsage:
    if len(positions) == run.dataset.facts.cases:
        return agent_usage_of(run)
    return scores_of(run).spending.of_cases(positions).usage()
