"""A run's results as the arrays that the analysis works on."""

from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from sqlalchemy import delete, func, insert, or_, select

from scoring.core.effort import MODEL_SEPARATOR
from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.core.summary import Summary
from scoring.core.tables import STATES, CaseEfforts, Results, RunScores, ratio
from scoring.store import contents, runs
from scoring.store.database import reading, writing
from scoring.store.encoding import pack_arrays, to_json, unpack_arrays
from scoring.store.queries import among, in_steps
from scoring.store.results import read_causes
from scoring.store.schema import live_outcomes, recordings, results, snapshots

_STATE_CODES = {state: code for code, state in enumerate(STATES)}
_CASES_AT_A_TIME = 20_000
_MEASURES = ("seconds", "input_tokens", "output_tokens")


class _Snapshot(Struct):
    results: dict[str, Results]
    effort: CaseEfforts


def load(run: Run) -> RunScores:
    """Fetch a run's scores: from its snapshot if that is up to date, else from its results."""
    query = select(snapshots.c.body).where(snapshots.c.run == run.number, snapshots.c.revision == run.revision)
    with reading() as connection:
        packed = connection.scalar(query)
    if packed:
        snapshot = unpack_arrays(packed, _Snapshot)
    else:
        snapshot = _Snapshot({s.name: _read_results(run, s.name) for s in run.spec.scorers}, _read_effort(run))
    return RunScores(run.spec.scorers, contents.case_index(run.dataset), snapshot.results, snapshot.effort)


def save_snapshot(run: Run, scores: RunScores, summary: Summary) -> None:
    """Store the summary and the snapshot of a run that has stopped getting results."""
    packed = pack_arrays(_Snapshot(scores.results, scores.effort))
    with writing() as connection:
        if runs.locked_row(connection, run).revision == run.revision:
            connection.execute(delete(snapshots).where(snapshots.c.run == run.number))
            connection.execute(insert(snapshots).values(run=run.number, revision=run.revision, body=packed))
            runs.change(connection, run, summary=to_json(summary))


def save_thresholds(run: Run, scores: RunScores, summary: Summary) -> None:
    """Keep the thresholds that `scores` has on the run, with the summary that follows from them."""
    with writing() as connection:
        row = runs.locked_row(connection, run)
        if runs.is_being_worked_on(row) or row.rescoring or row.revision != run.revision:
            raise InputError("This run is being scored. Save the thresholds when that has finished.")
        runs.change_spec(connection, run, scorers=scores.scorers)
        runs.change(connection, run, summary=to_json(summary))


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


def _read_effort(run: Run) -> CaseEfforts:
    cases = run.dataset.facts.cases
    totals, counts = np.zeros((2, len(_MEASURES), cases))
    models: set[str] = set()
    for rows in (_live_efforts if run.spec.agent else _recorded_efforts)(run):
        positions = np.array([row[0] for row in rows], int)
        for measure, values in enumerate(np.array([row[1:-1] for row in rows], float).T):
            known = ~np.isnan(values)
            np.add.at(totals[measure], positions[known], values[known])
            np.add.at(counts[measure], positions[known], 1)
        models.update(row[-1] for row in rows if row[-1])
    seconds, read, written = (ratio(*pair).astype(np.float32) for pair in zip(totals, counts, strict=True))
    return CaseEfforts(
        seconds, read, written, sorted({name for each in models for name in each.split(MODEL_SEPARATOR)})
    )


def _live_efforts(run: Run) -> Iterator[Sequence[Any]]:
    """Batches of rows: the position, the measures and the model."""
    c = live_outcomes.c
    query = select(c.position, *(c[name] for name in _MEASURES), c.model).where(c.owner == run.number)
    with reading() as connection:
        yield from connection.execute(query).partitions(_CASES_AT_A_TIME)


def _recorded_efforts(run: Run) -> Iterator[Sequence[Any]]:
    manifest, c = contents.manifest_of(run.dataset), recordings.c
    columns, positions = [*(c[name] for name in _MEASURES), c.model], manifest.recording_positions()
    query = select(c.id, *columns).where(or_(*(column.is_not(None) for column in columns)))
    for start in range(0, len(positions), contents.IDS_A_QUERY):
        ids = manifest.recording_ids[start : start + contents.IDS_A_QUERY].tolist()
        with reading() as connection:
            found = {row[0]: row[1:] for row in connection.execute(query.where(among(c.id, ids)))}
        if found:
            yield [(positions[start + n], *found[number]) for n, number in enumerate(ids) if number in found]
