"""Runs and datasets as files. Each holds the store as it stood at one moment, whatever changes meanwhile."""

from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.outcomes import exchanges
from scoring.core.rules import at_marks
from scoring.core.runs import Run
from scoring.core.scores import Attempt
from scoring.core.scratch import scratch_folder
from scoring.core.spending import spending_of
from scoring.formats.tables.sheets import replacing, write_table
from scoring.formats.writers import write_dataset, write_template
from scoring.store import contents, datasets, results, runs
from scoring.store.database import from_one_moment

__all__ = ["export_dataset", "export_run", "in_memory", "result_records", "write_template"]

FORMATS = (".xlsx", ".csv", ".jsonl")
_RESULT_COLUMNS = ("case", "repeat", "scorer", "status", "score", "explanation", "agent_error")
_CASE_COLUMNS = ("question", "expected_answer", "answer", "tags")
# Of the try, so each of its scorers' rows has the same.
_SPENDING_COLUMNS = ("seconds", "cost", "input_tokens", "output_tokens", "model_calls", "tool_calls")
_spending_cells = attrgetter(*_SPENDING_COLUMNS)


def result_records(
    run: Run, thresholds: Mapping[str, float] | None = None, *, with_case: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield a record for each of a run's results, at its own thresholds except for those that are given."""
    return from_one_moment(lambda: _records(runs.get(run.id), thresholds or {}, with_case))


def export_run(run: Run, path: Path, thresholds: Mapping[str, float] | None = None) -> None:
    """Write a run's results. A spreadsheet also gets each case's text, as it is read without the dataset beside it."""
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path.name} must end in .jsonl, .csv or .xlsx.")
    if suffix == ".jsonl":
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(msgspec.json.encode(record) + b"\n" for record in result_records(run, thresholds))
    else:
        rows = (list(record.values()) for record in result_records(run, thresholds, with_case=True))
        write_table((*_RESULT_COLUMNS, *_CASE_COLUMNS, *_SPENDING_COLUMNS, "threshold"), rows, path)


def export_dataset(dataset: Dataset, path: Path) -> None:
    """Write a dataset version in the format that the path's ending names."""
    write_dataset(from_one_moment(lambda: contents.rows(datasets.get(dataset.id))), path, dataset.name)


def in_memory(write: Callable[[Path], None], name: str) -> bytes:
    """Return what one of these functions would write to a file of that name."""
    with scratch_folder() as folder:
        write(folder / name)
        return (folder / name).read_bytes()


def _records(run: Run, thresholds: Mapping[str, float], with_case: bool) -> Iterator[dict[str, Any]]:
    scorers = at_marks(run.spec.scorers, thresholds)
    for attempt in results.attempts(run):
        about: dict[str, Any] = _case_cells(attempt) if with_case else {}
        about.update(zip(_SPENDING_COLUMNS, _spending_cells(spending_of(attempt.outcome.root)), strict=True))
        for scorer in scorers:
            if score := attempt.scores.get(scorer.name):
                status, crashed = score.status(scorer.threshold), score.state == "agent_error"
                values = attempt.case.id, attempt.repeat, scorer.name, status, score.value, score.explanation, crashed
                yield dict(zip(_RESULT_COLUMNS, values, strict=True), **about, threshold=scorer.threshold)


def _case_cells(attempt: Attempt) -> dict[str, str]:
    turns = [
        (turn.question, turn.expected_response or "", reply.answer)
        for turn, reply in exchanges(attempt.case, attempt.outcome)
    ]
    texts = [
        column[0] if len(turns) == 1 else "\n".join(f"{number}. {text}" for number, text in enumerate(column, 1))
        for column in zip(*turns, strict=True)
    ]
    tags = "; ".join(f"{tag}={value}" for tag, value in attempt.case.tags.items())
    return dict(zip(_CASE_COLUMNS, [*texts, tags], strict=True))
