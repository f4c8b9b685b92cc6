"""Opening a text file, and reading its lines within the limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from scoring.core.errors import InputError, placed
from scoring.core.text import quoted
from scoring.formats.limits import MAX_CELL_CHARACTERS, TOO_LONG

ENCODINGS = {
    "utf-8-sig": "UTF-8",
    "cp932": "Japanese (Shift-JIS)",
    "gb18030": "Simplified Chinese (GBK, GB18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp949": "Korean (EUC-KR)",
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp874": "Thai (Windows-874)",
    "mac-roman": "Western European (old Mac)",
    "utf-16": "UTF-16 (Excel's “Unicode Text”)",
}
PICK_ENCODING = (
    "Pick the encoding that it was saved in (on the command line: --encoding), or save it as UTF-8. Excel saves "
    "Shift-JIS (cp932) in Japan, GBK (gb18030) in China, cp1252 in Western Europe, and “Unicode Text” as utf-16."
)


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open a text file, and turn an unknown or wrong encoding into an InputError."""
    try:
        file = path.open(encoding=encoding, newline="")
    except LookupError, ValueError:
        raise InputError(f"{quoted(encoding)} is not an encoding. Try one of: {', '.join(ENCODINGS)}.") from None
    try:
        with file:
            yield file
    except UnicodeError:
        raise InputError(
            f"The text is not in the encoding {ENCODINGS.get(encoding, encoding)}. {PICK_ENCODING}"
        ) from None


def lines(file: TextIO) -> Iterator[str]:
    """Yield a file's lines from its start, without a byte-order mark. Refuse a line that is over the limit."""
    file.seek(0)
    number = 0
    while line := file.readline(MAX_CELL_CHARACTERS + 1):
        number += 1
        if len(line) > MAX_CELL_CHARACTERS:
            raise placed(InputError(TOO_LONG), f"line {number}")
        yield line.removeprefix("\ufeff") if number == 1 else line
