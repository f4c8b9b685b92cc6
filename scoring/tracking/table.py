"""The full results, as the kind of file that `mlflow.load_table` reads."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from scoring.core.outcomes import exchanges
from scoring.core.scores import Attempt
from scoring.core.spec import ScorerSpec
from scoring.core.spending import spending_of
from scoring.formats.rows import mlflow_fields

_SPENDING = ["seconds", "cost", "input_tokens", "output_tokens"]
_COLUMNS = ["case", "repeat", "tags", "inputs", "outputs", "expectations", "tool_calls", "agent_error", *_SPENDING]
_encode = msgspec.json.Encoder(enc_hook=str).encode


def write_table(file: Path, scorers: Sequence[ScorerSpec], attempts: Iterable[Attempt]) -> None:
    """Write a row for each attempt, one at a time."""
    columns = _COLUMNS + [f"{scorer.name}/{part}" for scorer in scorers for part in ("status", "score", "explanation")]
    with file.open("wb") as table:
        table.write(b'{"columns":%s,"data":[' % _encode(columns))
        separator = b"\n"
        for attempt in attempts:
            table.write(separator + _encode(_row(attempt, scorers)))
            separator = b",\n"
        table.write(b"]}")


def _row(attempt: Attempt, scorers: Sequence[ScorerSpec]) -> list[Any]:
    case, outcome = attempt.case, attempt.outcome
    turns = []
    for turn, reply in exchanges(case, outcome):
        fields = mlflow_fields(turn, reply)
        calls = fields["expectations"].pop("actual_tool_calls")
        turns.append([fields["inputs"], fields["outputs"], fields["expectations"], calls])
    # In a conversation's row, each of these cells lists the turns.
    said = turns[0] if len(turns) == 1 else zip(*turns, strict=True)
    row = [case.id, attempt.repeat, case.tags, *said, outcome.failure and outcome.failure.message]
    spent = spending_of(outcome.root)
    row += (getattr(spent, name) for name in _SPENDING)
    for scorer in scorers:
        score = attempt.scores.get(scorer.name)
        row += [score.status(scorer.threshold), score.value, score.explanation] if score else [None] * 3
    return row
