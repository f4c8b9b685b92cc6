"""A majority vote that stops as soon as the votes still to come cannot change its result."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import median_low
from typing import Any

from msgspec import Struct

from scoring.llm.client import together
from scoring.llm.failures import JudgeError, JudgeStopped


class Vote(Struct):
    # One score for each question put to the judge, such as a rubric's criteria. Empty if the vote is unusable.
    scores: tuple[float, ...]
    reasoning: str
    # A verdict for each sentence or criterion.
    parts: list[dict[str, Any]] = []

    @property
    def score(self) -> float | None:
        """The mean of the vote's scores. `None` if it is unusable."""
        return sum(self.scores) / len(self.scores) if self.scores else None


class Poll(Struct):
    asked: int
    votes: list[Vote]

    @property
    def usable(self) -> list[Vote]:
        """The votes that gave a verdict."""
        return [vote for vote in self.votes if vote.scores]

    @property
    def result(self) -> tuple[float, ...] | None:
        """The lower median for each question. `None` unless most of the votes asked for are usable."""
        return tuple(map(median_low, self._columns())) if len(self.usable) >= majority(self.asked) else None

    def still_needed(self) -> int:
        """Count the fewest further votes that could settle the result. Asking for them at once wastes none."""
        left, usable = self.asked - len(self.votes), len(self.usable)
        if usable + left < majority(self.asked):
            return 0
        fewest = max(majority(self.asked) - usable, 0)
        columns = self._columns()
        return next(more for more in range(fewest, left + 1) if all(_could_settle(c, more, left) for c in columns))

    def _columns(self) -> list[tuple[float, ...]]:
        return list(zip(*(vote.scores for vote in self.usable), strict=True))


def majority(asked: int) -> int:
    """Return the fewest votes that are more than half of those asked for."""
    return asked // 2 + 1


def _could_settle(scores: Sequence[float], more: int, left: int) -> bool:
    """The median only rises with a vote, so the rest being all 0 or all 1 bounds every outcome, unusable votes too."""
    rest = left - more
    return any(
        median_low([*scores, *[score] * more, *[0.0] * rest]) == median_low([*scores, *[score] * more, *[1.0] * rest])
        for score in set(scores)
    )


async def hold_poll(asked: int, cast: Callable[[int], Awaitable[Vote]]) -> Poll:
    """Collect votes until the result is settled. `cast` takes a vote's number; one that fails spoils only itself."""
    stopped: list[JudgeStopped] = []

    async def cast_or_unusable(number: int) -> Vote:
        try:
            return await cast(number)
        except JudgeError as error:
            if isinstance(error, JudgeStopped):
                stopped.append(error)
            return Vote((), str(error))

    poll = Poll(asked, [])
    while more := poll.still_needed():
        poll.votes += await together(map(cast_or_unusable, range(len(poll.votes), len(poll.votes) + more)))
        # Votes that an outage cut short are no evidence: the few that came in could give another result than all.
        if stopped:
            raise stopped[0]
    return poll
