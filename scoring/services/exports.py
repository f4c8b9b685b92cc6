"""A run's results as a file, one line a result."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from scoring.core.errors import InputError
from scoring.core.outcomes import exchanges
from scoring.core.scores import Attempt
from scoring.formats.tables.sheets import replacing, write_table
from scoring.store import results
from scoring.store.runs import Run

FORMATS = (".xlsx", ".csv", ".jsonl")
_RESULT_COLUMNS = ("case", "repeat", "scorer", "status", "score", "explanation", "agent_error")
_CASE_COLUMNS = ("question", "expected_answer", "answer", "tags")


def result_records(run: Run, *, with_case: bool = False) -> Iterator[dict[str, Any]]:
    for attempt in results.attempts(run):
        about = _case_cells(attempt) if with_case else {}
        for scorer in run.spec.scorers:
            if score := attempt.scores.get(scorer.name):
                status, crashed = score.status(scorer.threshold), score.state == "agent_error"
                values = attempt.case.id, attempt.repeat, scorer.name, status, score.value, score.explanation, crashed
                yield dict(zip(_RESULT_COLUMNS, values, strict=True), **about)


def export(run: Run, path: Path) -> None:
    """A spreadsheet also gets each case's text, since that is read without the dataset beside it."""
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path.name} must end in .jsonl, .csv or .xlsx.")
    if suffix == ".jsonl":
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(msgspec.json.encode(record) + b"\n" for record in result_records(run))
    else:
        rows = (list(record.values()) for record in result_records(run, with_case=True))
        write_table(_RESULT_COLUMNS + _CASE_COLUMNS, rows, path)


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
