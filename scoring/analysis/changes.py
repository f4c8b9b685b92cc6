"""Where two runs differ: the causes that grew, the slices that moved, and the agent's effort."""

import numpy as np
from msgspec import Struct

from scoring.analysis.comparison import CasePairs, ScorerComparison
from scoring.analysis.failures import failure_groups
from scoring.analysis.rates import tag_values
from scoring.analysis.statistics import Interval, paired_interval
from scoring.core.spec import ScorerSpec
from scoring.core.tables import RunScores


class GrownGroup(Struct):
    scorer: ScorerSpec
    cause: str
    before: int
    # In the candidate.
    positions: np.ndarray

    @property
    def growth(self) -> int:
        return len(self.positions) - self.before


class SliceChange(Struct):
    tag: str
    value: str
    cases: int
    before: float
    after: float
    interval: Interval


def grown_groups(baseline: RunScores, candidate: RunScores, compared: ScorerComparison) -> list[GrownGroup]:
    """Find the causes that more of the paired cases have than before, largest growth first."""
    scorer = compared.scorer
    before = {g.cause: len(g.positions) for g in failure_groups(baseline, scorer, compared.baseline_positions)}
    groups = [
        GrownGroup(scorer, group.cause, before.get(group.cause, 0), group.positions)
        for group in failure_groups(candidate, scorer, compared.candidate_positions)
    ]
    return sorted((group for group in groups if group.growth > 0), key=lambda group: -group.growth)


def slice_changes(candidate: RunScores, compared: ScorerComparison) -> list[SliceChange]:
    """Compare each tag's cases. The surest change comes first, so that one odd case in a tiny slice does not lead."""
    changes = []
    for tag, value in tag_values(candidate.cases):
        within = candidate.cases.tagged(tag, value)[compared.candidate_positions]
        if 0 < within.sum() < compared.paired:
            before, after = compared.before[within], compared.after[within]
            interval = paired_interval(after - before)
            changes.append(SliceChange(tag, value, len(before), float(before.mean()), float(after.mean()), interval))
    return sorted(changes, key=lambda c: (c.before == c.after, -max(c.interval[0], -c.interval[1])))


def effort_changes(baseline: RunScores, candidate: RunScores, pairs: CasePairs) -> dict[str, tuple[float, float]]:
    """Average each measure of `CaseEfforts` over the shared cases that both runs measured."""
    means = {}
    for measure in ("seconds", "input_tokens", "output_tokens"):
        before = getattr(baseline.effort, measure)[pairs.baseline]
        after = getattr(candidate.effort, measure)[pairs.candidate]
        known = ~(np.isnan(before) | np.isnan(after))
        if known.any():
            means[measure] = float(before[known].mean()), float(after[known].mean())
    return means
