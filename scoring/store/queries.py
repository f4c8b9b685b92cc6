"""Bulk inserts and searches that work alike on SQLite and PostgreSQL."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Table, exc
lazy import psycopg

from scoring.store.encoding import to_json
from scoring.store.locking import is_sqlite

_ROWS_A_STATEMENT = 250


def insert_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], *, if_new: bool = False) -> None:
    """Insert tuples in column order, straight through the driver, which is several times faster."""
    target = "{} ({})".format(table.name, ", ".join(f'"{column.name}"' for column in table.columns))
    if is_sqlite(connection) or if_new:
        slots = "({})".format(", ".join([_slot(connection)] * len(table.columns)))
        conflict = " ON CONFLICT DO NOTHING" if if_new else ""
        # Many rows a statement, as a thread must wait for Python's lock after each statement.
        for some in in_steps(rows, _ROWS_A_STATEMENT):
            statement = f"INSERT INTO {target} VALUES {', '.join([slots] * len(some))}{conflict}"
            connection.exec_driver_sql(statement, tuple(chain.from_iterable(some)))
    elif rows:
        _copy_into_postgres(connection, target, rows)


def rows_with(connection: Connection, table: Table, columns: str, key: str, values: Sequence[Any]) -> list[Any]:
    """Select some columns of the rows whose `key` is among the values, straight through the driver."""
    slots = ", ".join([_slot(connection)] * len(values))
    query = f"SELECT {columns} FROM {table.name} WHERE {key} IN ({slots})"
    return list(connection.exec_driver_sql(query, tuple(values)).all()) if values else []


def among(column: Any, numbers: Sequence[int]) -> Any:
    """Make the condition that a column holds one of the numbers: a range, if they leave no gap."""
    if numbers and len(set(numbers)) == max(numbers) - min(numbers) + 1:
        return column.between(min(numbers), max(numbers))
    return column.in_(numbers)


def holds_text(connection: Connection, body: Any, text: str) -> Any:
    """Make the condition that a JSON column holds the text anywhere, in any letter case."""
    as_stored = to_json(text)[1:-1]
    # LIKE is much the faster, but ignores case for ASCII alone in SQLite, and in PostgreSQL's C locale.
    if all(letter.isascii() or letter.lower() == letter.upper() for letter in as_stored):
        return (body.contains if is_sqlite(connection) else body.icontains)(as_stored, autoescape=True)
    return body.regexp_match("".join(map(_in_any_case, as_stored)))


def in_steps[T](items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Cut a sequence into slices of at most `size`."""
    return (items[start : start + size] for start in range(0, len(items), size))


def _slot(connection: Connection) -> str:
    return "?" if is_sqlite(connection) else "%s"


def _copy_into_postgres(connection: Connection, target: str, rows: Sequence[tuple[Any, ...]]) -> None:
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:
        raise exc.DBAPIError.instance(None, None, error, psycopg.Error) from error


def _in_any_case(letter: str) -> str:
    forms = {letter, letter.lower(), letter.upper(), letter.casefold(), *("ς" * (letter.casefold() == "σ"))}
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
