"""Small runs, really scored and stored."""

import json

from scoredeck import evaluate
from scoring.store import runs

RIGHT, WRONG = "the booking is confirmed", "sorry"


def row(number, right=True, **more):
    """Passes ToolTrajectory and ResponseMatch if it is right, and fails both if not."""
    calls = [{"name": "book", "args": {"nights": 2}}]
    made = calls if right else [{"name": "book", "args": {"nights": 3}}]
    return {
        "id": f"case-{number}",
        "inputs": {"query": f"Question {number}"},
        "outputs": RIGHT if right else WRONG,
        "expectations": {"expected_response": RIGHT, "expected_tool_calls": calls, "actual_tool_calls": made},
        **more,
    }


def rows(pattern):
    """One case for each sign: + is right and - is wrong."""
    return [
        row(number, sign == "+", tags={"half": "odd" if number % 2 else "even"}) for number, sign in enumerate(pattern)
    ]


def stored(data, version=None, scorers=("ToolTrajectory",), experiment="travel", **settings):
    data = rows(data) if isinstance(data, str) else data
    return runs.get(evaluate(data, scorers, experiment, version, publish=False, **settings).id)


def write_rows(path, data):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in data), encoding="utf-8")
    return path
