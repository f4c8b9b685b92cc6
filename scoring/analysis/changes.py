"""The slices of cases in which two runs differ."""

from msgspec import Struct

from scoring.analysis.comparison import ScorerComparison
from scoring.analysis.rates import tag_values
from scoring.analysis.statistics import Interval, paired_interval
from scoring.core.tables import RunScores


class SliceChange(Struct):
    tag: str
    value: str
    cases: int
    before: float
    after: float
    interval: Interval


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
