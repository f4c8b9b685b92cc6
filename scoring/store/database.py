"""Connections and transactions. The store is wherever the environment says at the time of the call."""

import re
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url, select

from scoring.core import settings
from scoring.core.errors import InputError, ServiceError
from scoring.core.redaction import redact
from scoring.core.scratch import clear_leftovers
from scoring.core.signals import interrupt_deferred
from scoring.core.text import shorten
from scoring.store.locking import BUSY_SECONDS, begin_writing, is_sqlite, lock_store
from scoring.store.upgrade import bring_up_to_date

_CACHE_KILOBYTES = 32_000
_KEPT_LOG_BYTES = 64 * 2**20
_POSTGRES_OPTIONS = {"connect_timeout": 5, "client_encoding": "utf8"}
_NO_ROOM = re.compile(r"disk is full|No space left|disk I/O error|quota exceeded|File too large")
_engines: dict[str, Engine] = {}
_opening = threading.Lock()
_transaction: ContextVar[Connection | None] = ContextVar("transaction", default=None)
_one_moment: ContextVar[Connection | None] = ContextVar("one_moment", default=None)


def engine(url: str | None = None) -> Engine:
    """Return this process's engine for the store, opening and upgrading the store the first time."""
    url = url or settings.database_url()
    with _opening:
        if url not in _engines:
            clear_leftovers()
            _engines[url] = open_store(url)
        return _engines[url]


def open_store(url: str) -> Engine:
    """Make an engine of the caller's own, and bring its store up to this release's format."""
    opened = _create_engine(address_of(url))
    try:
        with explained():
            bring_up_to_date(opened)
    except BaseException:
        opened.dispose()
        raise
    return opened


def address_of(url: str) -> URL:
    """Parse a store's URL, and refuse one that cannot be a store."""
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
    """Lend a connection to read with: that of the enclosing `writing` or `one_moment`, if there is one."""
    with explained():
        if enclosing := _transaction.get() or _one_moment.get():
            yield enclosing
        else:
            with engine().connect() as connection:
                yield connection


@contextmanager
def one_moment(source: Engine | None = None) -> Iterator[Connection]:
    """Make every read within see the store as it stood at the first. It holds up no writer."""
    with explained(), (source or engine()).connect() as connection:
        if is_sqlite(connection):
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        token = _one_moment.set(connection)
        try:
            yield connection
        finally:
            _one_moment.reset(token)


def from_one_moment[T](read: Callable[[], Iterable[T]]) -> Iterator[T]:
    """Yield what `read` yields within `one_moment`, while the caller's own reads go on seeing the present."""

    def items() -> Generator[T]:
        with one_moment():
            yield from read()

    apart, reader = Context(), items()
    try:
        yield from iter(lambda: apart.run(next, reader, reader), reader)  # type: ignore[misc]
    finally:
        apart.run(reader.close)


@contextmanager
def writing(*, alone: bool = False) -> Iterator[Connection]:
    """Open a transaction, or join the enclosing one. Keep it short: on SQLite it excludes every other writer.

    On PostgreSQL, those that pass `alone` exclude each other.
    """
    if enclosing := _transaction.get():
        if alone and not is_sqlite(enclosing):
            lock_store(enclosing)
        yield enclosing
        return
    store = engine()
    # A database driver that is interrupted may keep its lock, or be unable to roll back.
    with interrupt_deferred(), explained(), store.begin() as connection:
        begin_writing(connection)
        if alone and not is_sqlite(connection):
            lock_store(connection)
        token = _transaction.set(connection)
        try:
            yield connection
        finally:
            _transaction.reset(token)


def ping() -> None:
    """Check that the store can be written to."""
    with writing() as connection:
        connection.execute(select(1))


@contextmanager
def explained() -> Iterator[None]:
    """Turn the database's failures into a ServiceError that says what to do."""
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


def _create_engine(address: URL) -> Engine:
    if address.drivername == "sqlite":
        embedded = create_engine(address, connect_args={"timeout": BUSY_SECONDS}, max_overflow=-1)
        event.listen(embedded, "connect", _configure_sqlite)
        event.listen(embedded, "handle_error", _keep_connection)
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
    connection.execute(f"PRAGMA cache_size=-{_CACHE_KILOBYTES}")


def _keep_connection(context: Any) -> None:
    """SQLAlchemy would drop a connection after a second Ctrl-C, and one with a cursor left open keeps its lock."""
    if isinstance(context.original_exception, KeyboardInterrupt):
        context.is_disconnect = False
