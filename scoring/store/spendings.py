"""Reading what a run's tries spent, from the columns beside their outcomes."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import Connection, delete, or_, select

from scoring.core.prices import is_priced
from scoring.core.runs import Run
from scoring.core.spending import MEASURES, Spending
from scoring.core.spending_table import SpendingTable
from scoring.core.steps import MODEL_SEPARATOR
from scoring.core.tables import Array
from scoring.store import contents, runs, schema
from scoring.store.database import reading
from scoring.store.encoding import to_json
from scoring.store.queries import among
from scoring.store.schema import live_outcomes, recordings

_ROWS_AT_A_TIME = 20_000
_COLUMNS = Spending.__struct_fields__
_LIVE = select(live_outcomes.c.position, *(live_outcomes.c[name] for name in _COLUMNS))

# Rows of a key and then the fields of `Spending`; the tries that they are of; and each of those tries' row.
_Batch = tuple[Sequence[Sequence[Any]], Array | slice, Array | slice]


def read(run: Run) -> SpendingTable:
    """Fetch what each try spent."""
    positions, batches = _live(run) if run.spec.agent else _recorded(run)
    measures: dict[str, Array] = {}
    models: set[str] = set()
    for rows, tries, chosen in batches:
        _, *columns, named = zip(*rows, strict=True)
        for name, values in zip(MEASURES, columns, strict=True):
            if values.count(None) < len(values):
                if name not in measures:
                    measures[name] = np.full(len(positions), np.nan)
                measures[name][tries] = np.array(values, float)[chosen]
        models.update(named)
    names = sorted({name for each in models if each for name in each.split(MODEL_SEPARATOR)})
    unpriced = [name for name in names if not is_priced(name)] if "unpriced_tokens" in measures else []
    return SpendingTable(positions.astype(np.int32), measures, names, unpriced)


def drop_outages(connection: Connection, run: Run) -> None:
    """Delete the outcomes that ended in an outage, to be played again. What they spent stays in the run's totals."""
    outages = live_outcomes.c.owner == run.number, live_outcomes.c.outage
    if dropped := [tuple(row) for row in connection.execute(_LIVE.where(*outages))]:
        runs.change(connection, run, dropped_tries=to_json([*_dropped(connection, run), *dropped]))
        connection.execute(delete(live_outcomes).where(*outages))


def _dropped(connection: Connection, run: Run) -> list[Any]:
    stored = connection.scalar(select(schema.runs.c.dropped_tries).where(schema.runs.c.number == run.number))
    return msgspec.json.decode(stored or "[]", type=list[Any])


def _live(run: Run) -> tuple[Array, Iterator[_Batch]]:
    with reading() as connection:
        rows = [*connection.execute(_LIVE.where(live_outcomes.c.owner == run.number)), *_dropped(connection, run)]
    parts = (slice(start, start + _ROWS_AT_A_TIME) for start in range(0, len(rows), _ROWS_AT_A_TIME))
    return np.array([row[0] for row in rows], int), ((rows[part], part, slice(None)) for part in parts)


def _recorded(run: Run) -> tuple[Array, Iterator[_Batch]]:
    manifest, c = contents.manifest_of(run.dataset), recordings.c
    columns = [c[name] for name in _COLUMNS]
    query = select(c.id, *columns).where(or_(*(column.is_not(None) for column in columns))).order_by(c.id)

    def batches() -> Iterator[_Batch]:
        for start in range(0, len(manifest.recording_ids), contents.IDS_A_QUERY):
            ids = manifest.recording_ids[start : start + contents.IDS_A_QUERY]
            with reading() as connection:
                rows = connection.execute(query.where(among(c.id, ids.tolist()))).all()
            if rows:
                found = np.array([row[0] for row in rows])
                tries = np.flatnonzero(np.isin(ids, found))
                yield rows, start + tries, np.searchsorted(found, ids[tries])

    return manifest.recording_positions(), batches()
