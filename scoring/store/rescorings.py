"""Scoring a run's stored answers again. The new results are kept apart, and replace the old in one step."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from scoring.core.runs import ACTIVE, Rescoring, Run
from scoring.core.spec import ScorerSpec
from scoring.store import runs
from scoring.store.encoding import to_json
from scoring.store.schema import live_outcomes, rescored_results, results


def still_valid(run: Run, scorers: Sequence[ScorerSpec]) -> ColumnElement[bool]:
    """Make the condition for those of a run's results that these scorers need not work out again."""
    same = [old.name for old in run.spec.scorers for new in scorers if old.name == new.name and old.measures_like(new)]
    return (results.c.run == run.number) & results.c.scorer.in_(same) & (results.c.state != "error")


def scorers_with_errors(connection: Connection, run: Run) -> list[ScorerSpec]:
    """List the run's scorers that have a result in error."""
    query = select(results.c.scorer).where(results.c.run == run.number, results.c.state == "error").distinct()
    names = set(connection.scalars(query))
    return [scorer for scorer in run.spec.scorers if scorer.name in names]


def queue(connection: Connection, run: Run, scorers: Sequence[ScorerSpec]) -> None:
    """Note a rescoring on the run. Of the results that it has so far, those in error are to be done again."""
    own = rescored_results.c.run == run.number
    connection.execute(delete(rescored_results).where(own, rescored_results.c.state == "error"))
    answered = _count(connection, live_outcomes.c.owner == run.number) if run.spec.agent else run.attempts
    done = _count(connection, own) + _count(connection, still_valid(run, scorers))
    rescoring = Rescoring(list(scorers), answered * len(scorers), done)
    # The process that is about to hold the run must not pass for the one that left it unfinished.
    status = "interrupted" if run.status in ACTIVE else run.status
    runs.change(connection, run, rescoring=to_json(rescoring), rescoring_status="queued", status=status)


def change(connection: Connection, run: Run, row: Any, *, more_done: int = 0, message: str = "") -> None:
    """Update the rescoring that the run's row holds."""
    stored = runs.read_rescoring(row.rescoring)
    runs.change(
        connection, run, rescoring=to_json(structs.replace(stored, done=stored.done + more_done, message=message))
    )


def adopt(connection: Connection, run: Run, row: Any) -> None:
    """Put the rescoring's scorers and results in place of the run's own of the same names."""
    spec, new = runs.read_spec(row.spec), runs.read_rescoring(row.rescoring).scorers
    if not new:
        return
    named = (results.c.run == run.number) & results.c.scorer.in_([scorer.name for scorer in new])
    dropped = connection.execute(
        delete(results).where(named, ~still_valid(structs.replace(run, spec=spec), new))
    ).rowcount
    own = rescored_results.c.run == run.number
    added = _count(connection, own)
    connection.execute(insert(results).from_select(results.c.keys(), select(rescored_results).where(own)))
    connection.execute(delete(rescored_results).where(own))
    scorers = {scorer.name: scorer for scorer in [*spec.scorers, *new]}
    runs.change_spec(connection, run, scorers=list(scorers.values()))
    runs.change(connection, run, done=row.done - dropped + added, revision=row.revision + 1, summary=None)


def drop(connection: Connection, run: Run) -> None:
    """Forget the run's rescoring, and any results of it that were not adopted."""
    connection.execute(delete(rescored_results).where(rescored_results.c.run == run.number))
    runs.change(connection, run, rescoring=None, rescoring_status=None)


def _count(connection: Connection, condition: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).where(condition)).scalar_one()
