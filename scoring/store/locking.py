"""The store's write lock, and waiting for it in a way that can be seen and stopped."""

import logging
import sqlite3
import time
from typing import Any

from sqlalchemy import Connection, exc, func, select

from scoring.core.errors import ServiceError
from scoring.core.signals import stopping

# For a read. Only SQLite's recovery after a crash holds one up.
BUSY_SECONDS = 30
LONGEST_WAIT_SECONDS = 300
_LONGEST_WAIT_WHEN_STOPPING = 0.7
_SILENT_SECONDS = 1.0
_SECONDS_BETWEEN_NOTICES = 30
_POSTGRES_LOCK = 0x5C0DEC

_log = logging.getLogger(__name__)
_next_notice = 0.0


def is_sqlite(connection: Connection) -> bool:
    """Tell whether a connection is to SQLite, and not to PostgreSQL."""
    return connection.dialect.name == "sqlite"


def lock_store(connection: Connection) -> None:
    """Exclude everyone else who calls this, until the transaction ends."""
    global _next_notice
    started = time.monotonic()
    while not (_try_sqlite if is_sqlite(connection) else _try_postgres)(connection):
        now = time.monotonic()
        if now - started > (_LONGEST_WAIT_WHEN_STOPPING if stopping.is_set() else LONGEST_WAIT_SECONDS):
            raise ServiceError("Another program is keeping the store locked. Try again when it has finished.")
        if now - started > _SILENT_SECONDS and now > _next_notice:
            _next_notice = now + _SECONDS_BETWEEN_NOTICES
            _log.warning("Waiting for the store, which another program has locked to write to it.")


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
    taken = bool(connection.scalar(select(func.pg_try_advisory_xact_lock(_POSTGRES_LOCK))))
    if not taken:
        time.sleep(0.01)
    return taken
