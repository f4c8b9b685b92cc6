"""What a run and its sessions on a cluster's workers tell each other, as JSON."""

from typing import Literal

from msgspec import Struct, field

from scoring.core.cases import Case
from scoring.core.outcomes import Outcome
from scoring.core.scores import Score, Usage
from scoring.core.spec import RunSpec
from scoring.runner.evaluator import Unscored


class Opening(Struct):
    release: str
    # Its ceilings are this session's share of the run's, as the budget is.
    spec: RunSpec
    budget: float | None
    scorers: list[str]
    unanswered: bool


class Job(Struct):
    """Cases to answer, or tasks to score."""

    number: int
    cases: list[Case] = []
    tasks: list[Unscored] = []


class Done(Struct):
    job: int
    outcomes: list[Outcome] = []
    out_of_budget: bool = False


class Failure(Struct):
    kind: Literal["input", "service"]
    message: str


class News(Struct):
    """What has happened in a session since it was last asked. Scores and replies name their job first."""

    scores: list[tuple[int, int, int, str, Score]] = []
    replies: list[tuple[int, str, str, bytes]] = []
    done: list[Done] = []
    usage: Usage = field(default_factory=Usage)
    failure: Failure | None = None
