"""Deleting runs and datasets. They disappear at once; their rows, and then every trace in the files, follow."""

import json
import time
from collections.abc import Callable, Sequence

from sqlalchemy import Connection, Table, delete, exc, exists, func, insert, select, update

from scoring.core.errors import InputError, ServiceError
from scoring.core.runs import Run
from scoring.store import runs, schema, unlisted
from scoring.store.database import engine, explained, reading, writing
from scoring.store.locking import BUSY_SECONDS, is_lock_refusal, is_sqlite

_CASES_A_STEP = 10_000
_READERS_AWAITED_SECONDS = 3
_STILL_READ = "Something is still reading the store as it was, such as an export or an open transaction."


def hide(doomed: Sequence[Run], dataset_name: str | None = None) -> None:
    """Make runs, and every version of a dataset, disappear. `remove_rows` and `wipe` must follow."""
    with writing(alone=True) as connection:
        for run in [*doomed, *runs.fresh_tries_involving(doomed)]:
            if runs.is_being_worked_on(runs.locked_row(connection, run)):
                raise InputError(f"The run {run.spec.version} is still being scored. Cancel that first.")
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
    # Short tries, as writers are kept out while it waits for readers.
    connection.exec_driver_sql("PRAGMA busy_timeout=100")
    try:
        _outlast_readers(lambda: not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar())
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")


def _outlast_readers(have_ended: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _READERS_AWAITED_SECONDS
    while not have_ended():
        if time.monotonic() > deadline:
            raise ServiceError(_STILL_READ)
        time.sleep(0.05)


def _wipe_postgres(connection: Connection) -> None:
    execute = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
    after_deleting, small = execute("SELECT mod(txid_current(), 4294967296)").scalar(), schema.unfinished_deletions.name

    def deleted_rows_would_go() -> bool:
        """A rewrite keeps the rows that any older transaction on the server might see, and notes the oldest."""
        execute(f"VACUUM FULL {small}")
        oldest = f"SELECT relfrozenxid FROM pg_class WHERE oid = '{small}'::regclass"
        return bool(execute(f"SELECT age(({oldest})) <= age('{after_deleting}'::xid)").scalar())

    # Everyone else queues behind a table's lock while it is waited for.
    execute(f"SET lock_timeout = '{_READERS_AWAITED_SECONDS}s'")
    try:
        _outlast_readers(deleted_rows_would_go)
        for table in schema.metadata.sorted_tables:
            execute(f"VACUUM FULL {table.name}")
    except exc.OperationalError as error:
        if is_lock_refusal(error):
            raise ServiceError(_STILL_READ) from error
        raise
    finally:
        connection.invalidate()
