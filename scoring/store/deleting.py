"""Deleting runs and datasets. They disappear at once; their rows, and then every trace in the files, follow."""

import json
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Table, delete, exc, exists, func, insert, select, update

from scoring.core.errors import InputError, ServiceError
from scoring.core.runs import Run
from scoring.store import runs, schema, unlisted
from scoring.store.database import engine, explained, reading, writing
from scoring.store.locking import BUSY_SECONDS, is_sqlite

_CASES_A_STEP = 10_000
_READERS_AWAITED_SECONDS = 3
_STILL_READ = "Something is still reading the store as it was, such as an export."


def hide(doomed: Sequence[Run], dataset_name: str | None = None) -> None:
    """Make runs, and every version of a dataset, disappear. `remove_rows` and `wipe` must follow."""
    with writing(alone=True) as connection:
        for run in doomed:
            if runs.is_being_worked_on(runs.locked_row(connection, run)):
                raise InputError(f"The run {run.spec.version} is still going. Cancel it first.")
            runs.change(connection, run, status="deleted", owner=None, rescoring_status=None)
        if dataset_name is not None:
            connection.execute(
                update(schema.datasets).where(schema.datasets.c.name == dataset_name).values(version=None)
            )
        connection.execute(insert(schema.unfinished_deletions).values(run_ids=json.dumps([run.id for run in doomed])))


def unfinished() -> dict[int, list[str]]:
    """List the deletions that have not been wiped yet: the ids of their runs, by their own number."""
    with reading() as connection:
        return {number: json.loads(ids) for number, ids in connection.execute(select(schema.unfinished_deletions))}


def remove_rows() -> None:
    """Remove all that is hidden, and the judges' replies that no other run used, in short transactions."""
    with reading() as connection:
        doomed = list(connection.scalars(select(schema.runs.c.number).where(schema.runs.c.status == "deleted")))
    for number in doomed:
        for table in (schema.results, schema.rescored_results, schema.live_outcomes, schema.begun_attempts):
            _delete_in_steps(table, number)
        with writing() as connection:
            for table in (schema.labels, schema.snapshots, schema.reply_uses):
                connection.execute(delete(table).where(table.c.run == number))
            connection.execute(delete(schema.runs).where(schema.runs.c.number == number))
    replies, uses = schema.judge_replies, schema.reply_uses.c
    with writing() as connection:
        used = exists().where(uses.subject == replies.c.subject, uses.key == replies.c.key)
        connection.execute(delete(replies).where(~used))
    unlisted.drop_dead_versions()


def wipe(deletions: Sequence[int]) -> None:
    """Write the store's files anew, since a database leaves what it deletes in its free space and its log."""
    with explained(), engine().connect() as connection:
        (_wipe_sqlite if is_sqlite(connection) else _wipe_postgres)(connection)
    with writing() as connection:
        connection.execute(delete(schema.unfinished_deletions).where(schema.unfinished_deletions.c.id.in_(deletions)))


def _delete_in_steps(table: Table, run_number: int) -> None:
    owned = table.c[0] == run_number
    with reading() as connection:
        last = connection.scalar(select(func.max(table.c.position)).where(owned))
    for start in range(0, 0 if last is None else last + 1, _CASES_A_STEP):
        with writing() as connection:
            connection.execute(delete(table).where(owned, table.c.position < start + _CASES_A_STEP))


def _wipe_sqlite(connection: Connection) -> None:
    # First too: a reader that outlasts this would make the rewriting useless.
    _empty_log(connection)
    connection.exec_driver_sql("VACUUM")
    _empty_log(connection)


def _empty_log(connection: Connection) -> None:
    deadline = time.monotonic() + _READERS_AWAITED_SECONDS
    # Short tries, as writers are kept out while it waits for readers.
    connection.exec_driver_sql("PRAGMA busy_timeout=100")
    try:
        while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            if time.monotonic() > deadline:
                raise ServiceError(_STILL_READ)
            time.sleep(0.05)
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")


def _wipe_postgres(connection: Connection) -> None:
    connection.execution_options(isolation_level="AUTOCOMMIT")
    # Everyone else queues behind a table's lock while it is waited for.
    connection.exec_driver_sql(f"SET lock_timeout = '{_READERS_AWAITED_SECONDS}s'")
    try:
        for table in schema.metadata.sorted_tables:
            connection.exec_driver_sql(f"VACUUM FULL {table.name}")
    except exc.OperationalError as error:
        cause: Any = error.orig
        if cause.sqlstate == "55P03":  # lock_not_available
            raise ServiceError(_STILL_READ) from error
        raise
    finally:
        connection.invalidate()
