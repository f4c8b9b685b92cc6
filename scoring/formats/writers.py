"""Rows as files that read back the same."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
lazy from google.genai import types

from scoring.core.cases import Case, Setup, Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import Row
from scoring.core.text import readable
from scoring.formats.adk.eval_sets import ANY_USER, OWN_FIELD, eval_case
from scoring.formats.rows import to_record
from scoring.formats.tables.grids import EXACT_COLUMN, needs_exact_value
from scoring.formats.tables.sheets import replacing, write_table
from scoring.formats.values import json_text

_ALWAYS_SHOWN = ("id", "question", "expected_response", "expected_tool_calls")
_TEXT_COLUMNS = {
    *("id", "question", "expected_response", "context", "agent_answer", "retrieved_context"),
    *("user_id", "agent_error", "agent_model"),
}
_LEADING_COLUMNS = ("id", "turn", *_ALWAYS_SHOWN[1:], "context", "agent_answer", "actual_tool_calls")
_TAG_COLUMN = "tag: "
# Tags with other names, or beyond this many, share one column of JSON.
_TAG_FIT_FOR_HEADER = re.compile(r"\w+([ .-]\w+)*")
_MOST_TAG_COLUMNS = 100


def write_dataset(rows: Iterable[Row], path: Path, name: str) -> None:
    """Write rows in the format that the path's ending names. `name` becomes the name of an ADK eval set."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".xlsx"):
        _write_spreadsheet(rows, path)
    elif suffix == ".jsonl":
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(msgspec.json.encode(to_record(row)) + b"\n" for row in rows)
    elif path.name.lower().endswith((".evalset.json", ".test.json")):
        with replacing(path) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(_eval_set(rows, name))) + b"\n")
    else:
        raise InputError(f"{path.name} must end in .evalset.json, .jsonl, .xlsx or .csv.")


def write_template(path: Path) -> None:
    """Write a spreadsheet with example rows to overwrite."""
    weather = json_text([{"name": "get_weather", "args": {"city": "Oslo"}}])
    booking = json_text([{"name": "book_table", "args": {"people": 2, "time": "19:00"}}])
    policy = "Items can be returned within 30 days of delivery."
    write_table(
        ["id", "turn", "question", "expected_response", "expected_tool_calls", "context", f"{_TAG_COLUMN}topic"],
        [
            ["returns", None, "How long do I have to return an item?", "You have 30 days.", None, policy, "policy"],
            ["weather", None, "What is the weather in Oslo?", None, weather, None, "weather"],
            ["booking", 1, "I would like a table for two.", "At what time?", "[]", None, "booking"],
            ["booking", 2, "At 7 pm.", "Your table for two is booked for 7 pm.", booking, None, "booking"],
        ],
        path,
    )


def _write_spreadsheet(rows: Iterable[Row], path: Path) -> None:
    # The header depends on every row, so they wait on disk rather than in memory.
    with tempfile.TemporaryFile() as spool:
        used = dict.fromkeys(_ALWAYS_SHOWN)
        tag_columns: set[str] = set()
        for row in rows:
            for cells in _spreadsheet_rows(row, tag_columns):
                used |= dict.fromkeys(cells)
                spool.write(msgspec.json.encode(cells) + b"\n")
        header = [column for column in _LEADING_COLUMNS if column in used]
        header += sorted(used.keys() - header, key=lambda name: (name == EXACT_COLUMN, name not in tag_columns, name))
        spool.seek(0)
        write_table(header, (list(map(msgspec.json.decode(line).get, header)) for line in spool), path)


def _spreadsheet_rows(row: Row, tag_columns: set[str]) -> Iterator[dict[str, Any]]:
    """One for each turn. What concerns the whole case is on the first."""
    record = to_record(row)
    for tag, value in record.pop("tags", {}).items():
        column = _TAG_COLUMN + tag
        if column in tag_columns or (_TAG_FIT_FOR_HEADER.fullmatch(tag) and len(tag_columns) < _MOST_TAG_COLUMNS):
            tag_columns.add(column)
            record[column] = value
        else:
            record.setdefault("tags", {})[tag] = value
    if "turns" not in record:
        yield _cells(record)
        return
    for number, turn in enumerate(record.pop("turns"), 1):
        yield _cells((record if number == 1 else {"id": record.get("id")}) | turn | {"turn": number})


def _cells(record: dict[str, Any]) -> dict[str, Any]:
    extra = record.pop("expectations", {})
    values = {
        "question": record.pop("inputs", None),
        "agent_answer": record.pop("outputs", None),
        **{
            key: extra.pop(key, None)
            for key in ("expected_response", "expected_tool_calls", "context", "actual_tool_calls")
        },
        "expectations": extra or None,
        **record,
    }
    cells: dict[str, Any] = {}
    exact = {}
    for column, value in values.items():
        if value is None:
            continue
        if column in _TEXT_COLUMNS or column.startswith(_TAG_COLUMN):
            cells[column] = readable(value)
            if needs_exact_value(column, value):
                exact[column] = value
        else:
            cells[column] = json_text(value) if isinstance(value, dict | list) else value
    return cells | {EXACT_COLUMN: json_text(exact)} if exact else cells


def _eval_set(rows: Iterable[Row], name: str) -> dict[str, Any]:
    # ADK allows only these characters in an eval set's id.
    set_id = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") or "dataset"
    repeats: dict[str | int, list[Row]] = {}
    for number, row in enumerate(rows, 1):
        repeats.setdefault(row.case.id or number, []).append(row)
    cases = []
    for key, group in repeats.items():
        eval_id = key if isinstance(key, str) else f"case_{key}"
        while isinstance(key, int) and eval_id in repeats:
            eval_id += "_"
        item = _eval_case(group[0].case, eval_id, set_id)
        records = [to_record(row) for row in group]
        if records != [to_record(Row(eval_case(item)))]:
            item[OWN_FIELD] = records
        cases.append(item)
    return {"eval_set_id": set_id, "name": name, "eval_cases": cases}


def _eval_case(case: Case, eval_id: str, app_name: str) -> dict[str, Any]:
    item: dict[str, Any] = {"eval_id": eval_id, "conversation": [_invocation(turn) for turn in case.turns]}
    setup = case.setup or Setup()
    if case.state or setup.user_id or setup.events:
        item["session_input"] = {"app_name": app_name, "user_id": setup.user_id or ANY_USER, "state": case.state}
    if setup.events:
        item["session_input"]["events"] = setup.events
    if setup.approve is not None:
        item["approve"] = setup.approve
    return item


def _invocation(turn: Turn) -> dict[str, Any]:
    invocation: dict[str, Any] = {"user_content": _user_content(turn)}
    if turn.expected_response is not None:
        invocation["final_response"] = {"role": "model", "parts": [{"text": turn.expected_response}]}
    if turn.expected_tool_calls is not None:
        uses = [{"name": call.name, "args": call.args} for call in turn.expected_tool_calls]
        invocation["intermediate_data"] = {"tool_uses": uses}
    return invocation


def _user_content(turn: Turn) -> dict[str, Any]:
    """A Gemini message goes as it is, so that its attachments are kept."""
    if isinstance(turn.input, dict) and turn.input.get("role") == "user" and turn.input.get("parts"):
        try:
            types.Content.model_validate_json(json_text(turn.input))
        except ValueError:
            pass
        else:
            return turn.input
    return {"role": "user", "parts": [{"text": turn.question}]}
