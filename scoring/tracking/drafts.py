"""The folder in which a run is made ready for the worker, and the lock that lets one writer at a time use it."""

import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from scoring.core import settings
from scoring.core.errors import ServiceError
from scoring.core.scores import Attempt
from scoring.tracking.run_fields import hex_id

ATTEMPTS_FILE = "traced.pickle"
# MLflow links at most this many traces to a run at once.
TRACES_AT_ONCE = 100
_BYTES_AT_ONCE = 4 * 2**20


@contextmanager
def draft_folder(run_id: str) -> Iterator[Path]:
    """Wait until nobody else is writing this run's copy, and lend a folder that is removed afterwards."""
    # Not in /tmp, which may be memory.
    folder = settings.home() / "publishing" / hex_id(run_id)
    try:
        folder.parent.mkdir(exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            folder.mkdir(exist_ok=True)
            try:
                yield folder
            finally:
                shutil.rmtree(folder)
    except OSError as error:
        raise ServiceError(f"The files for MLflow could not be written in {folder.parent}: {error}.") from error


def read_attempts(folder: Path) -> Iterator[list[Attempt]]:
    """Yield the attempts that were pickled into a draft, in batches that are small in number and in bytes."""
    size = (folder / ATTEMPTS_FILE).stat().st_size
    with (folder / ATTEMPTS_FILE).open("rb") as file:
        while (start := file.tell()) < size:
            batch: list[Attempt] = []
            while len(batch) < TRACES_AT_ONCE and file.tell() < min(size, start + _BYTES_AT_ONCE):
                batch.append(pickle.load(file))
            yield batch
