"""A run's results as the arrays that the analysis works on."""

from array import array

import numpy as np
from msgspec import Struct
from sqlalchemy import delete, func, insert, select

from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.core.spending_table import SpendingTable
from scoring.core.summary import Summary
from scoring.core.tables import STATES, Results, RunScores
from scoring.store import contents, runs, spendings
from scoring.store.database import reading, writing
from scoring.store.encoding import pack_arrays, to_json, unpack_arrays
from scoring.store.queries import among, in_steps
from scoring.store.results import read_causes
from scoring.store.schema import results, snapshots

_STATE_CODES = {state: code for code, state in enumerate(STATES)}
_CASES_AT_A_TIME = 20_000


class _Snapshot(Struct):
    results: dict[str, Results]
    # Format 0001 kept none.
    spending: SpendingTable | None = None


def load(run: Run) -> RunScores:
    """Fetch a run's scores: from its snapshot if that is up to date, else from its results."""
    query = select(snapshots.c.body).where(snapshots.c.run == run.number, snapshots.c.revision == run.revision)
    with reading() as connection:
        packed = connection.scalar(query)
    if packed:
        snapshot = unpack_arrays(packed, _Snapshot)
    else:
        snapshot = _Snapshot({s.name: _read_results(run, s.name) for s in run.spec.scorers})
    spending = snapshot.spending or spendings.read(run)
    return RunScores(run.spec.scorers, contents.case_index(run.dataset), snapshot.results, spending)


def save_snapshot(run: Run, scores: RunScores, summary: Summary) -> None:
    """Store the summary and the snapshot of a run that has stopped getting results."""
    packed, figures = pack_arrays(_Snapshot(scores.results, scores.spending)), _figures(scores, summary)
    with writing() as connection:
        if runs.locked_row(connection, run).revision == run.revision:
            connection.execute(delete(snapshots).where(snapshots.c.run == run.number))
            connection.execute(insert(snapshots).values(run=run.number, revision=run.revision, body=packed))
            runs.change(connection, run, **figures)


def save_thresholds(run: Run, scores: RunScores, summary: Summary) -> None:
    """Keep the thresholds that `scores` has on the run, with the summary that follows from them."""
    with writing() as connection:
        row = runs.locked_row(connection, run)
        if runs.is_being_worked_on(row) or row.rescoring or row.revision != run.revision:
            raise InputError("This run is being scored. Save the thresholds when that has finished.")
        runs.change_spec(connection, run, scorers=scores.scorers)
        runs.change(connection, run, **_figures(scores, summary))


def _figures(scores: RunScores, summary: Summary) -> dict[str, str]:
    return {"summary": to_json(summary), "agent_usage": to_json(scores.spending.usage())}


def _read_results(run: Run, scorer: str) -> Results:
    positions, repeats, states, values, codes = array("i"), array("i"), array("b"), array("d"), array("i")
    cause_codes: dict[str, int] = {}
    c = results.c
    query = select(c.position, c.repeat, c.state, func.coalesce(c.value, 0.0), c.causes).order_by(c.position, c.repeat)
    for page in in_steps(range(run.dataset.facts.cases), _CASES_AT_A_TIME):
        with reading() as connection:
            chosen = query.where(c.run == run.number, c.scorer == scorer, among(c.position, page))
            rows = connection.execute(chosen).all()
        for position, repeat, state, value, causes in rows:
            positions.append(position)
            repeats.append(repeat)
            states.append(_STATE_CODES[state])
            values.append(value)
            codes.append(cause_codes.setdefault(causes, len(cause_codes)))
    cause_sets = [read_causes(causes) for causes in cause_codes]
    return Results(
        np.array(positions), np.array(repeats), np.array(states), np.array(values), np.array(codes), cause_sets
    )
