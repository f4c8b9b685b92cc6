"""JSON and JSON Lines files, in the layouts that people and pandas write."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, TextIO

from scoring.core.errors import InputError, placed, within
from scoring.core.text import quoted
from scoring.formats.adk.eval_sets import AdkFile, read_adk
from scoring.formats.limits import MAX_CELL_CHARACTERS, MAX_DOCUMENT_BYTES, check_size
from scoring.formats.tables.records import Table, check_width, has_question
from scoring.formats.text_files import PICK_ENCODING, lines
from scoring.formats.values import NotJson, is_bracketed, parse_json

# The columns are taken from this many records, and grow if a later one has more.
_SAMPLE = 200
_SPACE = re.compile(r"\s*")


def read_json(file: TextIO, name: str, chosen: Mapping[str, str]) -> Table | AdkFile:
    """Read JSON or JSON Lines as one of ADK's files, or else as a table. `chosen` has the user's roles for columns."""
    if _has_a_record_a_line(file):
        return _table(_line_records(file))
    document = read_document(file)
    if adk := read_adk(document, name):
        return adk
    if isinstance(document, dict):
        document = [document] if name.endswith((".jsonl", ".ndjson")) else _records_within(document, chosen)
    if not isinstance(document, list):
        raise InputError(f"This holds only {quoted(document)}, where a list of cases is expected.")
    return _table((f"row {number}", record) for number, record in enumerate(document, 1))


def _has_a_record_a_line(file: TextIO) -> bool:
    start = (line.lstrip("\ufeff").strip() for line in iter(lambda: file.readline(MAX_CELL_CHARACTERS), ""))
    match list(islice(filter(None, start), 2)):
        case [first, _]:
            return first.startswith("{") and first.endswith("}") and _is_complete_json(first)
    return False


def _is_complete_json(line: str) -> bool:
    try:
        parse_json(line)
    except InputError as error:
        return not isinstance(error, NotJson) or not error.ends_early
    return True


def _line_records(file: TextIO) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines(file), 1):
        # Files that were joined end to end have a byte-order mark at each joint.
        if text := line.lstrip("\ufeff").strip():
            place = f"row {number}"
            try:
                record = parse_json(text)
            except InputError as error:
                raise placed(error, place) from None
            yield place, record


def read_document(file: TextIO) -> Any:
    """Read the file's one JSON value, or a list of them if several follow one another."""
    check_size(os.fstat(file.fileno()).st_size, MAX_DOCUMENT_BYTES, "A JSON file that is not JSON Lines")
    file.seek(0)
    text = file.read().removeprefix("\ufeff")
    if not text or text.isspace():
        return []
    if "\0" in text[:4]:
        raise InputError(f"This is not UTF-8 text. {PICK_ENCODING}")
    try:
        document = parse_json(text)
    except NotJson as error:
        if "Eval Run Summary" in text:
            raise InputError(
                "This is the console output of “adk eval”, not JSON. "
                "Use the result file that it saved in the agent's .adk/eval_history folder."
            ) from None
        if not error.more_follows:
            raise
        return list(_consecutive_values(text))
    # Older versions of ADK encoded their results twice.
    return parse_json(document) if is_bracketed(document) else document


def _consecutive_values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(strict=False), 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        try:
            _, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise NotJson(error) from None
        except RecursionError, ValueError:
            # parse_json meets the same limit, and names it.
            end = len(text)
        yield parse_json(text[start:end])


def _records_within(document: dict[str, Any], chosen: Mapping[str, str]) -> list[Any]:
    values = list(document.values())
    match document:
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return [_named_values(list(map(str, names)), row, f"row {number}") for number, row in enumerate(rows, 1)]
    named = has_question(document, chosen)
    if values and all(isinstance(value, dict) for value in values):
        index = values[0].keys()
        same_rows = bool(index) and all(value.keys() == index for value in values)
        if same_rows and (all(map(str.isdecimal, index)) or (named and "inputs" not in document)):
            return [{name: column[row] for name, column in document.items()} for row in index]
        if not named:
            # Keys that only count the rows are no ids.
            return values if all(map(str.isdecimal, document)) else [{"id": k} | v for k, v in document.items()]
    if named and "turns" not in document and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise InputError("The columns are lists of different lengths. Give each a value for every row.")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    lists = {key: value for key, value in lists.items() if isinstance(value[0], dict)}
    if not named and len(lists) > 1:
        raise InputError(f"There are several lists: {', '.join(map(quoted, lists))}. Keep only the one with the cases.")
    return next(iter(lists.values())) if lists and not named else [document]


def _named_values(names: list[str], values: list[Any], place: str) -> dict[str, Any]:
    if len(names) != len(values):
        raise placed(InputError(f"There are {len(values)} values for {len(names)} columns."), place)
    return dict(zip(names, values, strict=True))


def _table(items: Iterable[tuple[str, Any]]) -> Table:
    records = _objects(items)
    sample = list(islice(records, _SAMPLE))
    columns = list(dict.fromkeys(name for _, record in sample for name in record))
    check_width(len(columns))
    return Table(columns, chain(sample, records))


def _objects(items: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, item in items:
        if not isinstance(item, dict):
            with within(place):
                raise InputError(f'A row must be an object such as {{"inputs": "A question"}}, not {quoted(item)}.')
        yield place, item
