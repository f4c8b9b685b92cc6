"""How large a dataset may be. docs/datasets.md states the same figures."""

from typing import Any

from scoring.core.errors import InputError

MEGABYTE = 1024 * 1024

MAX_FILE_BYTES = 2048 * MEGABYTE
# A file that is one JSON value is held in memory whole.
MAX_DOCUMENT_BYTES = 600 * MEGABYTE
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1000
MAX_NESTING = 100
# For one cell of a CSV file, and for one line of a CSV or JSON Lines file.
MAX_CELL_CHARACTERS = 20_000_000
# Ids and tag names are indexed, and PostgreSQL indexes about 2,700 bytes.
MAX_NAME_CHARACTERS = 500
MAX_UNPACKED_BYTES = 2048 * MEGABYTE
# A sheet is held as a rectangle from its first cell to its last, however little lies between.
MAX_SHEET_CELLS = 30_000_000

TOO_DEEP = f"Lists and objects are nested more than {MAX_NESTING} deep, which is the limit."
TOO_MANY_ROWS = f"There are more than {MAX_ROWS:,} rows, which is the limit. Split the file."
TOO_LONG = f"This holds more than {MAX_CELL_CHARACTERS:,} characters, which is the limit."


def check_size(size: int, limit: int, what: str) -> None:
    """Raise InputError, naming `what`, if a size in bytes is over the limit."""
    if size > limit:
        raise InputError(f"{what} is over the limit of {limit // MEGABYTE:,} MB. Split the file.")


def check_nesting(value: Any) -> None:
    """Raise InputError if lists and objects are nested deeper than the limit."""
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise InputError(TOO_DEEP)
