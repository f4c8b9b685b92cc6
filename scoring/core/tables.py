"""A run's scores as arrays: the input of every statistic."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from scoring.core.cases import must_pass
from scoring.core.errors import InputError
from scoring.core.identity import digest
from scoring.core.rules import at_marks
from scoring.core.scores import State, lowest_pass
from scoring.core.spec import ScorerSpec, told_apart
from scoring.core.spending_table import SpendingTable

Array = NDArray[Any]
STATES: tuple[State, ...] = get_args(State)
SCORED, ERROR, SKIPPED, AGENT_ERROR = range(len(STATES))


class CaseIndex(Struct):
    """One entry for each case of a dataset, by position."""

    keys: np.ndarray
    expectations: np.ndarray
    extras: np.ndarray
    tag_codes: np.ndarray
    tag_sets: list[dict[str, str]]

    def __len__(self) -> int:
        return len(self.keys)

    def position_of(self, case_id: str) -> int | None:
        """Find a case by its id."""
        found = np.flatnonzero(self.keys == np.uint64(digest(case_id)))
        return int(found[0]) if len(found) else None

    def must_pass(self) -> Array:
        """Mark the cases that a version may not fail."""
        marked: Array = np.array(list(map(must_pass, self.tag_sets)))[self.tag_codes]
        return marked

    def tagged(self, tag: str, value: str) -> Array:
        """Mark the cases that have a tag with this value."""
        matching: Array = np.array([tags.get(tag) == value for tags in self.tag_sets])[self.tag_codes]
        return matching


class Results(Struct):
    """One entry for each result of a scorer."""

    positions: np.ndarray
    repeats: np.ndarray
    states: np.ndarray
    values: np.ndarray
    cause_codes: np.ndarray
    cause_sets: list[list[str]]

    def where(self, chosen: Array) -> Results:
        """Keep the chosen results."""
        columns = {name: getattr(self, name)[chosen] for name in self.__struct_fields__ if name != "cause_sets"}
        return structs.replace(self, **columns)

    def decided(self) -> Array:
        """Mark the results that passed or failed."""
        decided: Array = (self.states == SCORED) | (self.states == AGENT_ERROR)
        return decided

    def passed(self, threshold: float) -> Array:
        """Mark the results that pass a threshold."""
        passed: Array = (self.states == SCORED) & (self.values >= lowest_pass(threshold))
        return passed

    def failed(self, threshold: float) -> Array:
        """Mark the results that fail a threshold."""
        return self.decided() & ~self.passed(threshold)

    def graded(self) -> bool:
        """Tell whether any score lies between 0 and 1, so that the threshold matters."""
        return bool(((self.values > 0) & (self.values < 1)).any())

    def per_case(self, chosen: Array, cases: int) -> Array:
        """Count how many of the chosen results each case has."""
        return np.bincount(self.positions[chosen], minlength=cases)

    def pass_shares(self, threshold: float, cases: int) -> Array:
        """Work out the share of each case's repeats that passed; NaN where none was decided."""
        return ratio(self.per_case(self.passed(threshold), cases), self.per_case(self.decided(), cases))


class RunScores(Struct):
    scorers: list[ScorerSpec]
    cases: CaseIndex
    results: dict[str, Results]
    spending: SpendingTable

    def pass_shares(self, scorer: ScorerSpec) -> Array:
        """Work out each case's share of passes, at the threshold of `scorer`."""
        return self.results[scorer.name].pass_shares(scorer.threshold, len(self.cases))

    def tries(self, scorer: ScorerSpec) -> Array:
        """Count each case's repeats that passed or failed."""
        results = self.results[scorer.name]
        return results.per_case(results.decided(), len(self.cases))

    def scorer(self, name: str) -> ScorerSpec | None:
        """Find a scorer by its name."""
        return next((scorer for scorer in self.scorers if scorer.name == name), None)

    def at_marks(self, pass_marks: Mapping[str, float]) -> RunScores:
        """Return the same scores under those of the pass marks that are for its scorers."""
        return structs.replace(self, scorers=at_marks(self.scorers, pass_marks))

    def at(self, thresholds: Mapping[str, float]) -> RunScores:
        """Return the same scores under other thresholds."""
        for name, threshold in thresholds.items():
            if name not in self.results:
                raise InputError(f"This run has no scorer named {name}. It has: {', '.join(self.results)}.")
            if not 0 <= threshold <= 1:
                raise InputError(f"The threshold of {name} must be from 0 to 1, not {threshold}.")
        moved = [structs.replace(s, threshold=thresholds.get(s.name, s.threshold)) for s in self.scorers]
        return structs.replace(self, scorers=told_apart(moved))


def ratio(numerators: Array, denominators: Array) -> Array:
    """Divide, giving NaN where the denominator is 0."""
    shares: Array = np.divide(numerators, denominators, out=np.full(len(numerators), np.nan), where=denominators > 0)
    return shares
