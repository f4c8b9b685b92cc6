"""A run's results as the arrays that the analysis works on."""

from array import array
from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from sqlalchemy import delete, func, insert, or_, select

from scoring.analysis.rates import summarise
from scoring.core.errors import InputError
from scoring.core.outcomes import MODEL_SEPARATOR
from scoring.core.tables import STATES, CaseEfforts, Results, RunScores
from scoring.store import datasets, runs
from scoring.store.database import reading, writing
from scoring.store.encoding import pack_arrays, to_json, unpack_arrays
from scoring.store.results import read_causes
from scoring.store.runs import Run
from scoring.store.schema import results, snapshots

_STATE_CODES = {state: code for code, state in enumerate(STATES)}
_CASES_AT_A_TIME = 20_000


class _Snapshot(Struct):
    results: dict[str, Results]
    effort: CaseEfforts


def load(run: Run) -> RunScores:
    query = select(snapshots.c.body).where(snapshots.c.run == run.number, snapshots.c.revision == run.revision)
    with reading() as connection:
        packed = connection.scalar(query)
    if packed:
        snapshot = unpack_arrays(packed, _Snapshot)
    else:
        snapshot = _Snapshot({s.name: _read_results(run, s.name) for s in run.spec.scorers}, _read_effort(run))
    return RunScores(run.spec.scorers, datasets.case_index(run.dataset.id), snapshot.results, snapshot.effort)


def settle(run: Run) -> None:
    """Store the summary and the snapshot of a run that has stopped getting results."""
    scores = load(run)
    summary, packed = to_json(summarise(scores)), pack_arrays(_Snapshot(scores.results, scores.effort))
    with writing() as connection:
        if runs.locked_row(connection, run).revision == run.revision:
            connection.execute(delete(snapshots).where(snapshots.c.run == run.number))
            connection.execute(insert(snapshots).values(run=run.number, revision=run.revision, body=packed))
            runs.change(connection, run, summary=summary)


def save_thresholds(run: Run, thresholds: Mapping[str, float]) -> None:
    scores = load(run).at(thresholds)
    summary = to_json(summarise(scores))
    with writing() as connection:
        row = runs.locked_row(connection, run)
        if runs.is_being_worked_on(row) or row.revision != run.revision:
            raise InputError("This run is being scored. Save the thresholds when it has stopped.")
        runs.change_spec(connection, run, scorers=scores.scorers)
        runs.change(connection, run, summary=summary)


def _read_results(run: Run, scorer: str) -> Results:
    positions, repeats, states, values, codes = array("i"), array("i"), array("b"), array("d"), array("i")
    cause_codes: dict[str, int] = {}
    c = results.c
    query = select(c.position, c.repeat, c.state, func.coalesce(c.value, 0.0), c.causes).order_by(c.position, c.repeat)
    for page in datasets.pages(range(run.dataset.facts.cases), _CASES_AT_A_TIME):
        with reading() as connection:
            chosen = query.where(c.run == run.number, c.scorer == scorer, datasets.among(results, page))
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


def _read_effort(run: Run) -> CaseEfforts:
    table, owner = run.outcomes
    measures = [table.c.seconds, table.c.input_tokens, table.c.output_tokens]
    measured = (table.c.owner == owner, or_(*(measure.is_not(None) for measure in measures)))
    query = select(table.c.position, *map(func.avg, measures), func.min(table.c.model), func.max(table.c.model))
    means = np.full((len(measures), run.dataset.facts.cases), np.nan, np.float32)
    models: set[str | None] = set()
    with reading() as connection:
        for position, *values, first, last in connection.execute(query.where(*measured).group_by(table.c.position)):
            means[:, position] = values
            models.update((first, last))
    return CaseEfforts(
        means[0],
        means[1],
        means[2],
        sorted({name for names in models if names for name in names.split(MODEL_SEPARATOR)}),
    )
