"""Reading a dataset file of any supported kind."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from msgspec import Struct

from scoring.core.errors import InputError, within
from scoring.core.outcomes import Row
from scoring.core.text import readable, shorten
from scoring.formats.adk.eval_sets import AdkFile
from scoring.formats.json_files import read_json
from scoring.formats.limits import MAX_FILE_BYTES, MAX_ROWS, TOO_MANY_ROWS, check_size
from scoring.formats.tables.columns import ROLES, UNDECIDED, assign_roles
from scoring.formats.tables.delimited import read_delimited
from scoring.formats.tables.records import Table, table_rows
from scoring.formats.text_files import ENCODINGS, open_text
lazy from scoring.formats.tables.workbooks import read_workbook

__all__ = ["ENCODINGS", "ROLES", "SUFFIXES", "Preview", "ReadOptions", "checked_file", "preview", "read_rows"]

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (".json", ".jsonl", ".ndjson", *_SEPARATORS, *_WORKBOOKS)
_PREVIEW_ROWS = 10
_PREVIEW_CELL_LENGTH = 300
_NO_CASES = "There are no cases in this file."

_log = logging.getLogger(__name__)


class ReadOptions(Struct):
    encoding: str = "utf-8-sig"
    # A role from ROLES for each column whose name is not recognised, or is recognised wrongly.
    columns: dict[str, str] = {}
    sheet: str | None = None


class Preview(Struct):
    # Empty for ADK's files, which have no columns to map.
    columns: list[str] = []
    # A key of ROLES for each column.
    roles: dict[str, str] = {}
    # The first rows as shortened text, in the order of the columns.
    rows: list[list[str]] = []
    sheets: list[str] = []
    sheet: str | None = None
    # Why the first rows cannot be read with these options, such as that no column is the question.
    problem: str | None = None
    # What the file holds that will not be read.
    notes: list[str] = []


_DEFAULTS = ReadOptions()


def read_rows(path: Path, options: ReadOptions = _DEFAULTS, name: str | None = None) -> Iterator[Row]:
    """Yield a file's rows as they are asked for. `name` stands for the path's own in messages and as its type."""
    with _opened(path, options, name) as source:
        if isinstance(source, AdkFile):
            for note in source.notes:
                _log.warning("%s: %s", name or path.name, note)
        count = 0
        for count, row in enumerate(
            source.rows if isinstance(source, AdkFile) else table_rows(source, options.columns), 1
        ):
            if count > MAX_ROWS:
                raise InputError(TOO_MANY_ROWS)
            yield row
        if not count:
            raise InputError(_NO_CASES)


def preview(path: Path, options: ReadOptions = _DEFAULTS, name: str | None = None) -> Preview:
    """Read what is needed to map a file's columns. Raises InputError only if not even those can be read."""
    with _opened(path, options, name) as source:
        if isinstance(source, AdkFile):
            return Preview(notes=source.notes)
        roles = assign_roles(source.columns, options.columns)
        shown = Preview(
            source.columns,
            {column: "extra" if role == UNDECIDED else role for column, role in roles.items()},
            sheets=source.sheets,
            sheet=source.sheet,
        )
        first = []
        try:
            for place, cells in islice(source.records, _PREVIEW_ROWS):
                first.append((place, cells))
                shown.rows.append([shorten(readable(cells.get(name)), _PREVIEW_CELL_LENGTH) for name in source.columns])
            if not list(table_rows(replace(source, records=first), options.columns)):
                shown.problem = _NO_CASES
        except InputError as error:
            shown.problem = str(error)
        return shown


@contextmanager
def checked_file(path: Path, name: str | None) -> Iterator[None]:
    """Check that a file is there and not too large, and put its name before any error."""
    with within(name or path.name or str(path)):
        try:
            if path.is_dir():
                raise InputError("This is a folder. Name one of the files in it.")
            if not path.is_file():
                raise InputError(f"There is no such file in {path.absolute().parent}.")
            check_size(path.stat().st_size, MAX_FILE_BYTES, "The file")
            yield
        except OSError as error:
            raise InputError(f"The file could not be read: {error.strerror or error}.") from None


@contextmanager
def _opened(path: Path, options: ReadOptions, name: str | None) -> Iterator[Table | AdkFile]:
    lower_name = (name or path.name).lower()
    suffix = Path(lower_name).suffix
    with checked_file(path, name):
        if suffix not in SUFFIXES:
            raise InputError("This kind of file cannot be read. Save it as .xlsx, .csv, .tsv, .json or .jsonl.")
        if suffix in _WORKBOOKS:
            yield read_workbook(path, options.sheet, options.columns)
            return
        with open_text(path, options.encoding) as file:
            if suffix in _SEPARATORS:
                yield read_delimited(file, _SEPARATORS[suffix], options.columns)
            else:
                yield read_json(file, lower_name, options.columns)
