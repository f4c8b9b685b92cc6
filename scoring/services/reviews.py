"""Which answers a reviewer is offered, and what their labels say about the scorers."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from cachetools import LRUCache, cached
from msgspec import Struct

from scoring.analysis.agreement import Agreement, Key, agreement, consensus
from scoring.core.actors import Actor
from scoring.core.identity import digest
from scoring.core.labels import Label
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.core.tables import AGENT_ERROR, Array
from scoring.services.acts import acting
from scoring.services.results import scores_of
from scoring.store import labels
from scoring.store.labels import counts as label_counts
from scoring.store.labels import of_run as labels_of

__all__ = ["QUEUES", "RANDOM", "Key", "findings", "give_label", "label_counts", "labels_of", "queue", "take_back"]

RANDOM = "random"
QUEUES = {RANDOM: "A random sample", "failures": "Failures", "split": "Split votes"}
# An attempt is packed into one number: its position, then this many bits for its repeat.
_REPEAT_BITS = 32


class Queue:
    """Attempts in a shuffled order that is the same for everyone, so that its start is a random sample of it."""

    def __init__(self, packed: Array) -> None:
        self._packed = packed

    def __len__(self) -> int:
        return len(self._packed)

    def places(self, keys: Collection[Key]) -> dict[Key, int]:
        """Find where in the queue these attempts are, if they are in it."""
        return {self._key(place): place for place in np.flatnonzero(self._among(keys)).tolist()}

    def first_except(self, keys: Collection[Key]) -> Key | None:
        """Find the first attempt that is not among these."""
        left = np.flatnonzero(~self._among(keys))
        return self._key(int(left[0])) if len(left) else None

    def _among(self, keys: Collection[Key]) -> Array:
        return np.isin(self._packed, _packed_keys(keys))

    def _key(self, place: int) -> Key:
        return divmod(int(self._packed[place]), 1 << _REPEAT_BITS)


class Findings(Struct):
    # By attempt, for those that are counted.
    labels: dict[Key, list[Label]]
    verdicts: dict[Key, bool]
    scorers: list[tuple[ScorerSpec, Agreement]]
    # How many of all the labelled attempts belong to the random sample, and how many do not.
    sampled: int
    picked: int
    # Attempts of the random sample that every reviewer passed over.
    skipped: int


def give_label(actor: Actor, run: Run, label: Label) -> None:
    """Store a reviewer's label, in place of their earlier one on that attempt."""
    with acting(actor, "label.give", _about(run, label)):
        labels.put(run, label)


def take_back(actor: Actor, run: Run, label: Label) -> None:
    """Withdraw a label."""
    with acting(actor, "label.withdraw", _about(run, label)):
        labels.remove(run, label)


@cached(LRUCache(12), key=lambda run, name: (run.id, run.edition, name), lock=threading.Lock())
def queue(run: Run, name: str) -> Queue:
    """Build one of the QUEUES. A crash leaves no answer to judge, so it is in none."""
    if name == "split":
        judged = run.usage.requests or run.usage.cached_replies
        packed = _packed_keys(labels.split_votes(run) if judged else ())
    else:
        scores, parts = scores_of(run), []
        for scorer in scores.scorers:
            results = scores.results[scorer.name]
            chosen = results.states != AGENT_ERROR
            if name != RANDOM:
                chosen &= results.failed(scorer.threshold)
            parts.append(results.positions[chosen].astype(np.int64) << _REPEAT_BITS | results.repeats[chosen])
        packed = np.concatenate(parts)
    packed = np.unique(packed)
    random = np.random.default_rng(digest(run.id))
    rank_of_case = random.permutation(run.dataset.facts.cases)
    if name == RANDOM:
        # The unit is the case: its repeats are too alike to count as several.
        packed = random.permutation(packed)
        packed = packed[np.unique(packed >> _REPEAT_BITS, return_index=True)[1]]
    return Queue(packed[np.argsort(rank_of_case[packed >> _REPEAT_BITS], kind="stable")])


def findings(run: Run, given: Sequence[Label], *, sample_only: bool = False) -> Findings:
    """Work out how well each scorer agrees with the labels, or with those of the random sample alone."""
    by_attempt: dict[Key, list[Label]] = defaultdict(list)
    for label in given:
        by_attempt[label.position, label.repeat].append(label)
    # The sample is the random queue as far as anyone has got. It includes what the queue passed over as
    # labelled already, or it would be short of failures.
    places = queue(run, RANDOM).places(by_attempt)
    offered = (place for key, place in places.items() if any(label.queue == RANDOM for label in by_attempt[key]))
    reached = max(offered, default=-1) + 1
    sample = {key: by_attempt[key] for key, place in places.items() if place < reached}
    counted = sample if sample_only else dict(by_attempt)
    verdicts = consensus({key: [label.is_right for label in said] for key, said in counted.items()})
    scores = scores_of(run)
    scorers = [(s, agreement(scores.results[s.name], s.threshold, verdicts)) for s in scores.scorers]
    return Findings(counted, verdicts, scorers, len(sample), len(by_attempt) - len(sample), reached - len(sample))


def _packed_keys(keys: Collection[Key]) -> Array:
    return np.array([position << _REPEAT_BITS | repeat for position, repeat in keys], np.int64)


def _about(run: Run, label: Label) -> str:
    return f"case {label.position + 1} of {run.label}"
