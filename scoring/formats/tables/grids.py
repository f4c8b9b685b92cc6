"""The cells of a spreadsheet or CSV file as a Table: which row is the header, and what each cell holds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from scoring.core.errors import InputError, placed
from scoring.core.text import quoted, readable
from scoring.formats.tables.columns import assign_roles, recognised_role
from scoring.formats.tables.records import Table, check_width, has_question
from scoring.formats.tables.sheets import csv_text
from scoring.formats.values import as_object, unpacked_if_possible

# How far down a header may be, below titles and notes.
TOP_ROWS = 20
# In our exports, this column holds the values that their cells can only approximate.
EXACT_COLUMN = "scoredeck_exact_values"
# A cell's text stays text, except in the columns where MLflow and Ragas keep lists and objects.
_STRUCTURED_COLUMNS = {
    *("inputs", "outputs", "request", "expected_facts", "guidelines", "retrieved_context"),
    *("contexts", "retrieved_contexts", "retrieval_context", "reference_contexts", "ground_truths"),
}


class BrokenCell(str):
    """A cell that has no value to read, such as #REF!. The text says why."""


def known_names(cells: Sequence[str], chosen: Mapping[str, str]) -> int:
    """Count the cells that are column names with a recognised or chosen role."""
    return sum(name in chosen or recognised_role(name) is not None for name in _filled(cells))


def _filled(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def header_index(top: Sequence[Sequence[str]], chosen: Mapping[str, str]) -> int:
    """Find which of the first rows names the columns."""
    wide = [index for index, cells in enumerate(top) if len(_filled(cells)) > 1]
    first_wide = wide[0] if wide else len(top)
    with_question = [index for index, cells in enumerate(top) if has_question(_filled(cells), chosen)]
    for index in with_question:
        if index == first_wide or known_names(top[index], chosen) > 1:
            return index
    if with_question and with_question[0] < first_wide:
        return with_question[0]
    return first_wide if wide else 0


def grid_table(grid: Iterable[tuple[str, Sequence[str]]], chosen: Mapping[str, str], *, ragged: bool) -> Table:
    """Turn rows of cells into a table, from its header down.

    `ragged` is for CSV, where a row longer than the header means that text was taken for a separator.
    """
    rows = ((place, cells) for place, cells in grid if any(map(str.strip, cells)))
    top = list(islice(rows, TOP_ROWS))
    if not top:
        return Table([], [])
    check_width(max(len(_filled(cells)) for _, cells in top))
    index = header_index([cells for _, cells in top], chosen)
    header = [cell.strip() for cell in top[index][1]]
    if any("\0" in name for name in header):
        raise InputError("This is not UTF-8 text. If it is UTF-16, pick that encoding (--encoding utf-16-le).")
    below = top[index + 1 :]
    # Empty columns at the right edge are left over from formatting.
    used = max(position for _, cells in top[index:] for position, cell in enumerate(cells, 1) if cell.strip())
    check_width(min(used, len(header)))
    names = _column_names(header[:used])
    columns = [name for name in names if name != EXACT_COLUMN]
    ignored = {name for name, role in assign_roles(columns, chosen).items() if role == "ignore"}
    reader = _RowReader(header, names, ignored, ragged)
    return Table(columns, reader.records(chain(below, rows)))


def _column_names(header: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, text in enumerate(header, 1):
        name = text = text or f"Unnamed column {position}"
        while name in names:
            copies[text] += 1
            name = f"{text} ({copies[text] + 1})"
        names[name] = None
    return list(names)


class _RowReader:
    def __init__(self, header: list[str], names: list[str], ignored: set[str], ragged: bool) -> None:
        self._header, self._names, self._ignored, self._ragged = header, names, ignored, ragged
        self._structured = [name for name in names if name.lower() in _STRUCTURED_COLUMNS]

    def records(self, rows: Iterable[tuple[str, Sequence[str]]]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each row's place and its values by column, skipping repeated headers and rows with nothing to read."""
        for place, cells in rows:
            texts = [cell.strip() for cell in cells]
            # Files that were joined end to end repeat their header.
            if texts[1:] == self._header[1:] and texts[0].lstrip("\ufeff") == self._header[0]:
                continue
            try:
                values = self._values(cells, texts)
            except InputError as error:
                raise placed(error, place) from None
            if not values.keys() <= self._ignored:
                yield place, values

    def _values(self, cells: Sequence[str], texts: list[str]) -> dict[str, Any]:
        if self._ragged and (spilled := _filled(texts[len(self._header) :])):
            raise InputError(
                f"There are more cells than columns, from {quoted(spilled[0])} on. "
                "Put double quotes around any cell that holds the separator."
            )
        if BrokenCell in map(type, cells):
            for name, cell in zip(self._names, cells, strict=False):
                if isinstance(cell, BrokenCell) and name not in self._ignored:
                    raise InputError(f"The cell in column {quoted(name)} {cell}")
        written = {name: text for name, text in zip(self._names, texts, strict=False) if text}
        exact = as_object(written.pop(EXACT_COLUMN, None), EXACT_COLUMN)
        values = written | {name: unpacked_if_possible(written[name]) for name in self._structured if name in written}
        for name, value in exact.items():
            if name != EXACT_COLUMN and name in self._names and _is_unedited(written.get(name, ""), value):
                values[name] = value
        return values


def _is_unedited(text: str, value: Any) -> bool:
    """False once someone has edited the cell, whose text then counts."""
    shown = readable(value)
    return text in (shown.strip(), csv_text(shown).strip())


def needs_exact_value(column: str, value: Any) -> bool:
    """Say whether reading this value's cell back would give anything else."""
    if not isinstance(value, str) or not value or csv_text(value) != value or value.strip() != value:
        return True
    return column.lower() in _STRUCTURED_COLUMNS and value[0] in "[{"
