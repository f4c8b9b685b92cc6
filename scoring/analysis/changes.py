"""Where two runs differ: the causes that grew, and the slices that moved."""

import numpy as np
from msgspec import Struct

from scoring.analysis.comparison import ScorerComparison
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
