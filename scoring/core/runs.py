"""A run as it stands in the store: what was asked for, how far it got, and what people have noted on it."""

import time
from typing import Literal

from msgspec import Struct

from scoring.core.datasets import Dataset
from scoring.core.identity import digest
from scoring.core.scores import Usage
from scoring.core.spec import PYTHON_FUNCTION, RunSpec, ScorerSpec
from scoring.core.spending import AgentUsage
from scoring.core.summary import Summary

# `interrupted` is work that was queued or running when its process went.
# `stopped_early` has played a random sample of its cases, which was enough to decide on.
RunStatus = Literal["queued", "running", "finished", "stopped_early", "cancelled", "paused", "failed", "interrupted"]
ACTIVE = ("queued", "running")


class Rescoring(Struct):
    """Scorers at work on a run's stored answers. The run itself does not change until they have all finished."""

    scorers: list[ScorerSpec]
    # Counts of results.
    total: int
    done: int
    status: RunStatus = "queued"
    message: str = ""


class Run(Struct):
    number: int
    id: str
    spec: RunSpec
    dataset: Dataset
    note: str
    pinned: bool
    created_at: float
    status: RunStatus
    # Why it stopped, when it did not finish.
    message: str
    revision: int
    done: int
    done_at_start: int
    started_at: float | None
    # Missing while the run is going, and after it was killed.
    summary: Summary | None
    usage: Usage
    cancel_requested: bool
    mlflow_run_id: str | None
    published_edition: str | None
    publish_error: str
    rescoring: Rescoring | None
    # Tells whether the agent's code is still what gave the stored answers.
    agent_fingerprint: str | None
    # Missing whenever the summary is.
    agent_usage: AgentUsage | None
    # Only on a run of fresh tries, which no list shows: the ids of the baseline and the candidate.
    settles: tuple[str, str] | None

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def concluded(self) -> bool:
        """Whether it went on until there could be a decision."""
        return self.status in ("finished", "stopped_early")

    def same_code_as(self, other: Run) -> bool:
        """Tell whether both are of one agent's same code. Its data and its variables may still have differed."""
        code = self.spec.agent, self.agent_fingerprint
        in_sight = self.agent_fingerprint is not None and self.spec.agent != PYTHON_FUNCTION
        return in_sight and code == (other.spec.agent, other.agent_fingerprint)

    @property
    def progress(self) -> Run | Rescoring:
        """What a process works on, or would resume: its `status`, `message`, `done` and `total`."""
        return self.rescoring or self

    @property
    def busy(self) -> bool:
        """Whether a process is working on it, even if only to score it again."""
        return self.progress.status in ACTIVE

    @property
    def label(self) -> str:
        return f"{self.spec.experiment}/{self.spec.version} ({self.id})"

    @property
    def attempts(self) -> int:
        facts = self.dataset.facts
        return facts.cases * self.spec.repeats if self.spec.agent else facts.recordings + facts.unrecorded_cases

    @property
    def total(self) -> int:
        """The number of results when it is finished."""
        return self.attempts * len(self.spec.scorers)

    @property
    def spent(self) -> float:
        """US dollars that count against the budget, once it has stopped. Recorded answers were paid for elsewhere."""
        played = self.spec.agent and self.agent_usage and self.agent_usage.priced_cost
        return self.usage.cost + (played or 0.0)

    @property
    def seconds_left(self) -> float | None:
        progress = self.progress
        new = progress.done - self.done_at_start
        if progress.status != "running" or not self.started_at or new <= 0:
            return None
        return (time.time() - self.started_at) / new * (progress.total - progress.done)

    @property
    def edition(self) -> str:
        """Changes with anything that a published copy or a report shows."""
        return f"{digest((self.revision, self.spec.version, [s.plain for s in self.spec.scorers], self.note)):016x}"

    @property
    def publishing_pending(self) -> bool:
        return self.spec.publish and self.status == "finished" and self.published_edition != self.edition
