"""What a run and its actors on a cluster's workers send each other."""

from msgspec import Struct, field

from scoring.core.cases import Case
from scoring.core.outcomes import Outcome
from scoring.core.scores import Score, Usage
from scoring.core.spec import RunSpec
from scoring.runner.evaluator import Unscored


class WorkerShare(Struct):
    """One worker's part of a run. The budget, and the ceilings in the spec, are a part of the run's."""

    spec: RunSpec
    budget: float | None
    scorers: list[str]
    unanswered: bool


class WorkerBatch(Struct):
    """Cases to answer, or attempts to score."""

    cases: list[Case] = []
    unscored: list[Unscored] = []


class WorkerOrder(Struct):
    """New batches by their numbers, and how much of the worker's budget is the agent's by now."""

    batches: dict[int, WorkerBatch]
    set_aside: float


class BatchResult(Struct):
    outcomes: list[Outcome]
    out_of_budget: bool = False


class WorkerReport(Struct):
    """What an actor has done since its last report. Each entry starts with its batch's number."""

    scores: list[tuple[int, int, int, str, Score]] = []
    replies: list[tuple[int, str, str, bytes]] = []
    results: list[tuple[int, BatchResult]] = []
    usage: Usage = field(default_factory=Usage)
