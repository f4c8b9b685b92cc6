"""What deleting something would take with it."""

from typing import Literal

from msgspec import Struct

from scoring.core.datasets import Dataset
from scoring.core.runs import Run
from scoring.core.shares import Share


class Deletion(Struct):
    kind: Literal["run", "dataset", "experiment"]
    name: str
    runs: list[Run]
    versions: list[Dataset]
    labels: int
    links: list[Share]
    # Whether the runs' copies in MLflow are in Scoredeck's own home, and go with them.
    mlflow_is_embedded: bool
    # Files in which upgrades have kept the whole store as it was.
    backups: list[str]
    # The experiments that would be left with no run, and so lose the rules that they have.
    ruled: list[str]
