"""The right to write a run's results, which one process holds at a time."""

import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, delete, exists, func, or_, select

from scoring.core.errors import ScoredeckError
from scoring.core.runs import ACTIVE, Run, RunStatus
from scoring.core.spec import ScorerSpec
from scoring.store import processes, rescorings, runs, schema, spendings
from scoring.store.database import reading, writing
from scoring.store.results import count_begun

_HEAD_START_SECONDS = 10


class AlreadyRunning(ScoredeckError):
    pass


class LeaseLost(ScoredeckError):
    pass


class Lease(Struct):
    """If its run has a `rescoring`, the lease is for that, and leaves the run's own status alone."""

    run: Run
    token: str
    # How the work ended, once it has.
    ended_as: RunStatus | None = None

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[tuple[Connection, Any]]:
        """Open a transaction and lock the run's row, unless another process has taken the run over."""
        with writing(alone=alone) as connection:
            row = runs.locked_row(connection, self.run)
            if row.owner != self.token:
                raise LeaseLost(f"Another process has taken over run {self.run.id}.")
            yield connection, row

    def hand_to(self, pid: int) -> None:
        """Name the process that works on the run."""
        self.note(process=processes.identify(pid), heartbeat=time.time())

    def note(self, **columns: Any) -> None:
        """Set columns of the run's row."""
        with self.writing() as (connection, _):
            runs.change(connection, self.run, **columns)

    def beat(self) -> tuple[bool, bool]:
        """Show that the process lives. Returns whether someone has asked it to cancel, and whether at once."""
        with self.writing() as (connection, row):
            runs.change(connection, self.run, heartbeat=time.time())
            return bool(row.cancel_requested), bool(row.cancel_at_once)

    def take_turn(self, limit: float) -> bool:
        """Start running, unless `limit` runs are going or were waiting earlier."""
        # Asked first without the lock, so that waiting runs do not hold up those that are writing.
        if self.runs_ahead() >= limit:
            return False
        with self.writing(alone=True) as (connection, _):
            if self.runs_ahead() >= limit:
                return False
            status = {"rescoring_status" if self.run.rescoring else "status": "running"}
            runs.change(connection, self.run, **status, started_at=time.time(), done_at_start=self.run.progress.done)
            return True

    def runs_ahead(self) -> int:
        """Count the runs that are going, or have waited longer. Those that share a token count as one."""
        c, own = schema.runs.c, self.run.number
        status = func.coalesce(c.rescoring_status, c.status)
        ahead = or_(status == "running", (status == "queued") & (c.number < own))
        with reading() as connection:
            rows = connection.execute(select(schema.runs).where(ahead, c.owner != self.token)).all()
        return len({row.owner for row in rows if runs.is_being_worked_on(row)})

    def adopt_rescoring(self) -> None:
        """Make the rescoring's results the run's own."""
        with self.writing() as (connection, row):
            rescorings.adopt(connection, self.run, row)

    def release(self, status: RunStatus, message: str = "") -> None:
        """Record how the work ended, and let go of the run. A rescoring that was cancelled is dropped."""
        with self.writing() as (connection, row):
            if not self.run.rescoring:
                runs.change(connection, self.run, status=status, message=message)
            elif status in ("finished", "cancelled"):
                rescorings.drop(connection, self.run)
            else:
                rescorings.change(connection, self.run, row, message=message)
                runs.change(connection, self.run, rescoring_status=status)
            # This process publishes next, so background retries are kept away for a moment.
            later = time.time() + _HEAD_START_SECONDS
            runs.change(connection, self.run, owner=None, cancel_requested=False, publish_after=later)
        self.ended_as = status


def new_token() -> str:
    """Make the token of a lease, or of several that are worked on together."""
    return secrets.token_hex(8)


def claim(run: Run, *, scorers: Sequence[ScorerSpec] | None = None, token: str = "", **settings: Any) -> Lease:
    """Queue a run's next piece of work for this process. `settings` are changes to its specification.

    With `scorers`, that is to score the stored answers with them. Otherwise it is a rescoring that stopped, or else
    whatever the run is missing and whatever ended in a scorer error or an outage.
    """
    token = token or new_token()
    with writing() as connection:
        row = runs.locked_row(connection, run)
        if runs.is_being_worked_on(row):
            raise AlreadyRunning(f"Run {run.id} is already going.")
        run = runs.get(run.id)
        if scorers is not None:
            rescorings.drop(connection, run)
        elif run.rescoring:
            scorers = run.rescoring.scorers
        elif run.status == "finished" and not run.settles and not count_begun(run):
            scorers = rescorings.scorers_with_errors(connection, run)
        if scorers is None:
            _queue_whole_run(connection, run)
        else:
            rescorings.queue(connection, run, scorers)
        runs.change_spec(connection, run, **settings)
        signs_of_life = {"process": processes.identify(os.getpid()), "heartbeat": time.time()}
        runs.change(connection, run, owner=token, **signs_of_life, cancel_requested=False, cancel_at_once=False)
        return Lease(runs.get(run.id), token)


def request_cancel(run: Run, *, at_once: bool = False) -> None:
    """Ask the process that works on a run to stop. A rescoring that nobody works on is dropped."""
    with writing() as connection:
        row = runs.locked_row(connection, run)
        if row.rescoring and not runs.is_being_worked_on(row):
            rescorings.drop(connection, run)
            runs.change(connection, run, owner=None)
        elif (row.rescoring_status or row.status) in ACTIVE:
            runs.change(connection, run, cancel_requested=True, cancel_at_once=at_once or row.cancel_at_once)


def _queue_whole_run(connection: Connection, run: Run) -> None:
    results, begun = schema.results, schema.begun_attempts.c
    spendings.drop_outages(connection, run)
    unplayed = exists().where(
        begun.run == run.number, begun.position == results.c.position, begun.repeat == results.c.repeat
    )
    to_redo = (results.c.state == "error") | unplayed
    dropped = connection.execute(delete(results).where(results.c.run == run.number, to_redo)).rowcount
    counts = {"done": run.done - dropped, "revision": run.revision + bool(dropped)}
    runs.change(connection, run, status="queued", message="", summary=None, **counts)
