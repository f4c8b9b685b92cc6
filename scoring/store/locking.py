"""The store's write lock, and waiting for it in a way that can be seen and stopped."""

import sqlite3
import time
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, exc, func, select

from scoring.core.errors import ServiceError
from scoring.core.notices import notify
from scoring.core.signals import stopping
from scoring.store.schema import metadata

# For a read. Only SQLite's recovery after a crash holds one up.
BUSY_SECONDS = 30
LONGEST_WAIT_SECONDS = 300
_LONGEST_WAIT_WHEN_STOPPING = 0.7
_SILENT_SECONDS = 2.0
_POSTGRES_LOCK = 0x5C0DEC


def is_sqlite(connection: Connection) -> bool:
    """Tell whether a connection is to SQLite, and not to PostgreSQL."""
    return connection.dialect.name == "sqlite"


def lock_store(connection: Connection) -> None:
    """Exclude everyone else who calls this, until the transaction ends."""
    _wait_for(_try_sqlite if is_sqlite(connection) else _try_postgres, connection)


def begin_writing(connection: Connection) -> None:
    """Take, as a transaction's first step, the locks that its writes would otherwise wait for unseen."""
    _wait_for(_try_sqlite if is_sqlite(connection) else _try_postgres_tables, connection)


def _wait_for(try_lock: Callable[[Connection], bool], connection: Connection) -> None:
    started, told = time.monotonic(), False
    while not try_lock(connection):
        time.sleep(0.01)
        now = time.monotonic()
        if now - started > (_LONGEST_WAIT_WHEN_STOPPING if stopping.is_set() else LONGEST_WAIT_SECONDS):
            raise ServiceError("Another program is keeping the store locked. Try again when it has finished.")
        if now - started > _SILENT_SECONDS and not told:
            told = True
            notify("Waiting for the store, which another program has locked to write to it.")


def _try_sqlite(connection: Connection) -> bool:
    """A short try, as Python handles no signal while SQLite waits."""
    driver: Any = connection.connection.driver_connection
    driver.execute("PRAGMA busy_timeout=100")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    except exc.OperationalError as error:
        if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    finally:
        driver.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")
    return True


def _try_postgres(connection: Connection) -> bool:
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(_POSTGRES_LOCK))))


def _try_postgres_tables(connection: Connection) -> bool:
    """Writers do not exclude each other in this mode. A table that is being rewritten does."""
    try:
        connection.exec_driver_sql(f"LOCK TABLE {', '.join(metadata.tables)} IN ROW EXCLUSIVE MODE NOWAIT")
    except exc.OperationalError as error:
        if not is_lock_refusal(error):
            raise
        connection.exec_driver_sql("ROLLBACK AND CHAIN")
        return False
    return True


def is_lock_refusal(error: exc.OperationalError) -> bool:
    """Tell whether PostgreSQL gave up on a lock, as it was asked to."""
    return getattr(error.orig, "sqlstate", None) == "55P03"
