"""A run's results as the arrays that the analysis works on."""

from array import array
from collections.abc import Mapping

import numpy as np
from msgspec import Struct, structs
from sqlalchemy import delete, func, insert, select

from scoring.core.rules import at_marks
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
    """Store the summary and the snapshot of a run that has stopped getting results.

    If its pass marks were changed since `scores` was read, the summary is left to be worked out when it is needed.
    """
    packed, usage = pack_arrays(_Snapshot(scores.results, scores.spending)), to_json(scores.spending.usage())
    with writing() as connection:
        row = runs.locked_row(connection, run)
        if row.revision == run.revision:
            connection.execute(delete(snapshots).where(snapshots.c.run == run.number))
            connection.execute(insert(snapshots).values(run=run.number, revision=run.revision, body=packed))
            current = runs.read_spec(row.spec).scorers == scores.scorers
            runs.change(connection, run, summary=to_json(summary) if current else None, agent_usage=usage)


def locked(run: Run) -> Run:
    """Fetch a run as it stands, and keep others from changing it until the enclosing transaction ends."""
    with writing() as connection:
        runs.locked_row(connection, run)
        return runs.get(run.id)


def save_thresholds(run: Run, thresholds: Mapping[str, float], summary: Summary | None) -> None:
    """Keep thresholds on a `locked` run, and on its rescoring, with the summary that follows from them."""
    with writing() as connection:
        spec = structs.replace(run.spec, scorers=at_marks(run.spec.scorers, thresholds))
        columns = {"spec": to_json(spec), "summary": None if summary is None else to_json(summary)}
        if run.rescoring:
            scorers = at_marks(run.rescoring.scorers, thresholds)
            columns["rescoring"] = to_json(structs.replace(run.rescoring, scorers=scorers))
        runs.change(connection, run, **columns)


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
