"""MLflow stores that are reached without a server, the embedded one above all."""

# mypy: allow-untyped-calls

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from scoring.tracking.server import watched

_SQLITE = "sqlite:///"
_CONNECT_SECONDS = 10


@cache
def open_database(uri: str, home: Path) -> Any:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from mlflow.tracking._tracking_service.utils import _get_store

    artifacts = (home / "mlflow-artifacts").as_uri()
    if not uri.startswith(_SQLITE):
        return watched(partial(_get_store, uri, artifacts), None, _CONNECT_SECONDS)
    with FileLock(home / "mlflow.lock"):
        if is_not_created_yet(uri):
            _create(_file(uri), artifacts)
        return SqlAlchemyStore(uri, artifacts)


def is_not_created_yet(uri: str) -> bool:
    """Whether this is a SQLite store that nothing has used yet."""
    return uri.startswith(_SQLITE) and not _file(uri).exists()


def _file(uri: str) -> Path:
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "")


def _create(file: Path, artifacts: str) -> None:
    """Built aside and then moved, because MLflow cannot finish a migration that was killed halfway."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    draft = file.with_name(f"{file.name}.draft")
    for leftover in ("", "-journal", "-wal", "-shm"):
        Path(f"{draft}{leftover}").unlink(missing_ok=True)
    SqlAlchemyStore(f"{_SQLITE}{draft}", artifacts).engine.dispose()
    with closing(sqlite3.connect(draft)) as database:
        # Readers and a writer then do not wait for each other.
        database.execute("PRAGMA journal_mode = WAL")
    draft.replace(file)


def insert_traces(store: Any, experiment: Any, infos: Sequence[Any]) -> None:
    """The rows that `start_trace` writes for new traces, in one transaction. A test holds the two equal."""
    from mlflow.store.tracking.dbmodels.models import SqlAssessments, SqlTraceInfo, SqlTraceMetadata, SqlTraceTag

    with store.ManagedSessionMaker(read_only=False) as session:
        for info in infos:
            tags = dict(info.tags)
            name = tags.pop("mlflow.traceName")
            metadata = info.trace_metadata | {"mlflow.trace.infoFinalized": "true"}
            assessments = [SqlAssessments.from_mlflow_entity(assessment) for assessment in info.assessments]
            for row in assessments:
                row.experiment_id, row.trace_timestamp_ms = int(info.experiment_id), info.request_time
            location = store.trace_store._get_trace_artifact_location_tag(experiment, info.trace_id)
            session.add(
                SqlTraceInfo(
                    request_id=info.trace_id,
                    experiment_id=info.experiment_id,
                    timestamp_ms=info.request_time,
                    execution_time_ms=info.execution_duration,
                    status=info.state.value,
                    request_preview=info.request_preview,
                    response_preview=info.response_preview,
                    trace_name=name,
                    tags=[location, *(SqlTraceTag(key=key, value=value) for key, value in tags.items())],
                    request_metadata=[SqlTraceMetadata(key=key, value=value) for key, value in metadata.items()],
                    assessments=assessments,
                )
            )
