"""The file of a SQLite MLflow store, such as the embedded one. Only MLflow touches the tables in it."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

lazy from mlflow import MlflowClient

from scoring.core.errors import ServiceError
from scoring.tracking.connection import SQLITE

_BUSY_SECONDS = 20


def create(file: Path) -> None:
    """Build the store aside and then move it, because MLflow cannot finish a migration that was killed halfway."""
    drafts = file.with_name(f"{file.name}.drafts")
    shutil.rmtree(drafts, ignore_errors=True)
    drafts.mkdir(parents=True)
    # MLflow keeps its connection to a path for good, so the path is new and the file that is moved is a copy.
    draft = Path(tempfile.mkdtemp(dir=drafts)) / f"{file.name}.draft"
    MlflowClient(f"{SQLITE}{draft}")
    ready = shutil.copy(draft, drafts / "ready")
    with closing(sqlite3.connect(ready)) as database:
        # Readers and a writer then do not wait for each other.
        database.execute("PRAGMA journal_mode = WAL").fetchall()
    Path(ready).replace(file)
    shutil.rmtree(drafts)


def erase_deleted_rows(file: Path) -> None:
    """Rewrite the file and empty its log, since SQLite leaves the bytes of deleted rows in both."""
    with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)) as database:
        database.execute("VACUUM")
        busy, _, _ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise ServiceError(f"Another program is reading {file}, so deleted text is still in it. Try again later.")
