"""What is handed over to be published."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from scoring.core.scores import Attempt
from scoring.core.spec import RunSpec


class Publication(Struct):
    run_id: str
    # Changes when results or thresholds have changed.
    edition: str
    spec: RunSpec
    created_at: float
    note: str
    dataset_name: str
    dataset_digest: str
    # Scorer name -> "pass_rate", "mean_score", "passed" and so on.
    metrics: dict[str, dict[str, float]]
    total_attempts: int
    # The attempts that get a trace, failures first.
    traced: list[Attempt]
    # Every attempt, streamed, for the results table.
    attempts: Callable[[], Iterable[Attempt]]


class HumanLabel(Struct):
    attempt: Attempt
    reviewer: str
    # `None` takes the reviewer's label back.
    right: bool | None
    comment: str
