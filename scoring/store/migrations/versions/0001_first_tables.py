"""The first tables."""

from typing import Any

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def required(kind: Any, *names: str) -> list[Column[Any]]:
    """Make columns that must have a value."""
    return [Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> list[Column[Any]]:
    """Make columns that may be null."""
    return [Column(name, kind) for name in names]


def key(kind: Any, *names: str) -> list[Column[Any]]:
    """Make columns of the primary key."""
    return [Column(name, kind, primary_key=True) for name in names]


def owned_by(name: str, owner: str) -> Column[int]:
    """Make a column of the primary key that refers to another table."""
    return Column(name, Integer, ForeignKey(owner), primary_key=True, autoincrement=False)


def upgrade() -> None:
    """Create the tables."""
    op.create_table(
        "datasets",
        *key(Integer, "id"),
        *optional(Integer, "version"),
        *optional(Text, "suggested_scorers"),
        *required(Double, "created_at"),
        *required(Text, "name", "note", "content_hash", "cases_hash", "facts"),
        *required(LargeBinary, "case_index"),
        sqlite_autoincrement=True,
    )
    op.create_index("datasets_by_name", "datasets", ["name", "version"], unique=True)
    op.create_table("cases", owned_by("dataset", "datasets.id"), *key(Integer, "position"), *required(Text, "body"))
    op.create_table(
        "runs",
        *key(Integer, "number"),
        Column("dataset", Integer, ForeignKey("datasets.id"), nullable=False),
        *required(Text, "id", "experiment", "spec", "note", "status", "message", "usage", "publish_error"),
        *required(Boolean, "pinned", "cancel_requested"),
        *required(Integer, "revision", "done", "done_at_start"),
        *required(Double, "created_at", "heartbeat", "publish_after"),
        *optional(Double, "started_at"),
        *optional(Text, "summary", "owner", "process", "mlflow_run_id", "published_edition"),
        sqlite_autoincrement=True,
    )
    op.create_index("runs_by_id", "runs", ["id"], unique=True)
    op.create_index("runs_by_experiment", "runs", ["experiment"])
    for name, owner in (("recorded_outcomes", "datasets.id"), ("live_outcomes", "runs.number")):
        op.create_table(
            name,
            owned_by("owner", owner),
            *key(Integer, "position", "repeat"),
            *optional(Double, "seconds", "input_tokens", "output_tokens"),
            *optional(Text, "model"),
            *required(Text, "body"),
        )
    op.create_table(
        "results",
        owned_by("run", "runs.number"),
        *key(Integer, "position", "repeat"),
        *key(Text, "scorer"),
        *optional(Double, "value"),
        *required(Text, "state", "causes", "body"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "snapshots", owned_by("run", "runs.number"), *required(Integer, "revision"), *required(LargeBinary, "body")
    )
    op.create_table("judge_replies", *key(Text, "subject", "key"), *required(LargeBinary, "body"))
    op.create_table(
        "labels",
        owned_by("run", "runs.number"),
        *key(Integer, "position", "repeat"),
        *key(Text, "reviewer"),
        *required(Boolean, "is_right", "published"),
        *required(Text, "comment", "queue"),
        *required(Double, "created_at"),
    )
    op.create_table(
        "shares",
        *key(Text, "token_hash"),
        *required(Text, "subject"),
        *required(Double, "created_at"),
        *optional(Double, "expires_at"),
    )
