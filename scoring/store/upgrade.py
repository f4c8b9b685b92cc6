"""Brings a store to this release's schema, safely when several processes start together."""

import glob
import logging
import sqlite3
from contextlib import closing, nullcontext, suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, exc, inspect
lazy from alembic import command
lazy from alembic.config import Config
lazy from filelock import FileLock

from scoring.core.errors import InputError, ServiceError
from scoring.core.scratch import scratch_path
from scoring.store import processes
from scoring.store.locking import lock_store
from scoring.store.schema import REVISION, metadata

MIGRATIONS = Path(__file__).with_name("migrations")
# Not Alembic's default name, so that another program's database is not taken for a newer store.
VERSION_TABLE = "scoredeck_version"

_log = logging.getLogger(__name__)


def bring_up_to_date(engine: Engine) -> None:
    """Create or upgrade the tables in one transaction, so that a kill at any point leaves the store as it was."""
    embedded = engine.dialect.name == "sqlite"
    with engine.connect() as connection:
        revision = _revision(connection)
        if revision == REVISION and (
            not embedded or connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        ):
            return
    if revision not in (None, REVISION) and not any(MIGRATIONS.glob(f"versions/{glob.escape(revision or '')}_*.py")):
        raise ServiceError(
            f"This store was written by a newer Scoredeck (format {revision}; this release reads up to {REVISION}). "
            "Upgrade Scoredeck to open it. Nothing was changed."
        )
    if revision not in (None, REVISION):
        _log.warning("Upgrading the store to format %s. This happens once, and is safe to interrupt.", REVISION)
    file = Path(engine.url.database or "")
    # Switching to WAL does not wait for other connections as transactions do, hence the file lock.
    with FileLock(f"{file}.lock") if embedded else nullcontext(), engine.connect() as connection:
        if embedded:
            # It takes effect only in a new file. Large pages make imports quicker.
            connection.exec_driver_sql("PRAGMA page_size=16384")
            # It is only done, or fails, once its answer has been read.
            connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
        lock_store(connection)
        # Another process may have been quicker.
        revision = _revision(connection)
        if older := revision not in (None, REVISION):
            _prepare_upgrade(connection, file if embedded else None)
        (_create_tables if embedded and revision is None else _migrate)(connection)
        connection.commit()
        if older:
            if embedded:
                # Only to give the old tables' room back.
                with suppress(exc.DBAPIError):
                    connection.exec_driver_sql("VACUUM")
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
            _log.warning("The store is upgraded.")


def copy_sqlite(file: Path, copy: Path) -> None:
    """Copy a database in one step, which reads it as it stood at one moment and holds up no writer."""
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


def _create_tables(connection: Connection) -> None:
    """Loading Alembic would slow every first run."""
    metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO {VERSION_TABLE} VALUES ('{REVISION}')")


def _migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def _prepare_upgrade(connection: Connection, file: Path | None) -> None:
    held = "SELECT id, process, heartbeat FROM runs WHERE owner IS NOT NULL"
    for run_id, process, heartbeat in connection.exec_driver_sql(held).all():
        if processes.is_alive(process, heartbeat):
            raise ServiceError(
                f"The store needs an upgrade, but an earlier Scoredeck is still working on run {run_id}. "
                "Let it finish, or cancel it, and try again. Nothing was changed."
            )
    if file:
        backup = file.with_name(f"{file.name}.format-{_revision(connection)}.backup")
        _log.warning("Keeping a copy of it as it was in %s. Delete that when you no longer need it.", backup)
        try:
            with scratch_path(file.parent) as draft:
                draft.touch(mode=file.stat().st_mode)
                copy_sqlite(file, draft)
                draft.replace(backup)
        except (OSError, sqlite3.Error) as error:
            raise ServiceError(
                f"The store needs an upgrade, but could not be backed up first: {error}. "
                "Free four times its size on its disk, and try again. Nothing was changed."
            ) from error


def _revision(connection: Connection) -> str | None:
    tables = inspect(connection).get_table_names()
    if VERSION_TABLE in tables:
        return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if taken := sorted(metadata.tables.keys() & tables):
        raise InputError(
            f"This database has another program's table named {taken[0]}, perhaps MLflow's. "
            "Give Scoredeck a database of its own. Nothing was changed."
        )
    return None
