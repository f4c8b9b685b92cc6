"""Tables as CSV and XLSX files that open safely in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import Any

lazy import xlsxwriter

from scoring.core.errors import InputError
from scoring.core.scratch import scratch_path
from scoring.core.text import readable

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
# Counted in UTF-16 units, so an emoji is two.
EXCEL_CELL_LENGTH = 32_767
_EXCEL_LARGEST_EXACT = 10**15 - 1

FIRST_SHEET = "Data"
MORE_ROWS = " continued "
LONG_TEXT_SHEET = "Long text"
CONTINUED = re.compile(rf" \[continued as text (\d+) on sheet “{LONG_TEXT_SHEET}”\]\Z")
_PIECE_LENGTH = 16_000

# What a spreadsheet would run, or turn into another number or a date.
_CHANGED_ON_OPENING = re.compile(
    r"[\t\r]|\s*[=+\-@＝＋－＠]|\s*(0\d+|\d{12,}|\d+(\.\d+)?[eE][+-]?\d+|\d{1,2}[-/]\d{1,2})\s*\Z"
)
_CHAINED_ESCAPES = re.compile(r"(_x[0-9A-Fa-f]{4}){2}_")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def write_table(header: Sequence[str], rows: Iterable[Sequence[object]], path: Path) -> None:
    """Write rows as a .csv or .xlsx file, whole or not at all."""
    write = {".csv": _write_csv, ".xlsx": _write_xlsx}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path.name} must end in .csv or .xlsx.")
    with replacing(path) as draft:
        write(header, rows, draft)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Lend a file to write, which takes the place of `path` only once it is whole."""
    try:
        with scratch_path(path.parent) as draft:
            draft.touch()
            yield draft
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}.") from None


def csv_text(text: str) -> str:
    """CSV cannot mark a cell as text, so an apostrophe does. Control characters become their symbols."""
    text = _CONTROL_CHARACTER.sub(lambda found: chr(0x2400 + ord(found[0])), text)
    return f"'{text}" if _CHANGED_ON_OPENING.match(text) else text


def _cell(value: object) -> str | float | None:
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, str):
        if isinstance(value, Integral):
            return int(value) if abs(int(value)) <= _EXCEL_LARGEST_EXACT else str(value)
        if isinstance(value, Real):
            return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    text = readable(value) if isinstance(value, dict | list) else str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _write_csv(header: Sequence[str], rows: Iterable[Sequence[object]], path: Path) -> None:
    # Excel needs the byte-order mark to read UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        for part in ([header], rows):
            writer.writerows([csv_text(c) if isinstance(c, str) else c for c in map(_cell, row)] for row in part)


def _write_xlsx(header: Sequence[str], rows: Iterable[Sequence[object]], path: Path) -> None:
    if len(header) > EXCEL_COLUMNS:
        raise InputError(f"Excel holds at most {EXCEL_COLUMNS:,} columns. Export as .csv instead.")
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        data = _Sheets(book, FIRST_SHEET, header)
        overflow: _Sheets | None = None
        long_texts = 0
        for row in rows:
            cells = [_cell(value) for value in row]
            for column, cell in enumerate(cells):
                if isinstance(cell, str) and _too_long(cell):
                    overflow = overflow or _Sheets(book, LONG_TEXT_SHEET, ["text", "continues"])
                    long_texts += 1
                    cells[column] = (
                        f"{cell[:_PIECE_LENGTH]} [continued as text {long_texts} on sheet “{LONG_TEXT_SHEET}”]"
                    )
                    for start in range(_PIECE_LENGTH, len(cell), _PIECE_LENGTH):
                        overflow.append([long_texts, cell[start : start + _PIECE_LENGTH]])
            data.append(cells)


def _too_long(text: str) -> bool:
    return len(text) * 2 > EXCEL_CELL_LENGTH and len(text.encode("utf-16-le")) // 2 > EXCEL_CELL_LENGTH


class _Sheets:
    """A sheet that goes on in further sheets when it is full."""

    def __init__(self, book: Any, name: str, header: Sequence[str]) -> None:
        self._book, self._name, self._header = book, name, header
        self._heading = book.add_format({"bold": True, "bottom": 1, "num_format": "@"})
        self._top = book.add_format({"valign": "top"})
        # With the text format, what people type into these cells later also stays text.
        self._text = book.add_format({"valign": "top", "num_format": "@"})
        self._count = 0
        self._add_sheet()

    def _add_sheet(self) -> None:
        self._count += 1
        self._sheet = self._book.add_worksheet(self._name + (f"{MORE_ROWS}{self._count}" if self._count > 1 else ""))
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, max(len(self._header) - 1, 0), 28, self._text)
        self._row = 0
        for column, name in enumerate(self._header):
            self._write_text(column, str(_cell(name)), self._heading)

    def append(self, cells: Sequence[str | float | None]) -> None:
        if self._row + 1 == EXCEL_ROWS:
            self._add_sheet()
        self._row += 1
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                self._sheet.write_boolean(self._row, column, cell, self._top)
            elif isinstance(cell, int | float):
                self._sheet.write_number(self._row, column, cell, self._top)
            elif cell:
                self._write_text(column, cell, self._text)

    def _write_text(self, column: int, text: str, style: Any) -> None:
        if _CHAINED_ESCAPES.search(text):
            # XlsxWriter protects text that looks like Excel's "_x000D_" escapes, but not where two overlap.
            self._sheet.write_rich_string(self._row, column, *filter(None, re.split("(?<=_)", text)), style)
        else:
            self._sheet.write_string(self._row, column, text, style)
