"""Why the cases that broke between two runs did so, and what changed in the agent. No model is asked."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from cachetools import LRUCache, cached
from msgspec import Struct

from scoring.analysis.agent_changes import AgentChange, agent_changes, sight_of
from scoring.analysis.comparison import ScorerComparison
from scoring.analysis.failures import failure_groups
from scoring.analysis.moves import Move, Reading, cut_off_agents
from scoring.analysis.partings import Parting, Spot, changes_behind, first_parting, harmless_spots
from scoring.analysis.tries import most_telling
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.core.runs import Run
from scoring.core.scores import Attempt
from scoring.core.spec import ScorerSpec
from scoring.core.tables import Array, RunScores
from scoring.store import results
from scoring.wording.blame import broken, change_sentence, parting_cause, parting_manner

_CASES_TO_LEARN_FROM = 20


class BreakGroup(Struct):
    """Cases that passed before, fail now, and share a cause."""

    scorer: ScorerSpec
    # Completes "8 cases …".
    cause: str
    # In the candidate.
    positions: np.ndarray
    # Where steps were recorded: the blamed agent and step, what it most often did differently, and how it was changed.
    agent: str = ""
    step: str = ""
    manner: str = ""
    changes: list[AgentChange] = []

    @property
    def told(self) -> str:
        """All of it in one line."""
        beside = (change_sentence(change) for change in self.changes[:2])
        return " ".join([f"{broken(self.cause, len(self.positions))}.", self.manner, *beside]).strip()


class Blame:
    """It is kept between page loads, so it holds only what it has worked out."""

    def __init__(self, baseline: Run, candidate: Run, answered: tuple[Array, Array]) -> None:
        self._runs = baseline, candidate
        old, new = (_profiles(run, at[:_CASES_TO_LEARN_FROM]) for run, at in zip(self._runs, answered, strict=True))
        self.changes, self.sight = agent_changes(old, new), sight_of(old, new)
        self._harmless: dict[tuple[str, float], set[Spot]] = {}
        self._groups: dict[tuple[str, float], list[BreakGroup]] = {}

    def groups(self, compared: ScorerComparison, after: RunScores) -> list[BreakGroup]:
        """Group a scorer's broken cases by where the versions part, largest first.

        Where the steps do not say which agent took them, the check's own causes tell more, and are used.
        """
        if (key := _mark(compared)) not in self._groups:
            indexes = np.sort(compared.changed(improved=False))
            if any(_are_alike_trees(old.outcome, new.outcome) for old, new in self._tries(compared, indexes[:1])):
                self._groups[key] = self._by_parting(compared, indexes)
            else:
                found = failure_groups(after, compared.scorer, compared.candidate_positions[indexes])
                self._groups[key] = [BreakGroup(group.scorer, group.cause, group.positions) for group in found]
        return self._groups[key]

    def parting(self, compared: ScorerComparison, old: Outcome, new: Outcome) -> Parting | None:
        """Find where two tries at a case part."""
        if (key := _mark(compared)) not in self._harmless:
            unbroken = np.flatnonzero((compared.before == 1) & (compared.after == 1))[:_CASES_TO_LEARN_FROM]
            tries = self._tries(compared, unbroken)
            self._harmless[key] = harmless_spots(_moves(compared, a.outcome, b.outcome) for a, b in tries)
        return first_parting(*_moves(compared, old, new), self.changes, self._harmless[key])

    def _by_parting(self, compared: ScorerComparison, indexes: Array) -> list[BreakGroup]:
        groups: dict[str, BreakGroup] = {}
        positions: dict[str, list[int]] = defaultdict(list)
        manners: dict[str, Counter[str]] = defaultdict(Counter)
        for old, new in self._tries(compared, indexes):
            parting = self.parting(compared, old.outcome, new.outcome)
            cause = parting_cause(parting)
            group = groups.setdefault(cause, BreakGroup(compared.scorer, cause, indexes[:0]))
            if parting and not positions[cause]:
                group.agent, group.step = parting.move.agent, parting.step_name
                group.changes = changes_behind(parting, self.changes)
            positions[cause].append(new.position)
            manners[cause].update([parting_manner(parting)] if parting else [])
        for cause, group in groups.items():
            group.positions = np.array(positions[cause])
            for manner, count in manners[cause].most_common(1):
                group.manner = manner if count == len(group.positions) else f"In {count:,} of them: {manner}"
        return sorted(groups.values(), key=lambda group: (-len(group.positions), group.cause))

    def _tries(self, compared: ScorerComparison, indexes: Array) -> Iterator[tuple[Attempt, Attempt]]:
        """For each paired case, the baseline's best try and the candidate's worst."""

        def chosen(run: Run, positions: Array, best: bool) -> Iterator[Attempt]:
            cases = groupby(results.attempts(run, positions[indexes].tolist()), key=lambda attempt: attempt.position)
            return (most_telling(list(tries), [compared.scorer], best=best) for _, tries in cases)

        baseline, candidate = self._runs
        old, new = (
            chosen(baseline, compared.baseline_positions, True),
            chosen(candidate, compared.candidate_positions, False),
        )
        return zip(old, new, strict=True)


@cached(LRUCache(64), key=lambda old, new, _: (old.id, old.revision, new.id, new.revision), lock=threading.Lock())
def blame_between(baseline: Run, candidate: Run, answered: tuple[Array, Array]) -> Blame:
    """Return the blame for two runs as they now stand. `answered` is where each has the cases that both answered."""
    return Blame(baseline, candidate, answered)


def _mark(compared: ScorerComparison) -> tuple[str, float]:
    return compared.scorer.name, compared.scorer.threshold


def _profiles(run: Run, positions: Array) -> dict[str, AgentProfile]:
    """From several cases, as a trace tells only of the agents that ran."""
    found: dict[str, AgentProfile] = {}
    for attempt in results.attempts(run, positions.tolist()):
        found |= {profile.name: profile for profile in attempt.outcome.agents if profile.name not in found}
    return found


def _are_alike_trees(old: Outcome, new: Outcome) -> bool:
    named = all(any(turn.name for turn in outcome.root.steps) or outcome.root.source for outcome in (old, new))
    return named and old.root.source == new.root.source


def _moves(compared: ScorerComparison, old: Outcome, new: Outcome) -> tuple[list[Move], list[Move]]:
    options = compared.scorer.options
    reading = Reading(
        flat=not _are_alike_trees(old, new),
        ignored_tools=options.get("ignore_tools", ()),
        any_order=options.get("match_type", "ANY_ORDER") == "ANY_ORDER",
        unknown_agents=cut_off_agents(old) | cut_off_agents(new),
    )
    before, after = reading.moves(old), reading.moves(new)
    if before and after:
        # Versions are often told apart by the name of their root agent or function.
        old_root, new_root = before[0].agent, after[0].agent
        if all(move.agent != new_root for move in before):
            for move in before:
                move.agent = new_root if move.agent == old_root else move.agent
    return before, after
