"""What is handed over to be published."""

from msgspec import Struct

from scoring.core.scores import Attempt
from scoring.core.spec import RunSpec


class Publication(Struct):
    """One state of a run, apart from its attempts."""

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
    # The position and repeat of each attempt that gets a trace.
    traced: set[tuple[int, int]]
    # The run's copy, if it has been published before.
    mlflow_run_id: str | None = None


class HumanLabel(Struct):
    """A reviewer's verdict on an attempt."""

    attempt: Attempt
    reviewer: str
    # `None` takes the reviewer's label back.
    right: bool | None
    comment: str
