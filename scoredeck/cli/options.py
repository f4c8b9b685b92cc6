"""The arguments and options that several commands share, and their parsing."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from scoring.core.errors import InputError
lazy from scoring.services.sources import ReadOptions, Source, from_location

# Where the JSON goes, once everything else has been turned away from standard output.
_json_descriptor = 1


def _reserve_output(as_json: bool) -> bool:
    """By descriptor, so that it also holds for a scorer's child processes and compiled libraries."""
    global _json_descriptor
    if as_json:
        _json_descriptor = os.dup(1)
        os.dup2(2, 1)
    return as_json


RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, or EXPERIMENT/VERSION.")]
AsJson = Annotated[bool, Option("--json", callback=_reserve_output, help="Print one JSON value and nothing else.")]
DatasetName = Annotated[
    str,
    Argument(
        metavar="DATASET",
        help="A file, a folder of ADK test files, stored:NAME, mlflow-dataset:NAME or mlflow-traces:EXPERIMENT.",
    ),
]
Encoding = Annotated[str, Option(help="A text file's encoding, such as cp932 or gb18030.")]
Columns = Annotated[list[str] | None, Option("--column", metavar="NAME=ROLE", help="What a table's column holds.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]
TraceFilter = Annotated[str, Option("--filter", help="An MLflow filter, for mlflow-traces.")]
Scorers = Annotated[
    list[str] | None,
    Option("--scorer", metavar="SPEC", help="Name, Name:option=value,option=value or file.py::name. Repeatable."),
]
# The SPECs after the first, in `--scorer A B`.
MoreScorers = Annotated[list[str] | None, Argument(hidden=True, metavar="")]
Budget = Annotated[float | None, Option(metavar="DOLLARS", help="Pause before the agent and the judges cost more.")]
Config = Annotated[Path | None, Option(help="An ADK test_config.json to take scorers from.")]
Experiment = Annotated[str, Option(help="The MLflow experiment; created if new.")]
Version = Annotated[str | None, Option(help="A name for this version; by default the agent's commit.")]
Agent = Annotated[str | None, Option(metavar="DIR_OR_URL", help="An ADK agent to answer the cases.")]
Repeats = Annotated[int, Option(help="How often the agent answers each case.")]
Concurrency = Annotated[int, Option(help="The most judge requests in flight.")]
AgentConcurrency = Annotated[int, Option(help="Cases that the agent gets at once.")]
Timeout = Annotated[float, Option(help="Seconds that the agent gets for one case.")]
Cache = Annotated[bool, Option(help="Use judge replies from earlier runs.")]
Publish = Annotated[bool, Option(help="Publish the run to MLflow.")]
TraceLimit = Annotated[int, Option(help="The most traces to publish.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the checks and the estimate; store nothing.")]


def source(dataset: str, encoding: str, columns: list[str] | None, sheet: str | None, trace_filter: str) -> Source:
    """Open a DATASET argument, with the options that say how to read it."""
    roles = {}
    for text in columns or []:
        name, equals, role = text.rpartition("=")
        if not equals:
            raise InputError(f"Write --column as NAME=ROLE, not “{text}”.")
        roles[name] = role
    return from_location(dataset, ReadOptions(encoding, roles, sheet), trace_filter)


def fractions(option: str, texts: list[str] | None) -> dict[str, float]:
    """Parse each `X` or `SCORER=X`, by scorer. The bare form has the empty name."""
    found = {}
    for text in texts or []:
        name, _, number = text.rpartition("=")
        found[name] = _share(number)
        if not 0 <= found[name] <= 1:
            raise InputError(f"{option} takes a number from 0 to 1, as in ResponseMatch=0.8, not “{text}”.")
    return found


def rise(option: str, text: str | None) -> float | None:
    """Parse how much something may grow, as `0.5` or `50%`."""
    if text is not None and not 0 <= _share(text) < float("inf"):
        raise InputError(f"{option} takes a share from 0 up, as in 0.5 or 50%, not “{text}”.")
    return None if text is None else _share(text)


def print_json(value: Any) -> None:
    """Print the command's one JSON value."""
    with open(_json_descriptor, "w", encoding="ascii", closefd=False) as output:
        print(json.dumps(value), file=output)


def _share(text: str) -> float:
    """Below zero if it is no number."""
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return -1
