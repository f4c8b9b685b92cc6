"""Runs: what was asked for, how far it got, and what people have noted on it."""

import os
import secrets
import time
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs
from sqlalchemy import Connection, Table, delete, func, insert, select, update

from scoring.core.errors import InputError
from scoring.core.identity import digest
from scoring.core.scores import Usage
from scoring.core.spec import RunSpec
from scoring.core.summary import Summary
from scoring.core.text import checked_name
from scoring.store import datasets, processes, schema
from scoring.store.database import reading, writing
from scoring.store.datasets import Dataset
from scoring.store.encoding import to_json
from scoring.store.schema import runs

# `interrupted` is never stored: it is a queued or running run whose process has gone.
RunStatus = Literal["queued", "running", "finished", "cancelled", "paused", "failed", "interrupted"]
ACTIVE = ("queued", "running")
LONGEST_NOTE = 10_000


class Run(Struct):
    number: int
    id: str
    spec: RunSpec
    dataset: Dataset
    note: str
    pinned: bool
    created_at: float
    status: RunStatus
    # Why it stopped, when it did not finish.
    message: str
    revision: int
    done: int
    done_at_start: int
    started_at: float | None
    # Missing while the run is going, and after it was killed.
    summary: Summary | None
    usage: Usage
    cancel_requested: bool
    mlflow_run_id: str | None
    published_edition: str | None
    publish_error: str

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def attempts(self) -> int:
        facts = self.dataset.facts
        return facts.cases * self.spec.repeats if self.spec.agent else facts.recordings + facts.unrecorded_cases

    @property
    def total(self) -> int:
        """The number of results when it is finished."""
        return self.attempts * len(self.spec.scorers)

    @property
    def seconds_left(self) -> float | None:
        new = self.done - self.done_at_start
        if self.status != "running" or not self.started_at or new <= 0:
            return None
        return (time.time() - self.started_at) / new * (self.total - self.done)

    @property
    def edition(self) -> str:
        """Changes with anything that a published copy or a report shows."""
        return f"{digest((self.revision, self.spec.version, self.spec.scorers, self.note)):016x}"

    @property
    def publishing_pending(self) -> bool:
        return self.spec.publish and self.status == "finished" and self.published_edition != self.edition

    @property
    def outcomes(self) -> tuple[Table, int]:
        """The table that holds its outcomes, and their owner there."""
        return (schema.live_outcomes, self.number) if self.spec.agent else (schema.recorded_outcomes, self.dataset.id)


read_spec = msgspec.json.Decoder(RunSpec).decode
_read_summary = msgspec.json.Decoder(Summary).decode
read_usage = msgspec.json.Decoder(Usage).decode
# Reading a row's values by name takes most of the time of listing a thousand runs.
_NAMES = runs.c.keys()
_DATASET, _STATUS = _NAMES.index("dataset"), _NAMES.index("status")


def create(spec: RunSpec) -> Run:
    """A new run is queued, with nobody working on it until it is claimed."""
    run_id, now = secrets.token_hex(5), time.time()
    blank = {"note": "", "message": "", "publish_error": "", "pinned": False, "cancel_requested": False}
    zero = {"revision": 0, "done": 0, "done_at_start": 0, "publish_after": 0}
    values = {"experiment": spec.experiment, "dataset": spec.dataset_id, "spec": to_json(spec), **blank, **zero}
    values["process"] = processes.identify(os.getpid())
    with writing() as connection:
        connection.execute(
            insert(runs).values(
                id=run_id, status="queued", created_at=now, heartbeat=now, usage=to_json(Usage()), **values
            )
        )
    return get(run_id)


def get(run_id: str) -> Run:
    found = find(runs.c.id == run_id) if run_id.isalnum() else []
    if not found:
        raise InputError(f"There is no run “{run_id}”. It may have been deleted.")
    return found[0]


def named(name: str) -> Run:
    """A run's id, or `EXPERIMENT/VERSION` for the newest run of that version."""
    if "/" not in name:
        return get(name)
    for run in listed():
        if name == f"{run.spec.experiment}/{run.spec.version}":
            return run
    raise InputError(f"No run matches “{name}” as EXPERIMENT/VERSION.")


def listed(experiment: str | None = None) -> list[Run]:
    return find() if experiment is None else find(runs.c.experiment == experiment)


def unfinished() -> list[Run]:
    return find(runs.c.status.in_(ACTIVE))


def recent_finished(experiment: str, count: int) -> list[Run]:
    """The newest finished runs, and the pinned ones however old."""
    finished = runs.c.experiment == experiment, runs.c.status == "finished"
    newest = select(runs.c.number).where(*finished).order_by(runs.c.number.desc()).limit(count)
    return find(*finished, runs.c.pinned | runs.c.number.in_(newest))


