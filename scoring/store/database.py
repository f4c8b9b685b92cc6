"""Connections and transactions. The store is wherever the environment says at the time of the call."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, Table, create_engine, event, exc, func, make_url, select

from scoring import settings
from scoring.errors import InputError, ServiceError
from scoring.redaction import redact
from scoring.store.upgrade import bring_up_to_date, lock_store

_SECONDS_TO_WAIT_FOR_A_WRITER = 120
_engines: dict[str, Engine] = {}
_opening = threading.Lock()


def engine(url: str | None = None) -> Engine:
    url = url or settings.database_url()
    with _opening:
        if url not in _engines:
            with _explained():
                opened = _create_engine(url)
                bring_up_to_date(opened)
            _engines[url] = opened
        return _engines[url]


@contextmanager
def reading() -> Iterator[Connection]:
    with _explained(), engine().connect() as connection:
        yield connection


@contextmanager
def writing(*, alone: bool = False) -> Iterator[Connection]:
    """One transaction; keep it short. Those that pass `alone` also exclude each other on PostgreSQL."""
    with _explained(), engine().begin() as connection:
        if alone or is_sqlite(connection):
            lock_store(connection)
        yield connection


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def insert_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], *, if_new: bool = False) -> None:
    """Insert tuples in column order, straight through the driver: half the time of binding by name."""
    if rows:
        slots = ", ".join(["?" if is_sqlite(connection) else "%s"] * len(table.columns))
        conflict = " ON CONFLICT DO NOTHING" if if_new else ""
        names = ", ".join(f'"{column.name}"' for column in table.columns)
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({slots}){conflict}", list(rows))


def contains(connection: Connection, column: Any, text: str) -> Any:
    """A match in any letter case."""
    if not is_sqlite(connection):
        return column.icontains(text, autoescape=True)
    # SQLite's LIKE ignores case for ASCII alone, and is much faster than calling back into Python.
    if all(letter.isascii() or letter.lower() == letter.upper() for letter in text):
        return column.contains(text, autoescape=True)
    return func.casefold(column).contains(text.casefold(), autoescape=True)


def ping() -> None:
    with writing() as connection:
        connection.execute(select(1))


def _create_engine(url: str) -> Engine:
    try:
        address = make_url(url)
    except (exc.ArgumentError, ValueError) as error:
        raise InputError("SCOREDECK_DATABASE_URL is not a URL such as postgresql://user@host/name.") from error
    backend = address.get_backend_name()
    if backend == "sqlite":
        embedded = create_engine(address, connect_args={"timeout": _SECONDS_TO_WAIT_FOR_A_WRITER}, max_overflow=-1)
        event.listen(embedded, "connect", _configure_sqlite)
        return embedded
    if backend not in ("postgresql", "postgres"):
        raise InputError(f"Scoredeck stores results in SQLite or PostgreSQL, not in {backend}.")
    try:
        return create_engine(
            address.set(drivername="postgresql+psycopg"), pool_pre_ping=True, connect_args={"connect_timeout": 5}
        )
    except ImportError as error:
        raise InputError("PostgreSQL needs Scoredeck's `postgres` extra: pip install '.[postgres]'.") from error


def _configure_sqlite(connection: Any, _record: Any) -> None:
    # The driver's own transactions begin without the write lock, and fail at once when they need it later.
    connection.isolation_level = None
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA foreign_keys=ON")
    connection.create_function("casefold", 1, str.casefold, deterministic=True)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except exc.DatabaseError as error:
        if isinstance(error, exc.IntegrityError | exc.ProgrammingError):
            raise
        cause = redact(str(error.orig)).strip()
        if "full" in cause or "No space left" in cause or "disk I/O" in cause:
            raise ServiceError(
                f"The store could not be written ({cause}). The disk is probably full: free some space and try "
                "again. Everything stored so far is safe, and a run can be resumed."
            ) from error
        raise ServiceError(f"The store cannot be used: {cause}") from error
