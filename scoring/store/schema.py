"""The tables. A change here needs a migration, and a new `REVISION`."""

from typing import Any

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, types

from scoring.store.encoding import storable

REVISION = "0003"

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
    # Null while its cases are being written, and again once it is deleted.
    Column("version", Integer),
    # The process that is writing it. A row with neither this nor a version is on its way out.
    Column("process", Text),
    Column("note", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("content_hash", Text, nullable=False),
    # Leaves out recorded answers, so two agent versions' files of the same cases share it.
    Column("cases_hash", Text, nullable=False),
    Column("facts", Text, nullable=False),
    # The ids of its pages, in order, as an array.
    Column("pages", LargeBinary),
    # From an ADK config, for the form of the next run.
    Column("suggested_scorers", Text),
    Index("datasets_by_name", "name", "version", unique=True),
    sqlite_autoincrement=True,
)

# A few hundred consecutive cases of a version, as arrays. Later versions of the dataset share the unchanged ones.
dataset_pages = Table(
    "dataset_pages",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("dataset", ForeignKey("datasets.id"), nullable=False),
    Column("case_ids", LargeBinary, nullable=False),
    Column("recording_ids", LargeBinary, nullable=False),
    Column("entries", LargeBinary, nullable=False),
    Column("tag_sets", Text, nullable=False),
    sqlite_autoincrement=True,
)


def _spending_columns() -> list[Column[Any]]:
    """The fields of `Spending`, in order."""
    numbers = "seconds input_tokens output_tokens priced_cost unpriced_tokens model_calls tool_calls"
    return [*(Column(name, Double) for name in numbers.split()), Column("outage", Boolean), Column("model", Text)]


def _content_table(name: str, *columns: Column[Any]) -> Table:
    """Each body once, however many datasets list it. Numbering keeps a file's rows together, as a hash would not."""
    return Table(
        name,
        metadata,
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("hash", LargeBinary, nullable=False),
        *columns,
        Column("body", Text, nullable=False),
        Index(f"{name}_by_hash", "hash", unique=True),
    )


stored_cases = _content_table("stored_cases")
# The outcomes that came with a dataset.
recordings = _content_table("recordings", *_spending_columns())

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
    Column("cancel_at_once", Boolean),
    Column("rescoring", Text),
    Column("rescoring_status", Text),
    Column("agent_fingerprint", Text),
    # Written with the summary, and out of date without it.
    Column("agent_usage", Text),
    # What was spent by the tries that ended in an outage and were played again.
    Column("dropped_tries", Text),
    # Only on a run of fresh tries: the ids of the baseline and the candidate, with a space between them.
    Column("settles", Text),
    Index("runs_by_id", "id", unique=True),
    Index("runs_by_experiment", "experiment"),
    sqlite_autoincrement=True,
)


def _attempt_key(run: str = "run") -> list[Column[Any]]:
    return [
        Column(run, ForeignKey("runs.number"), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("repeat", Integer, primary_key=True),
    ]


live_outcomes = Table(
    "live_outcomes", metadata, *_attempt_key("owner"), *_spending_columns(), Column("body", Text, nullable=False)
)
# Attempts that an agent may have acted on, and whose outcome is not stored.
begun_attempts = Table("begun_attempts", metadata, *_attempt_key())


def _result_table(name: str) -> Table:
    return Table(
        name,
        metadata,
        *_attempt_key(),
        Column("scorer", Text, primary_key=True),
        Column("state", Text, nullable=False),
        Column("value", Double),
        Column("causes", Text, nullable=False),
        # The explanation and the detail.
        Column("body", Text, nullable=False),
        sqlite_with_rowid=False,
    )


results = _result_table("results")
# A rescoring's results wait here until it has finished.
rescored_results = _result_table("rescored_results")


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

# A reply is deleted with the last run that used it.
reply_uses = Table(
    "reply_uses",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("run", ForeignKey("runs.number"), primary_key=True),
    Index("reply_uses_by_run", "run"),
    sqlite_with_rowid=False,
)

labels = Table(
    "labels",
    metadata,
    *_attempt_key(),
    Column("reviewer", Text, primary_key=True),
    Column("is_right", Boolean, nullable=False),
    Column("comment", Text, nullable=False),
    # How the case was chosen for review.
    Column("queue", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("published", Boolean, nullable=False),
)

experiment_rules = Table(
    "experiment_rules", metadata, Column("experiment", Text, primary_key=True), Column("body", Text, nullable=False)
)

shares = Table(
    "shares",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
)

acts = Table(
    "acts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    sqlite_autoincrement=True,
)

# Deletions whose text may still be somewhere in the store's files.
unfinished_deletions = Table(
    "unfinished_deletions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_ids", Text, nullable=False),
    sqlite_autoincrement=True,
)
