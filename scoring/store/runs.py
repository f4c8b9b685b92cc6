"""Finding runs, and changing what is noted on them."""

import os
import secrets
import time
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import structs
from sqlalchemy import Connection, case, func, insert, select, update

from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.runs import ACTIVE, Rescoring, Run
from scoring.core.scores import Usage
from scoring.core.spec import PYTHON_FUNCTION, RunSpec
from scoring.core.spending import AgentUsage
from scoring.core.summary import Summary
from scoring.core.text import checked_name, checked_note
from scoring.store import datasets, processes, schema
from scoring.store.database import reading, writing
from scoring.store.encoding import to_json
from scoring.store.schema import runs

read_spec = msgspec.json.Decoder(RunSpec).decode
_read_summary = msgspec.json.Decoder(Summary).decode
_read_agent_usage = msgspec.json.Decoder(AgentUsage).decode
read_rescoring = msgspec.json.Decoder(Rescoring).decode
read_usage = msgspec.json.Decoder(Usage).decode
# Reading a row's values by name takes most of the time of listing a thousand runs.
_NAMES = runs.c.keys()
_DATASET, _STATUS, _RESCORING_STATUS = map(_NAMES.index, ("dataset", "status", "rescoring_status"))
_LISTED = (runs.c.status != "deleted") & runs.c.settles.is_(None)


def create(spec: RunSpec, settles: tuple[Run, Run] | None = None) -> Run:
    """Store a new run, or fresh tries for a comparison. It is queued, with nobody on it until it is claimed."""
    run_id, now = secrets.token_hex(5), time.time()
    blank = {"note": "", "message": "", "publish_error": "", "pinned": False, "cancel_requested": False}
    zero = {"revision": 0, "done": 0, "done_at_start": 0, "publish_after": 0}
    values = {"experiment": spec.experiment, "dataset": spec.dataset_id, "spec": to_json(spec), **blank, **zero}
    values |= {"process": processes.identify(os.getpid()), "settles": settles and _pair(*settles)}
    with writing(alone=True) as connection:
        # Within the lock, so that the dataset cannot be deleted in between.
        datasets.get(spec.dataset_id)
        connection.execute(
            insert(runs).values(
                id=run_id, status="queued", created_at=now, heartbeat=now, usage=to_json(Usage()), **values
            )
        )
    return get(run_id)


def get(run_id: str) -> Run:
    """Fetch a run by its id."""
    found = _find_any(runs.c.id == run_id) if run_id.isalnum() else []
    if not found:
        raise InputError(f"There is no run “{run_id}”. It may have been deleted.")
    return found[0]


def named(name: str) -> Run:
    """Fetch a run by its id, or by `EXPERIMENT/VERSION` for the newest run of that version."""
    if "/" not in name:
        return get(name)
    for run in listed():
        if name == f"{run.spec.experiment}/{run.spec.version}":
            return run
    raise InputError(f"No run matches “{name}” as EXPERIMENT/VERSION.")


def listed(experiment: str | None = None) -> list[Run]:
    """List an experiment's runs, or all, newest first."""
    return find() if experiment is None else find(runs.c.experiment == experiment)


def on_datasets(versions: Sequence[Dataset]) -> list[Run]:
    """List the runs that used any of these dataset versions."""
    return find(runs.c.dataset.in_([version.id for version in versions]))


def unfinished() -> list[Run]:
    """List the runs that are queued, going or being scored again, or were when their process went."""
    return _find_any(runs.c.status.in_(ACTIVE) | runs.c.rescoring_status.in_(ACTIVE))


def fresh_tries(baseline: Run, candidate: Run) -> tuple[Run | None, Run | None]:
    """Fetch the latest runs of fresh tries that were made for a comparison: the baseline's and the candidate's."""
    found = _find_any(runs.c.settles == _pair(baseline, candidate))
    # The candidate's is made first, so an earlier one of the baseline's belongs to another occasion.
    new = next((run for run in found if run.spec.tries_of == candidate.id), None)
    return next((run for run in found if new and run.number > new.number), None), new


def fresh_tries_involving(doomed: Sequence[Run]) -> list[Run]:
    """List the runs of fresh tries that were made for any comparison with these runs."""
    ids = {run.id for run in doomed}
    return [run for run in _find_any(runs.c.settles.is_not(None)) if ids.intersection(run.settles or ())]


def held_by(token: str) -> list[Run]:
    """List the runs whose leases have this token."""
    return _find_any(runs.c.owner == token)


def recent_finished(experiment: str, count: int) -> list[Run]:
    """List the newest runs that finished or stopped early, and the pinned ones however old."""
    finished = runs.c.experiment == experiment, runs.c.status.in_(("finished", "stopped_early")), _LISTED
    newest = select(runs.c.number).where(*finished).order_by(runs.c.number.desc()).limit(count)
    return find(*finished, runs.c.pinned | runs.c.number.in_(newest))


def last_usage(agent: str, experiment: str) -> tuple[str, AgentUsage] | None:
    """Fetch the version and the usage of the last run that measured this agent, a finished one if there is any.

    All Python functions go by one name, so only the experiment tells one from another.
    """
    c = runs.c
    played = (
        _LISTED,
        c.summary.is_not(None),
        c.spec.contains(f'"agent":{to_json(agent)}', autoescape=True),
    )
    query = (
        select(c.spec, c.agent_usage)
        .where(*played, c.agent_usage.is_not(None))
        .order_by(c.status != "finished", c.number.desc())
    )
    with reading() as connection:
        rows = connection.execute(query.where(c.experiment == experiment) if agent == PYTHON_FUNCTION else query).all()
    found = ((read_spec(spec), _read_agent_usage(usage)) for spec, usage in rows)
    return next(((s.version, usage) for s, usage in found if s.agent == agent and usage.p50_seconds is not None), None)


