"""What each try of a run spent, as arrays, and what that adds up to."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from scoring.core.spending import AgentUsage

Numbers = NDArray[Any]
# Below this, sums of prices differ only by the order in which they were added.
_DECIMALS = 12


class SpendingTable(Struct):
    """One entry for each try."""

    positions: np.ndarray
    # By the names of `Spending`'s fields; NaN where unknown. A measure that no try has is left out.
    measures: dict[str, np.ndarray]
    models: list[str]
    unpriced_models: list[str]

    def column(self, measure: str) -> Numbers:
        """Give each try's value of a measure."""
        return self.measures.get(measure, np.broadcast_to(np.nan, len(self.positions)))

    @property
    def answered(self) -> Numbers:
        """The positions of the tries that no outage cut short."""
        whole: Numbers = self.positions[np.isnan(self.column("outage"))]
        return whole

    def of_cases(self, positions: Numbers) -> SpendingTable:
        """Keep the tries at these cases."""
        kept = np.isin(self.positions, positions)
        measures = {name: values[kept] for name, values in self.measures.items()}
        return structs.replace(self, positions=self.positions[kept], measures=measures)

    def per_case(self, measure: str, cases: int) -> Numbers:
        """Average a measure over each case's tries, outages aside; NaN where it is unknown."""
        values = self.column(measure)
        known = ~np.isnan(values) & np.isnan(self.column("outage"))
        counts = np.bincount(self.positions[known], minlength=cases)
        totals = np.bincount(self.positions[known], values[known], cases)
        means: Numbers = np.divide(totals, counts, out=np.full(cases, np.nan), where=counts > 0)
        return means

    def usage(self) -> AgentUsage:
        """Add up the tries. An outage counts in the totals, since it was paid for, and in no figure for one case."""
        seconds, costs, whole = self.column("seconds"), self.column("priced_cost"), np.isnan(self.column("outage"))
        unpriced = self._count("unpriced_tokens") or 0
        return AgentUsage(
            model_calls=self._count("model_calls"),
            tool_calls=self._count("tool_calls"),
            input_tokens=self._count("input_tokens"),
            output_tokens=self._count("output_tokens"),
            priced_cost=_of_known(np.sum, costs),
            unpriced_tokens=unpriced,
            unpriced_models=self.unpriced_models if unpriced else [],
            p50_seconds=_of_known(np.median, seconds),
            p95_seconds=_of_known(lambda known: np.percentile(known, 95), seconds),
            mean_seconds=_of_known(np.mean, seconds),
            total_seconds=_of_known(np.sum, seconds),
            mean_priced_cost=_of_known(np.mean, costs[whole]),
            mean_tokens=_of_known(np.mean, (self.column("input_tokens") + self.column("output_tokens"))[whole]),
            tries=len(self.positions),
            unmeasured=int((np.isnan(costs) & whole).sum()),
            outages=int((~whole).sum()),
        )

    def _count(self, measure: str) -> int | None:
        total = _of_known(np.sum, self.column(measure))
        return None if total is None else round(total)


def _of_known(figure: Callable[[Numbers], Any], values: Numbers) -> float | None:
    known = values[~np.isnan(values)]
    return round(float(figure(known)), _DECIMALS) if len(known) else None
