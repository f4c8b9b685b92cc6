"""A folder of ADK's test files as one dataset, and the configs that ADK would find for them."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from scoring.core.errors import InputError
from scoring.core.outcomes import Row
from scoring.formats.files import ReadOptions, read_rows
from scoring.formats.tables.records import listing

CONFIG_NAME = "test_config.json"
_TEST_FILE, _EVAL_SET = ".test.json", ".evalset.json"
_ENDING = re.compile(r"\.(test|evalset)\.json$")

_log = logging.getLogger(__name__)


def is_folder(location: str) -> bool:
    """Tell whether a DATASET names a folder. Whatever is wrong with any other name is said when it is read."""
    with suppress(OSError):
        return bool(location) and Path(location).expanduser().is_dir()
    return False


def adk_files(location: str) -> list[Path]:
    """List the files of a DATASET that ADK would check: by their names, or as JSON beside a config."""
    path = Path(location).expanduser()
    if is_folder(location):
        return _case_files(path)
    with suppress(OSError):
        if _ENDING.search(path.name) or (path.suffix == ".json" and path.with_name(CONFIG_NAME).is_file()):
            return [path]
    return []


def _case_files(folder: Path) -> list[Path]:
    """List a folder's test files at any depth, as ADK does; or its eval sets, if it has no test files."""
    if files := _files_ending(folder, _TEST_FILE) or _files_ending(folder, _EVAL_SET):
        return files
    raise InputError(
        f"{folder.resolve().name}: This is a folder with no *{_TEST_FILE} or *{_EVAL_SET} files. "
        "Name one of the files in it."
    )


def folder_rows(folder: Path, options: ReadOptions) -> Iterator[Row]:
    """Yield the cases of all the folder's files, each tagged with its file."""
    files = _case_files(folder)
    if others := [
        file.relative_to(folder).as_posix() for file in _files_ending(folder, _EVAL_SET) if file not in files
    ]:
        _log.warning("As in ADK, only the folder's *%s files are read, and not %s.", _TEST_FILE, listing(others))
    names = [file.relative_to(folder).as_posix() for file in files]
    found = {name: list(read_rows(folder / name, options, name)) for name in names}
    files_with = Counter(case_id for rows in found.values() for case_id in {row.case.id for row in rows})
    for name, rows in found.items():
        stem = _ENDING.sub("", name)
        for row in rows:
            # An old test file is one case, which ADK names after the file.
            case_id = row.case.id or (stem if len(rows) == 1 else "")
            if row.case.id and files_with[case_id] > 1:
                case_id = f"{stem}/{case_id}"
            case = replace(row.case, id=case_id, tags={"file": stem} | row.case.tags)
            yield Row(case, row.outcome, f"{name} {row.place}")


def _files_ending(folder: Path, ending: str) -> list[Path]:
    found = []
    for place, folders, names in os.walk(folder, onerror=_refuse):
        # Neither ADK's own .adk nor a virtual environment holds the user's tests.
        folders[:] = [] if "pyvenv.cfg" in names else [name for name in folders if not name.startswith(".")]
        found += [Path(place, name) for name in names if name.endswith(ending) and not name.startswith(".")]
    return sorted(found)


def _refuse(error: OSError) -> None:
    raise InputError(f"The folder {error.filename} could not be read: {error.strerror}.")