def find(*conditions: Any) -> list[Run]:
    """List the runs that meet the conditions, newest first. Runs of fresh tries are left out."""
    return _find_any(_LISTED, *conditions)


def versions(experiment: str) -> list[str]:
    """List the version names that an experiment's runs have."""
    with reading() as connection:
        specs = connection.scalars(select(runs.c.spec).where(runs.c.experiment == experiment, _LISTED)).all()
    return [read_spec(spec).version for spec in specs]


def experiments() -> list[str]:
    """List the experiments that have runs, the most recently used first."""
    query = select(runs.c.experiment).where(_LISTED).group_by(runs.c.experiment)
    with reading() as connection:
        return list(connection.scalars(query.order_by(func.max(runs.c.number).desc())))


def rename(run: Run, version: str, note: str) -> None:
    """Give a run another version name and note."""
    version, note = checked_name(version, "version name"), checked_note(note)
    with writing() as connection:
        change_spec(connection, run, version=version)
        change(connection, run, note=note)


def pin(run: Run, pinned: bool = True) -> None:
    """Make a run the baseline, or no longer. An experiment has one for each dataset."""
    with writing(alone=True) as connection:
        if pinned:
            baselines = find(runs.c.experiment == run.spec.experiment, runs.c.pinned)
            rivals = [other.number for other in baselines if other.dataset.same_as(run.dataset)]
            connection.execute(update(runs).where(runs.c.number.in_(rivals)).values(pinned=False))
        change(connection, run, pinned=pinned)


def move(run: Run, experiment: str) -> None:
    """Put a run in another experiment, where it is no baseline and is still to be published."""
    with writing(alone=True) as connection:
        change_spec(connection, run, experiment=experiment)
        change(connection, run, experiment=experiment, pinned=False, published_edition=None, publish_after=0)


def record_publication(run: Run, mlflow_run_id: str) -> None:
    """Note that MLflow has the run as it stands in `run`. If it has been moved since, it stays pending."""
    edition = case((runs.c.experiment == run.spec.experiment, run.edition))
    with writing() as connection:
        change(
            connection, run, mlflow_run_id=mlflow_run_id, published_edition=edition, publish_error="", publish_after=0
        )


def postpone_publication(run: Run, seconds: float, *, error: str | None = None, if_due: bool = False) -> bool:
    """Keep background retries away for a while. With `if_due`, only one caller wins."""
    now = time.time()
    values = {"publish_after": now + seconds} | ({} if error is None else {"publish_error": error})
    due = [runs.c.publish_after <= now] if if_due else []
    with writing() as connection:
        return bool(connection.execute(update(runs).where(runs.c.number == run.number, *due).values(values)).rowcount)


def locked_row(connection: Connection, run: Run) -> Any:
    """Fetch a run's row, and keep others from changing it until the transaction ends."""
    query = select(runs).where(runs.c.number == run.number, runs.c.status != "deleted").with_for_update()
    row = connection.execute(query).first()
    if row is None:
        raise InputError(f"Run {run.id} has been deleted.")
    return row


def change(connection: Connection, run: Run, **values: Any) -> None:
    """Set columns of a run's row."""
    connection.execute(update(runs).where(runs.c.number == run.number).values(values))


def change_spec(connection: Connection, run: Run, **fields: Any) -> None:
    """Set fields of a run's specification."""
    stored = read_spec(locked_row(connection, run).spec)
    change(connection, run, spec=to_json(structs.replace(stored, **fields)))


def is_being_worked_on(row: Any) -> bool:
    """Tell from a run's row whether a living process holds it."""
    active = (row.rescoring_status or row.status) in ACTIVE
    return active and row.owner is not None and processes.is_alive(row.process, row.heartbeat)


def _find_any(*conditions: Any) -> list[Run]:
    query = select(runs).where(runs.c.status != "deleted", *conditions).order_by(runs.c.number.desc())
    with reading() as connection:
        rows = connection.execute(query).all()
        signs_of_life = (
            (row.process, row.heartbeat) for row in rows if (row[_RESCORING_STATUS] or row[_STATUS]) in ACTIVE
        )
        gone = {sign for sign in signs_of_life if not processes.is_alive(*sign)}
        if gone:
            # A process may have finished its run, and left, between the reading and the look for it.
            rows = connection.execute(query).all()
    used = {d.id: d for d in datasets.find(schema.datasets.c.id.in_({row[_DATASET] for row in rows}))} if rows else {}
    return [_as_run(dict(zip(_NAMES, row, strict=True)), used, gone) for row in rows if row[_DATASET] in used]


def _pair(baseline: Run, candidate: Run) -> str:
    return f"{baseline.id} {candidate.id}"


def _as_run(row: dict[str, Any], used: dict[int, Dataset], gone: set[tuple[str | None, float]]) -> Run:
    status = "rescoring_status" if row["rescoring"] else "status"
    if row[status] in ACTIVE and (row["process"], row["heartbeat"]) in gone:
        row[status] = "interrupted"
    if row["rescoring"]:
        row["rescoring"] = structs.replace(read_rescoring(row["rescoring"]), status=row[status])
    row.update(
        spec=read_spec(row["spec"]),
        dataset=used[row["dataset"]],
        summary=row["summary"] and _read_summary(row["summary"]),
        settles=row["settles"] and tuple(row["settles"].split()),
        usage=read_usage(row["usage"]),
        agent_usage=_read_agent_usage(row["agent_usage"]) if row["summary"] and row["agent_usage"] else None,
    )
    return Run(*map(row.__getitem__, Run.__struct_fields__))
