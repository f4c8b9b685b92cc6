"""The scorers that a run can use, from each of the ways to name one."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from scoring.core.errors import InputError
from scoring.formats.adk.config import default_criteria, read_criteria
from scoring.formats.adk.folders import CONFIG_NAME, adk_files
from scoring.scorers.base import Scorer
from scoring.scorers.registry import BUILT_IN, build, from_spec, parse
lazy from scoring.scorers.custom import adapters

__all__ = [
    "BUILT_IN",
    "Scorer",
    "build",
    "for_mlflow",
    "found_beside",
    "from_adk_config",
    "from_python",
    "from_spec",
    "parse",
]


def from_python(given: Any) -> list[Scorer]:
    """Make scorers from one or several SPECs, scorers of Scoredeck's, or scorers of MLflow's."""
    each: Iterable[Any] = [given] if isinstance(given, str) or callable(given) else list(given)
    if all(isinstance(scorer, str) for scorer in each):
        return [parse(scorer) for scorer in each]
    return [adapters.to_scorer(scorer) for scorer in each]


def for_mlflow(kind: str) -> Any:
    """Return the class that makes a built-in scorer as one of MLflow's."""
    return getattr(adapters, kind)


def from_adk_config(path: Path, name: str | None = None, *, strict: bool = True) -> tuple[list[Scorer], list[str]]:
    """Read the scorers of a test_config.json, and a sentence on each part of it that is not used.

    Unless `strict`, a scorer with a bad option is among those parts.
    """
    criteria, found = read_criteria(path, name), []
    for kind, options in criteria.scorers:
        try:
            found.append(build(kind, options))
        except InputError as error:
            if strict:
                raise
            criteria.unused.append(f"{kind} was not used. {error}")
    return found, criteria.unused


def found_beside(location: str) -> tuple[list[Scorer], list[str]]:
    """Find the scorers that ADK would use on a file or folder, with sentences that say so. None for other datasets."""
    if not (files := adk_files(location)):
        return [], []
    found = {folder: _for_folder(folder) for folder in dict.fromkeys(file.parent for file in files)}
    (first, (chosen, _)), *others = found.items()
    for folder, (theirs, _) in others:
        if {repr(scorer.spec()) for scorer in theirs} != {repr(scorer.spec()) for scorer in chosen}:
            raise InputError(
                f"ADK would check the files in {first} and those in {folder} differently, by the {CONFIG_NAME} "
                "beside them. A run has one set of scorers: name them, or run each folder by itself."
            )
    return chosen, list(dict.fromkeys(note for _, notes in found.values() for note in notes))


def _for_folder(folder: Path) -> tuple[list[Scorer], list[str]]:
    if (config := folder / CONFIG_NAME).is_file():
        found, unused = from_adk_config(config)
        return found, [f"The scorers are those of {config}.", *unused]
    defaults = [build(kind, options) for kind, options in default_criteria().scorers]
    for scorer in defaults:
        # Nobody chose these thresholds, so an experiment's pass marks go before them.
        scorer.model_fields_set.discard("threshold")
    return defaults, [f"There is no {CONFIG_NAME} in {folder}, so the scorers are ADK's defaults."]
