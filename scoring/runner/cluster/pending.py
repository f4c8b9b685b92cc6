"""What a run remembers of a batch, in case another worker has to finish it."""

from msgspec import Struct, structs

from scoring.core.scores import Score
from scoring.runner.cluster.messages import WorkerBatch
from scoring.runner.evaluator import Sink


class PendingBatch(Struct):
    """A batch, and what has come back of it so far. It passes each score and reply on to the run's sink."""

    batch: WorkerBatch
    sink: Sink | None = None
    scored: set[tuple[int, int, str]] = set()
    replies: dict[str, dict[str, bytes]] = {}
    losses: int = 0

    def add_score(self, position: int, repeat: int, scorer: str, score: Score) -> None:
        """Note a score and pass it on."""
        assert self.sink is not None
        self.scored.add((position, repeat, scorer))
        self.sink.add_score(position, repeat, scorer, score)

    def add_reply(self, subject: str, key: str, reply: bytes) -> None:
        """Note a judge's reply and pass it on."""
        assert self.sink is not None
        self.replies.setdefault(subject, {})[key] = reply
        self.sink.add_reply(subject, key, reply)

    def remainder(self) -> WorkerBatch:
        """Return what is left to do, so that nothing that has come back is scored or paid for again."""
        if not (self.scored or self.replies):
            return self.batch
        unscored = [
            structs.replace(
                attempt,
                scorers=[n for n in attempt.scorers if (attempt.position, attempt.repeat, n) not in self.scored],
                cached={**attempt.cached, **self.replies.get(attempt.subject, {})},
            )
            for attempt in self.batch.unscored
        ]
        return WorkerBatch(unscored=unscored)
