"""Looking after the store as a whole."""

from pathlib import Path

from scoring.core.actors import Actor
from scoring.services.acts import new_act, record
from scoring.store import copying, database


def open_store() -> None:
    """Open the store now, creating or upgrading it, so that a fault shows before anyone depends on it."""
    database.engine()


def back_up(actor: Actor, folder: Path) -> bool:
    """Copy the store into a new folder that can serve as a home. True if MLflow is embedded, and so is in it too."""
    with_mlflow = copying.back_up(folder)
    record(actor, "store.backup", str(folder.absolute()))
    return with_mlflow


def copy_to_postgres(actor: Actor, url: str) -> dict[str, int]:
    """Copy the SQLite store into an empty database, whole or not at all. Returns each table's number of rows."""
    return copying.copy_to_postgres(url, new_act(actor, "store.copy", "from SQLite"))
