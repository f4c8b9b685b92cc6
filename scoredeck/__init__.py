"""Scoredeck's public names. They load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scoredeck import name_clashes  # noqa: F401
from scoring.core.errors import InputError, ScoredeckError

if TYPE_CHECKING:
    from scoredeck.api import RunResult, evaluate, evaluate_async, get_run, resume, resume_async
    from scoredeck.gating import assert_ships, check, compare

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
_GATING = ("assert_ships", "check", "compare")


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("scoredeck.gating" if name in _GATING else "scoredeck.api"), name)
    if name[0].isupper():
        from scoring.services.scorers import BUILT_IN, for_mlflow

        if name in BUILT_IN:
            return for_mlflow(name)
    raise AttributeError(f"module 'scoredeck' has no attribute {name!r}")
