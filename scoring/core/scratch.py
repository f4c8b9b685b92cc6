"""Files and folders that are needed only for a while, and that go even if their process is killed."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock

from scoring.core import settings


@contextmanager
def scratch_path(within: Path | None = None) -> Iterator[Path]:
    """Lend an unused path, in Scoredeck's home unless `within` names another folder, and remove what is put there."""
    clear_leftovers()
    _notes().mkdir(exist_ok=True)
    note = _notes() / f"{secrets.token_hex(12)}.note"
    path = (within or _notes()).absolute() / _name_for(note)
    # The system frees the lock when the process ends, which is how a leftover is known.
    with FileLock(note.with_suffix(".lock")):
        try:
            note.write_bytes(bytes(path.parent))
            yield path
        finally:
            _remove(path, note)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Lend an empty folder in Scoredeck's home, which unlike the system's is never held in memory."""
    with scratch_path() as folder:
        folder.mkdir()
        yield folder


def clear_leftovers() -> None:
    """Remove the scratch files of processes that were killed."""
    for note in _notes().glob("*.note"):
        with suppress(OSError), FileLock(note.with_suffix(".lock"), timeout=0):
            _remove(Path(os.fsdecode(note.read_bytes()), _name_for(note)), note)


def _notes() -> Path:
    return settings.home() / "scratch"


def _name_for(note: Path) -> str:
    return f".scoredeck-{note.stem}.part"


def _remove(path: Path, note: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    for file in (path, note, note.with_suffix(".lock")):
        with suppress(OSError):
            file.unlink()
