"""The tables. A change here needs a migration, and a new `REVISION`."""

from typing import Any

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, types

from scoring.store.encoding import storable

REVISION = "0001"

metadata = MetaData()


class Text(types.TypeDecorator[str]):
    impl = types.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and storable(value)


datasets = Table(
    "datasets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    # Null while its cases are being written.
    Column("version", Integer),
    Column("note", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("content_hash", Text, nullable=False),
    # Leaves out recorded answers, so two agent versions' files of the same cases share it.
    Column("cases_hash", Text, nullable=False),
    Column("facts", Text, nullable=False),
    Column("case_index", LargeBinary, nullable=False),
    # From an ADK config, for the form of the next run.
    Column("suggested_scorers", Text),
    Index("datasets_by_name", "name", "version", unique=True),
    sqlite_autoincrement=True,
)

cases = Table(
    "cases",
    metadata,
    Column("dataset", ForeignKey("datasets.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("experiment", Text, nullable=False),
    Column("dataset", ForeignKey("datasets.id"), nullable=False),
    Column("spec", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("pinned", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("status", Text, nullable=False),
    Column("message", Text, nullable=False),
    # Grows whenever results change; caches are keyed on it.
    Column("revision", Integer, nullable=False),
    Column("done", Integer, nullable=False),
    Column("done_at_start", Integer, nullable=False),
    Column("started_at", Double),
    Column("summary", Text),
    Column("usage", Text, nullable=False),
    Column("owner", Text),
    Column("process", Text),
    Column("heartbeat", Double, nullable=False),
    Column("cancel_requested", Boolean, nullable=False),
    Column("mlflow_run_id", Text),
    Column("published_edition", Text),
    Column("publish_error", Text, nullable=False),
    Column("publish_after", Double, nullable=False),
    Index("runs_by_id", "id", unique=True),
    Index("runs_by_experiment", "experiment"),
    sqlite_autoincrement=True,
)


def _outcome_table(name: str, owner: str) -> Table:
    return Table(
        name,
        metadata,
        Column("owner", ForeignKey(owner), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("repeat", Integer, primary_key=True),
        Column("seconds", Double),
        Column("input_tokens", Double),
        Column("output_tokens", Double),
        Column("model", Text),
        Column("body", Text, nullable=False),
    )


recorded_outcomes = _outcome_table("recorded_outcomes", "datasets.id")
live_outcomes = _outcome_table("live_outcomes", "runs.number")

results = Table(
    "results",
    metadata,
    Column("run", ForeignKey("runs.number"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("repeat", Integer, primary_key=True),
    Column("scorer", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("value", Double),
    Column("causes", Text, nullable=False),
    # The explanation and the detail.
    Column("body", Text, nullable=False),
    sqlite_with_rowid=False,
)

# A stopped run's results packed as arrays. Derived: a missing or stale one is rebuilt from the results.
snapshots = Table(
    "snapshots",
    metadata,
    Column("run", ForeignKey("runs.number"), primary_key=True, autoincrement=False),
    Column("revision", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

judge_replies = Table(
    "judge_replies",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

labels = Table(
    "labels",
    metadata,
    Column("run", ForeignKey("runs.number"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("repeat", Integer, primary_key=True),
    Column("reviewer", Text, primary_key=True),
    Column("is_right", Boolean, nullable=False),
    Column("comment", Text, nullable=False),
    # How the case was chosen for review.
    Column("queue", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("published", Boolean, nullable=False),
)

shares = Table(
    "shares",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
)
