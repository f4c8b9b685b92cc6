"""Writing a small file and reading it."""

import json

import openpyxl
import pytest

from scoring.core.errors import InputError
from scoring.formats.files import ReadOptions, read_rows


def saved(folder, name, content):
    """Bytes and text are saved as they are, rows as a workbook, and anything else as JSON."""
    path = folder / name
    if name.endswith(".xlsx") and isinstance(content, list):
        book = openpyxl.Workbook()
        for row in content:
            book.active.append(row)
        book.save(path)
        return path
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, **options):
    return list(read_rows(path, ReadOptions(**options)))


def refusal(path, **options):
    with pytest.raises(InputError) as raised:
        read(path, **options)
    return str(raised.value)


def contents(rows):
    return [(row.case, row.outcome) for row in rows]
