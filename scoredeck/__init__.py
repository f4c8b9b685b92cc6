"""Scoredeck's public names. They load on first use, so that the command line starts quickly."""

from typing import Any

from scoredeck import name_clashes  # noqa: F401
from scoring.core.errors import InputError, ScoredeckError
lazy from scoredeck.api import RunResult, evaluate, evaluate_async, get_run, resume, resume_async
lazy from scoredeck.gating import assert_ships, check, compare
lazy from scoring.services.scorers import BUILT_IN, for_mlflow

__all__ = [
    "InputError",
    "RunResult",
    "ScoredeckError",
    "assert_ships",
    "check",
    "compare",
    "evaluate",
    "evaluate_async",
    "get_run",
    "resume",
    "resume_async",
]


def __getattr__(name: str) -> Any:
    if name[0].isupper() and name in BUILT_IN:
        return for_mlflow(name)
    raise AttributeError(f"module 'scoredeck' has no attribute {name!r}")
