"""The right to write a run's results, which one process holds at a time."""

import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, delete, or_, select

from scoring.core.errors import ScoredeckError
from scoring.core.spec import ScorerSpec
from scoring.store import processes, runs, schema
from scoring.store.database import reading, writing
from scoring.store.runs import ACTIVE, Run, RunStatus

_HEAD_START_SECONDS = 10


class AlreadyRunning(ScoredeckError):
    pass


class LeaseLost(ScoredeckError):
    pass


class Lease(Struct):
    run: Run
    token: str

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[tuple[Connection, Any]]:
        """A transaction and the run's row, unless another process has taken the run over."""
        with writing(alone=alone) as connection:
            row = runs.locked_row(connection, self.run)
            if row.owner != self.token:
                raise LeaseLost(f"Another process has taken over run {self.run.id}.")
            yield connection, row

    def hand_to(self, pid: int) -> None:
        with self.writing() as (connection, _):
            runs.change(connection, self.run, process=processes.identify(pid), heartbeat=time.time())

    def beat(self) -> bool:
        """Show that the process lives. True if someone has asked it to cancel."""
        with self.writing() as (connection, row):
            runs.change(connection, self.run, heartbeat=time.time())
            return bool(row.cancel_requested)

    def take_turn(self, limit: int) -> bool:
        """Start running, unless `limit` runs are going or were waiting earlier."""
        # Asked first without the lock, so that waiting runs do not hold up those that are writing.
        if self.runs_ahead() >= limit:
            return False
        with self.writing(alone=True) as (connection, row):
            if self.runs_ahead() >= limit:
                return False
            runs.change(connection, self.run, status="running", started_at=time.time(), done_at_start=row.done)
            return True

    def runs_ahead(self) -> int:
        c, own = schema.runs.c, self.run.number
        ahead = or_(c.status == "running", (c.status == "queued") & (c.number < own))
        with reading() as connection:
            rows = connection.execute(select(schema.runs).where(ahead, c.number != own)).all()
        return sum(map(runs.is_being_worked_on, rows))

    def release(self, status: RunStatus, message: str = "") -> None:
        with self.writing() as (connection, _):
            # This process publishes next, so background retries are kept away for a moment.
            ended = {"owner": None, "cancel_requested": False, "publish_after": time.time() + _HEAD_START_SECONDS}
            runs.change(connection, self.run, status=status, message=message, **ended)


def claim(run: Run, *, scorers: Sequence[ScorerSpec] | None = None, **settings: Any) -> Lease:
    """Queue the run for this process, and drop what is to be done again.

    That is every scorer error and, if `scorers` replaces the run's own, the results of those that changed.
    """
    token = secrets.token_hex(8)
    results = schema.results
    with writing() as connection:
        row = runs.locked_row(connection, run)
        if runs.is_being_worked_on(row):
            raise AlreadyRunning(f"Run {run.id} is already going.")
        redo = results.c.state == "error"
        if scorers is not None:
            settings["scorers"] = list(scorers)
            kept = [old.name for old in runs.read_spec(row.spec).scorers for new in scorers if _same_scores(old, new)]
            redo = or_(redo, results.c.scorer.not_in(kept))
        dropped = connection.execute(delete(results).where(results.c.run == run.number, redo)).rowcount
        runs.change_spec(connection, run, **settings)
        runs.change(
            connection,
            run,
            status="queued",
            message="",
            summary=None,
            done=row.done - dropped,
            revision=row.revision + bool(dropped or scorers is not None),
            owner=token,
            process=processes.identify(os.getpid()),
            heartbeat=time.time(),
            cancel_requested=False,
        )
    return Lease(runs.get(run.id), token)


def request_cancel(run: Run) -> None:
    with writing() as connection:
        if runs.locked_row(connection, run).status in ACTIVE:
            runs.change(connection, run, cancel_requested=True)


def _same_scores(old: ScorerSpec, new: ScorerSpec) -> bool:
    return old.name == new.name and old.measures_like(new)
