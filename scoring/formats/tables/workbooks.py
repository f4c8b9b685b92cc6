"""Excel workbooks."""

import datetime
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from scoring.core.errors import InputError
from scoring.core.text import quoted
from scoring.formats.limits import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES, MEGABYTE, check_size
from scoring.formats.tables.grids import BrokenCell, grid_table
from scoring.formats.tables.records import Table, has_question, listing
from scoring.formats.tables.sheets import CONTINUED, LONG_TEXT_SHEET, MORE_ROWS

# The position of a cell or row with something in it. One that is only formatted takes no memory.
_POSITION = re.compile(rb"""\sr=["']([A-Za-z]{0,9})(\d{1,12})[^<>]{0,999}+(?<!/)>""")
# Libraries write formulas without their results, which only a spreadsheet program works out.
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_NO_RESULT = BrokenCell("is a formula with no saved result. Open the file in Excel and save it again.")


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except InputError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    # The ZIP, XML and Rust readers have dozens of errors between them, and a Rust panic is no Exception.
    except BaseException:
        raise InputError(
            "This is not a readable Excel workbook. It may be damaged, locked with a password, or another kind "
            "of file. Open it in Excel and save it as .xlsx without a password."
        ) from None


def read_workbook(path: Path, sheet: str | None, chosen: Mapping[str, str]) -> Table:
    """Read the named sheet as a table, or else the visible sheet that holds the cases."""
    with _explaining_damage():
        book = _Workbook(path)
    if sheet is not None and sheet not in book.names:
        raise InputError(f"There is no sheet {quoted(sheet)}. The sheets are {listing(book.names)}.")
    tables = {name: grid_table(book.grid(name), chosen, ragged=False) for name in ([sheet] if sheet else book.visible)}
    usable = [name for name, table in tables.items() if has_question(table.columns, chosen)]
    name = next(iter(usable or [name for name, table in tables.items() if table.columns]), None)
    table = Table([], []) if name is None else tables[name]
    table.sheets, table.sheet = book.names, name
    if len(usable) > 1:
        table.problem = f"Several sheets hold cases: {listing(usable)}. Choose one (on the command line: --sheet)."
    return table


class _Workbook:
    def __init__(self, path: Path) -> None:
        self._path = path
        with zipfile.ZipFile(path) as archive:
            check_size(sum(part.file_size for part in archive.infolist()), MAX_UNPACKED_BYTES, "Unpacked, the workbook")
            self._parts = _sheet_parts(archive)
        with path.open("rb") as file:
            self._book = CalamineWorkbook.from_filelike(file)
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self._all = [sheet.name for sheet in sheets]
        self.names = [name for name in self._all if not self._continues_another(name)]
        self.visible = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible and s.name in self.names]
        self._long_texts: dict[str, list[str]] | None = None

    def _continues_another(self, name: str) -> bool:
        first, found, number = name.rpartition(MORE_ROWS)
        return bool(found and number.isdecimal() and first in self._all)

    def grid(self, name: str) -> Iterator[tuple[str, list[str]]]:
        """Yield the place and the cells of each of a sheet's rows, with long texts joined up again."""
        for place, cells in self._rows_across_sheets(name):
            if LONG_TEXT_SHEET in self._all:
                cells = [self._full_text(cell) for cell in cells]
            yield place, cells

    def _rows_across_sheets(self, name: str) -> Iterator[tuple[str, list[str]]]:
        """A sheet's rows, and those of the sheets in which an export went on past Excel's last row."""
        for part in self._all:
            if part == name or (part.startswith(name + MORE_ROWS) and self._continues_another(part)):
                prefix = f"sheet {quoted(part)}, " if len(self._all) > 1 else ""
                for number, cells in self._cells(part):
                    yield f"{prefix}row {number}", cells

    def _full_text(self, text: str) -> str:
        if not text.endswith("]") or not (marker := CONTINUED.search(text)):
            return text
        if self._long_texts is None:
            self._long_texts = defaultdict(list)
            for _, cells in self._rows_across_sheets(LONG_TEXT_SHEET):
                self._long_texts["".join(cells[:1])] += cells[1:2]
        if marker[1] not in self._long_texts:
            return BrokenCell(f"goes on in sheet “{LONG_TEXT_SHEET}”, where its text is missing.")
        return text[: marker.start()] + "".join(self._long_texts[marker[1]])

    def _cells(self, name: str) -> Iterator[tuple[int, list[str]]]:
        with _explaining_damage():
            uncalculated = self._scan_sheet(name)
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=True)
            if sheet.start is None:
                return
            left = sheet.start[1]
            # A cell that is merged downwards belongs to each of its rows.
            merged: dict[int, list[tuple[int, int]]] = defaultdict(list)
            for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
                merged[top].append((column - left, bottom))
            carried: dict[int, tuple[str, int]] = {}
            rows: Iterator[Any] = sheet.iter_rows(preserve_errors=True)
            for index, values in enumerate(rows):
                cells = [value if type(value) is str else _text(value) for value in values]
                for column in uncalculated.get(index, ()):
                    cells += [""] * (column - left + 1 - len(cells))
                    cells[max(column - left, 0)] = _NO_RESULT
                if any(cells):
                    for column, (text, bottom) in carried.items():
                        if index <= bottom:
                            cells[column] = text
                for column, bottom in merged.get(index, ()):
                    if 0 <= column < len(cells):
                        carried[column] = (cells[column], bottom)
                yield index + 1, cells

    def _scan_sheet(self, name: str) -> dict[int, list[int]]:
        """Refuse a sheet that would not fit in memory, and find the columns of each row's formulas without results."""
        rows = columns = 0
        uncalculated: dict[int, list[int]] = defaultdict(list)
        with zipfile.ZipFile(self._path) as archive, archive.open(self._parts[name]) as part:
            tail = b""
            while chunk := part.read(MEGABYTE):
                xml, tail = tail + chunk, chunk[-10_000:]
                positions = _POSITION.findall(xml)
                rows = max([rows, *map(int, {row for _, row in positions})])
                columns = max([columns, *map(_column_number, {letters for letters, _ in positions})])
                if rows * columns > MAX_SHEET_CELLS:
                    raise InputError(
                        f"Sheet {quoted(name)} spans more than {MAX_SHEET_CELLS:,} cells, which is the limit. "
                        "Delete stray cells far below or beside the table, or save it as CSV."
                    )
                if b"</f>" in xml:
                    for letters, row in _UNCALCULATED.findall(xml):
                        uncalculated[int(row) - 1].append(_column_number(letters) - 1)
        return uncalculated


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Where in the archive each sheet is."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: "xl/" + link.attrib["Target"].lstrip("/").removeprefix("xl/") for link in links}
    return {
        sheet.attrib["name"]: targets[link]
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for attribute, link in sheet.items()
        if attribute.endswith("}id")
    }


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _text(value: Any) -> str:
    match value:
        case bool():
            return "TRUE" if value else "FALSE"
        case float():
            # Excel shows 15 digits, which hides the noise in sums such as 0.1 + 0.2.
            return str(int(value)) if value.is_integer() else f"{Decimal(f'{value:.15g}'):f}"
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
        case CellError():
            return BrokenCell(f"shows the error {value.value}. Correct it in Excel.")
    return str(value)
