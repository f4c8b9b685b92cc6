"""Brings a store to this release's schema, safely when several processes start together."""

from contextlib import nullcontext
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect

from scoring.core.errors import InputError, ServiceError
from scoring.store.locking import lock_store
from scoring.store.schema import REVISION, metadata

MIGRATIONS = Path(__file__).with_name("migrations")
# Not Alembic's default name, so that another program's database is not taken for a newer store.
VERSION_TABLE = "scoredeck_version"


def bring_up_to_date(engine: Engine) -> None:
    embedded = engine.dialect.name == "sqlite"
    with engine.connect() as connection:
        revision = _revision(connection)
        if revision == REVISION and (
            not embedded or connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        ):
            return
    # Loaded only now, since opening a current store is on the path of every command.
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory
    from filelock import FileLock

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if revision is not None and revision not in known:
        raise ServiceError(
            f"This store was written by a newer Scoredeck (format {revision}; this release reads up to {REVISION}). "
            "Upgrade Scoredeck to open it. Nothing was changed."
        )
    # Switching to WAL does not wait for other connections as transactions do, hence the file lock.
    with FileLock(f"{engine.url.database}.lock") if embedded else nullcontext(), engine.begin() as connection:
        if embedded:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        lock_store(connection)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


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
