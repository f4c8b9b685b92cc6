"""Which of a run's cases cost most, and which took longest."""

import numpy as np
from msgspec import Struct

from scoring.core.tables import RunScores


class CaseSpending(Struct):
    """One entry for each case of which anything is known, averaged over its tries; NaN where it is unknown."""

    positions: np.ndarray
    costs: np.ndarray
    seconds: np.ndarray
    tokens: np.ndarray


def spending_by_case(scores: RunScores, *, by_cost: bool) -> CaseSpending:
    """Rank the cases by their cost, or by tokens where there is no price; or else by their time."""
    measures = "priced_cost", "unpriced_tokens", "seconds", "input_tokens", "output_tokens"
    costs, unpriced, seconds, read, written = (scores.spending.per_case(name, len(scores.cases)) for name in measures)
    known = np.flatnonzero(~(np.isnan(costs) & np.isnan(seconds)))
    costs[unpriced > 0], tokens = np.nan, read + written
    order = known[np.lexsort((-tokens[known], -(costs if by_cost else seconds)[known]))]
    return CaseSpending(order, costs[order], seconds[order], tokens[order])
