"""Failed cases, grouped by what went wrong."""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from scoring.core.spec import ScorerSpec
from scoring.core.tables import Array, RunScores

_NO_CAUSE = ["scored below the threshold"]


class FailureGroup(Struct):
    """A case with two faults is in two groups."""

    scorer: ScorerSpec
    cause: str
    positions: np.ndarray


def failure_groups(scores: RunScores, scorer: ScorerSpec, among: Array | None = None) -> list[FailureGroup]:
    """Group a scorer's failed cases by cause, largest first. `among` holds the positions to look at."""
    results = scores.results[scorer.name]
    failed = results.failed(scorer.threshold)
    if among is not None:
        failed &= np.isin(results.positions, among)
    order = np.argsort(results.cause_codes[failed], kind="stable")
    codes, starts = np.unique(results.cause_codes[failed][order], return_index=True)
    members: dict[str, list[Array]] = defaultdict(list)
    for code, positions in zip(codes, np.split(results.positions[failed][order], starts[1:]), strict=False):
        for cause in results.cause_sets[code] or _NO_CAUSE:
            members[cause].append(positions)
    groups = [FailureGroup(scorer, cause, np.unique(np.concatenate(parts))) for cause, parts in members.items()]
    return sorted(groups, key=lambda group: (-len(group.positions), group.cause))


def all_failure_groups(scores: RunScores) -> list[FailureGroup]:
    """List every scorer's groups, largest first. An agent's crash fails them all alike, and is listed once."""
    unique = {
        (group.cause, group.positions.tobytes()): group
        for scorer in reversed(scores.scorers)
        for group in failure_groups(scores, scorer)
    }
    return sorted(unique.values(), key=lambda group: (-len(group.positions), scores.scorers.index(group.scorer)))
