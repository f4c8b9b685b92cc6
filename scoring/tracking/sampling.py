"""Which attempts get a trace when a run has more than the limit."""

import numpy as np

from scoring.core.identity import digest
from scoring.core.tables import RunScores


def sample_attempts(scores: RunScores, most: int, seed: str) -> set[tuple[int, int]]:
    """Choose attempts at random, as (position, repeat). Their results play no part, so the sample's rates are fair.

    The same seed chooses the same attempts, and a larger sample holds every smaller one.
    """
    found = [scores.results[scorer.name] for scorer in scores.scorers]
    keys = np.unique(np.concatenate([results.positions.astype(np.int64) << 32 | results.repeats for results in found]))
    # NumPy keeps a bit generator's raw stream the same from one release to the next.
    order = np.argsort(np.random.PCG64(digest(seed)).random_raw(len(keys)), kind="stable")
    return {divmod(key, 1 << 32) for key in keys[order[:most]].tolist()}
