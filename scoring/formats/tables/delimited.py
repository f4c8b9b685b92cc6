"""CSV and TSV files."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import TextIO

from scoring.core.errors import InputError, placed
from scoring.formats.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS, TOO_LONG
from scoring.formats.tables.grids import TOP_ROWS, grid_table, header_index, known_names
from scoring.formats.tables.records import Table, check_width
from scoring.formats.tables.sheets import EXCEL_COLUMNS
from scoring.formats.text_files import lines

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))

# Excel's way of stating the separator, on a first line.
_STATED_SEPARATOR = re.compile(r'"?sep=([,;|\t])"?\s*', re.IGNORECASE)


def read_delimited(file: TextIO, usual_separator: str, chosen: Mapping[str, str]) -> Table:
    """Read a CSV or TSV file as a table, with the separator that it states or that fits its first rows best."""
    if stated := _STATED_SEPARATOR.fullmatch(next(lines(file), "")):
        grid = _grid(islice(lines(file), 1, None), stated[1])
    else:
        separator = max(
            dict.fromkeys(usual_separator + ",;\t|"), key=lambda candidate: _separator_score(file, candidate, chosen)
        )
        grid = _grid(lines(file), separator)
    return grid_table(grid, chosen, ragged=True)


def _separator_score(file: TextIO, separator: str, chosen: Mapping[str, str]) -> tuple[int, int]:
    """How many column names this separator reveals, then how many rows it splits as it splits the header."""
    top: list[list[str]] = []
    with suppress(InputError):
        for _, cells in islice(_grid(lines(file), separator), TOP_ROWS * 2):
            if any(cells):
                top.append(cells[:MAX_COLUMNS])
    if not top:
        return 0, 0
    header = top[header_index(top, chosen)]
    return known_names(header, chosen), sum(len(cells) == len(header) > 1 for cells in top)


def _grid(text: Iterable[str], separator: str) -> Iterator[tuple[str, list[str]]]:
    number = 0
    try:
        for number, cells in enumerate(csv.reader(text, delimiter=separator, strict=True, skipinitialspace=True), 1):
            # Excel pads rows with empty cells, up to its own last column.
            if len(cells) > EXCEL_COLUMNS:
                check_width(len(cells))
            yield f"row {number}", cells
    except csv.Error as error:
        problem = (
            f"{TOO_LONG} A closing double quote may be missing."
            if "field limit" in str(error)
            else 'A cell starts with a double quote but does not end with one. Inside quotes, write " as "".'
        )
        raise placed(InputError(problem), f"row {number + 1}") from None
