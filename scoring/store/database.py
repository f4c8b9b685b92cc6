"""Connections and transactions. The store is wherever the environment says at the time of the call."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, make_url, select

from scoring.core import settings
from scoring.core.errors import InputError, ServiceError
from scoring.core.redaction import redact
from scoring.core.text import shorten
from scoring.store.upgrade import bring_up_to_date, lock_store

_SECONDS_TO_WAIT_FOR_A_WRITER = 120
_KEPT_LOG_BYTES = 64 * 2**20
_POSTGRES_OPTIONS = {"connect_timeout": 5, "client_encoding": "utf8"}
_NO_ROOM = re.compile(r"disk is full|No space left|disk I/O error|quota exceeded|File too large")
_engines: dict[str, Engine] = {}
_opening = threading.Lock()


def engine(url: str | None = None) -> Engine:
    url = url or settings.database_url()
    with _opening:
        if url not in _engines:
            _engines[url] = open_store(url)
        return _engines[url]


def open_store(url: str) -> Engine:
    """An engine of the caller's own, on a store that has this release's tables."""
    opened = _create_engine(address_of(url))
    try:
        with explained():
            bring_up_to_date(opened)
    except BaseException:
        opened.dispose()
        raise
    return opened


def address_of(url: str) -> URL:
    try:
        address = make_url(url)
    except (exc.ArgumentError, ValueError) as error:
        raise InputError("The database's address must be a URL such as postgresql://user@host/name.") from error
    backend = address.get_backend_name()
    if backend not in ("sqlite", "postgresql", "postgres"):
        raise InputError(f"Scoredeck stores results in SQLite or PostgreSQL, not in {backend}.")
    if backend == "sqlite" and address.database in (None, "", ":memory:"):
        raise InputError("A SQLite store must be a file, as in sqlite:////data/scoredeck.db.")
    return address.set(drivername="sqlite" if backend == "sqlite" else "postgresql")


@contextmanager
def reading() -> Iterator[Connection]:
    with explained(), engine().connect() as connection:
        yield connection


@contextmanager
def writing(*, alone: bool = False) -> Iterator[Connection]:
    """One transaction; keep it short. Those that pass `alone` also exclude each other on PostgreSQL."""
    with explained(), engine().begin() as connection:
        if alone or is_sqlite(connection):
            lock_store(connection)
        yield connection


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def insert_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], *, if_new: bool = False) -> None:
    """Insert tuples in column order, straight through the driver, which is several times faster."""
    if not rows:
        return
    target = "{} ({})".format(table.name, ", ".join(f'"{column.name}"' for column in table.columns))
    if is_sqlite(connection) or if_new:
        slots = ", ".join(["?" if is_sqlite(connection) else "%s"] * len(table.columns))
        conflict = " ON CONFLICT DO NOTHING" if if_new else ""
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({slots}){conflict}", list(rows))
        return
    import psycopg

    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:
        raise exc.DBAPIError.instance(None, None, error, psycopg.Error) from error


def contains(connection: Connection, column: Any, text: str) -> Any:
    """A match in any letter case."""
    # LIKE is much the faster, but ignores case for ASCII alone in SQLite, and in PostgreSQL's C locale.
    if all(letter.isascii() or letter.lower() == letter.upper() for letter in text):
        return (column.contains if is_sqlite(connection) else column.icontains)(text, autoescape=True)
    return column.regexp_match("".join(map(_in_any_case, text)))


def ping() -> None:
    with writing() as connection:
        connection.execute(select(1))


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except exc.IntegrityError:
        raise
    except exc.TimeoutError as error:
        raise ServiceError("The store is too busy to answer. Try again in a moment.") from error
    except exc.DBAPIError as error:
        cause = shorten(redact(str(error.orig)), 400).rstrip(".")
        if _NO_ROOM.search(cause):
            raise ServiceError(
                f"The store could not be written ({cause}). The disk is probably full: free some space and try "
                "again. Everything stored so far is safe, and a run can be resumed."
            ) from error
        raise ServiceError(f"The store cannot be used: {cause}.") from error


def _in_any_case(letter: str) -> str:
    forms = {letter, letter.lower(), letter.upper(), letter.casefold(), *("ς" * (letter.casefold() == "σ"))}
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"


def _create_engine(address: URL) -> Engine:
    if address.drivername == "sqlite":
        embedded = create_engine(address, connect_args={"timeout": _SECONDS_TO_WAIT_FOR_A_WRITER}, max_overflow=-1)
        event.listen(embedded, "connect", _configure_sqlite)
        return embedded
    options = {name: value for name, value in _POSTGRES_OPTIONS.items() if name not in address.query}
    try:
        return create_engine(address.set(drivername="postgresql+psycopg"), pool_pre_ping=True, connect_args=options)
    except ImportError as error:
        raise InputError("PostgreSQL needs Scoredeck's `postgres` extra: pip install '.[postgres]'.") from error


def _configure_sqlite(connection: Any, _record: Any) -> None:
    # The driver's own transactions begin without the write lock, and fail at once when they need it later.
    connection.isolation_level = None
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute(f"PRAGMA journal_size_limit={_KEPT_LOG_BYTES}")
