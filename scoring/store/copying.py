"""Whole copies of a store as it stood at one moment: backups, and the move to PostgreSQL."""

import glob
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import structs
from sqlalchemy import Connection, Engine, Table, func, insert, literal, select, update

from scoring.core import settings
from scoring.core.actors import Act
from scoring.core.errors import InputError, ServiceError
from scoring.core.scratch import scratch_path
from scoring.store import runs, schema
from scoring.store.database import address_of, explained, one_moment, open_store
from scoring.store.locking import lock_store
from scoring.store.queries import insert_rows
from scoring.store.upgrade import copy_sqlite

_STORE = "scoredeck.db"
_MLFLOW = "mlflow.db"
_ARTIFACTS = "mlflow-artifacts"
_ROWS_AT_A_TIME = 250


def copy_to_postgres(url: str, act: Act | None = None) -> dict[str, int]:
    """Copy the SQLite store into an empty database, whole or not at all. Returns each table's number of rows.

    The act is recorded in the new store alone.
    """
    if address_of(url).drivername != "postgresql":
        raise InputError("Name a PostgreSQL database, as in postgresql://user@host/name.")
    # SCOREDECK_DATABASE_URL may already name the new database.
    file = _sqlite_file(settings.database_url()) or settings.home() / _STORE
    if not file.exists():
        raise InputError(f"There is no store at {file} to copy. SCOREDECK_HOME names its folder.")
    with _opened(f"sqlite:///{file}") as source, one_moment(source) as old:
        if going := [row.id for row in old.execute(select(schema.runs)) if runs.is_being_worked_on(row)]:
            raise InputError(f"Run {going[0]} is still going. Let it finish, or cancel it, and then copy the store.")
        with _opened(url) as target, target.begin() as new:
            tables = schema.metadata.sorted_tables
            new.exec_driver_sql(f"LOCK TABLE {', '.join(table.name for table in tables)} IN EXCLUSIVE MODE")
            if any(new.scalar(select(literal(1)).select_from(table).limit(1)) for table in tables):
                raise InputError("That database already holds a Scoredeck store. Name an empty one.")
            counts = _copy_tables(old, new)
            _disown_runs(new)
            for table in tables:
                _continue_numbering(new, table)
                new.exec_driver_sql(f"ANALYZE {table.name}")
            if act:
                new.execute(insert(schema.acts).values(structs.asdict(act)))
    return counts


def upgrade_backups() -> list[Path]:
    """List the copies of this store that upgrades have left."""
    file = _sqlite_file(settings.database_url())
    return sorted(file.parent.glob(f"{glob.escape(file.name)}.format-*.backup")) if file else []


def back_up(folder: Path) -> bool:
    """Make a folder that can serve as a SCOREDECK_HOME. True if MLflow is embedded, and so is in it too."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is already there. Name a new folder for the backup.")
    if folder.resolve().is_relative_to(settings.home() / _ARTIFACTS):
        raise InputError(f"{folder} is among the files that are backed up. Name a folder elsewhere.")
    file = _sqlite_file(settings.database_url())
    if file and not file.exists():
        raise InputError(f"There is no store at {file} to back up. SCOREDECK_HOME names its folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        # Built aside, so that a folder of this name is always a whole backup.
        with scratch_path(folder.parent) as draft:
            draft.mkdir(mode=0o700)
            # In this order, so that whatever the store counts as published is in MLflow's copy.
            _back_up_store(file, draft / _STORE)
            embedded = _back_up_mlflow(draft)
            draft.replace(folder)
    except (OSError, sqlite3.Error) as error:
        raise ServiceError(f"The backup could not be made: {error}.") from error
    return embedded


def _back_up_store(file: Path | None, copy: Path) -> None:
    with _opened(settings.database_url()) as source:
        if file:
            copy_sqlite(file, copy)
        with _opened(f"sqlite:///{copy}") as target, target.begin() as new:
            lock_store(new)
            if not file:
                with one_moment(source) as old:
                    _copy_tables(old, new)
            _disown_runs(new)
    Path(f"{copy}.lock").unlink(missing_ok=True)


def _back_up_mlflow(folder: Path) -> bool:
    file, artifacts = _sqlite_file(settings.tracking_uri()), settings.home() / _ARTIFACTS
    if file and file.exists():
        copy_sqlite(file, folder / _MLFLOW)
    if artifacts.exists():
        shutil.copytree(artifacts, folder / _ARTIFACTS, copy_function=_copy_unless_gone)
    return bool(file)


def _copy_unless_gone(source: str, target: str) -> None:
    with suppress(FileNotFoundError):
        shutil.copy2(source, target)


def _sqlite_file(url: str) -> Path | None:
    return Path(address_of(url).database or "") if url.startswith("sqlite") else None


@contextmanager
def _opened(url: str) -> Iterator[Engine]:
    engine = open_store(url)
    try:
        with explained():
            yield engine
    finally:
        engine.dispose()


def _copy_tables(old: Connection, new: Connection) -> dict[str, int]:
    counts = dict.fromkeys(schema.metadata.tables, 0)
    for table in schema.metadata.sorted_tables:
        # Its rows have many megabytes.
        step = 1 if table is schema.snapshots else _ROWS_AT_A_TIME
        for rows in old.execute(select(table).execution_options(yield_per=step)).partitions():
            insert_rows(new, table, [tuple(row) for row in rows])
            counts[table.name] += len(rows)
    return counts


def _disown_runs(copy: Connection) -> None:
    """No process works on a copy, so a run that was going shows there as interrupted."""
    copy.execute(update(schema.runs).values(owner=None, process=None, heartbeat=0))
    copy.execute(update(schema.datasets).values(process=None))


def _continue_numbering(connection: Connection, table: Table) -> None:
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(select(func.setval(sequence, func.coalesce(func.max(column), 0) + 1, False)))
