"""An exception as its text, and where the user's code raised it."""

import sysconfig
import traceback
from pathlib import Path
from typing import Any

_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), "<")
_OURS = str(Path(__file__).parents[1])
_MODEL_SDKS = ("google.genai", "google.adk.models", "openai", "anthropic", "litellm")
_MOST_FRAMES = 30


def exception_text(error: BaseException) -> str:
    """Describe an exception by its type and message, or a group by its first exception."""
    error = _first_of(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def exception_fields(error: BaseException) -> dict[str, Any]:
    """Describe an exception. `raised_at` and `traceback` are empty if no code of the user's ran."""
    frames = [frame for frame in traceback.extract_tb(_first_of(error).__traceback__) if not _is_machinery(frame)]
    own = [frame for frame in frames if not _is_installed(frame)]
    # An agent may itself be installed.
    last = (own or frames)[-1:]
    shown = frames[frames.index(own[0]) if own else 0 :][-_MOST_FRAMES:]
    lines = [f"{_place(frame)}, in {frame.name}\n    {frame.line}" for frame in shown]
    return {
        "error": exception_text(error),
        "raised_at": "".join(map(_place, last)),
        "traceback": "\n".join(lines),
        "from_sdk": type(_first_of(error)).__module__.startswith(_MODEL_SDKS),
    }


def _first_of(error: BaseException) -> BaseException:
    # By name, as the agent's Python may be older than exception groups.
    while type(error).__name__.endswith("ExceptionGroup"):
        error = error.exceptions[0]  # type: ignore[attr-defined]
    return error


def _place(frame: traceback.FrameSummary) -> str:
    """A file is named from the working folder if it lies within that, and never by its whole path."""
    file = Path(frame.filename)
    if _is_installed(frame):
        name = frame.filename.rpartition("-packages/")[2]
    else:
        name = str(file.relative_to(Path.cwd())) if file.is_relative_to(Path.cwd()) else file.name
    return f"{name}, line {frame.lineno}"


def _is_installed(frame: traceback.FrameSummary) -> bool:
    return "/site-packages/" in frame.filename or "/dist-packages/" in frame.filename


def _is_machinery(frame: traceback.FrameSummary) -> bool:
    if frame.filename.startswith(_OURS):
        return True
    if _is_installed(frame):
        package = frame.filename.rpartition("-packages/")[2]
        return package.startswith(("google/adk/", "google/genai/", "opentelemetry/", "mlflow/", "tenacity/"))
    return frame.filename.startswith(_LIBRARIES)