def find(*conditions: Any) -> list[Run]:
    """Newest first."""
    query = select(runs).where(runs.c.status != "deleted", *conditions).order_by(runs.c.number.desc())
    with reading() as connection:
        rows = connection.execute(query).all()
        signs_of_life = ((row.process, row.heartbeat) for row in rows if row[_STATUS] in ACTIVE)
        gone = {sign for sign in signs_of_life if not processes.is_alive(*sign)}
        if gone:
            # A process may have finished its run, and left, between the reading and the look for it.
            rows = connection.execute(query).all()
    used = {d.id: d for d in datasets.find(schema.datasets.c.id.in_({row[_DATASET] for row in rows}))} if rows else {}
    return [_as_run(dict(zip(_NAMES, row, strict=True)), used, gone) for row in rows]


def versions(experiment: str) -> list[str]:
    with reading() as connection:
        specs = connection.scalars(select(runs.c.spec).where(runs.c.experiment == experiment)).all()
    return [read_spec(spec).version for spec in specs]


def experiments() -> list[str]:
    """The most recently used first."""
    query = select(runs.c.experiment).where(runs.c.status != "deleted").group_by(runs.c.experiment)
    with reading() as connection:
        return list(connection.scalars(query.order_by(func.max(runs.c.number).desc())))


def rename(run: Run, version: str, note: str) -> None:
    if len(note) > LONGEST_NOTE:
        raise InputError(f"A note can have up to {LONGEST_NOTE:,} characters.")
    version = checked_name(version, "version name")
    with writing() as connection:
        change_spec(connection, run, version=version)
        change(connection, run, note=note)


def pin(run: Run, pinned: bool = True) -> None:
    """An experiment has one baseline for each dataset."""
    with writing(alone=True) as connection:
        if pinned:
            baselines = find(runs.c.experiment == run.spec.experiment, runs.c.pinned)
            rivals = [other.number for other in baselines if other.dataset.same_as(run.dataset)]
            connection.execute(update(runs).where(runs.c.number.in_(rivals)).values(pinned=False))
        change(connection, run, pinned=pinned)


def remove(run: Run) -> None:
    """It disappears at once, and its rows follow in steps. Its dataset and its copy in MLflow stay."""
    with writing() as connection:
        if is_being_worked_on(locked_row(connection, run)):
            raise InputError("This run is still going. Cancel it first.")
        change(connection, run, status="deleted", owner=None)
    # Also finishes any deletion that was killed half-way.
    with reading() as connection:
        doomed = connection.execute(select(runs.c.number, runs.c.dataset).where(runs.c.status == "deleted")).all()
    for number, dataset_id in doomed:
        count = datasets.get(dataset_id).facts.cases
        datasets.delete_in_steps(schema.results, schema.results.c.run == number, count)
        datasets.delete_in_steps(schema.live_outcomes, schema.live_outcomes.c.owner == number, count)
        with writing() as connection:
            for table in (schema.labels, schema.snapshots):
                connection.execute(delete(table).where(table.c.run == number))
            connection.execute(delete(runs).where(runs.c.number == number))


def record_publication(run: Run, mlflow_run_id: str) -> None:
    with writing() as connection:
        change(
            connection,
            run,
            mlflow_run_id=mlflow_run_id,
            published_edition=run.edition,
            publish_error="",
            publish_after=0,
        )


def postpone_publication(run: Run, seconds: float, *, error: str | None = None, if_due: bool = False) -> bool:
    """Keep background retries away for a while. With `if_due`, only one caller wins."""
    now = time.time()
    values = {"publish_after": now + seconds} | ({} if error is None else {"publish_error": error})
    due = [runs.c.publish_after <= now] if if_due else []
    with writing() as connection:
        return bool(connection.execute(update(runs).where(runs.c.number == run.number, *due).values(values)).rowcount)


def locked_row(connection: Connection, run: Run) -> Any:
    query = select(runs).where(runs.c.number == run.number, runs.c.status != "deleted").with_for_update()
    row = connection.execute(query).first()
    if row is None:
        raise InputError(f"Run {run.id} has been deleted.")
    return row


def change(connection: Connection, run: Run, **values: Any) -> None:
    connection.execute(update(runs).where(runs.c.number == run.number).values(values))


def change_spec(connection: Connection, run: Run, **fields: Any) -> None:
    stored = read_spec(locked_row(connection, run).spec)
    change(connection, run, spec=to_json(structs.replace(stored, **fields)))


def is_being_worked_on(row: Any) -> bool:
    return row.status in ACTIVE and row.owner is not None and processes.is_alive(row.process, row.heartbeat)


def _as_run(row: dict[str, Any], used: dict[int, Dataset], gone: set[tuple[str | None, float]]) -> Run:
    if row["status"] in ACTIVE and (row["process"], row["heartbeat"]) in gone:
        row["status"] = "interrupted"
    row.update(
        spec=read_spec(row["spec"]),
        dataset=used[row["dataset"]],
        summary=row["summary"] and _read_summary(row["summary"]),
        usage=read_usage(row["usage"]),
    )
    return Run(*map(row.__getitem__, Run.__struct_fields__))
