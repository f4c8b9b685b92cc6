"""People's verdicts on attempts. They stand beside the scores and never change them."""

import time

import msgspec
from msgspec import Struct, structs
from sqlalchemy import ColumnElement, delete, func, insert, select, update

from scoring.core.labels import Label
from scoring.core.runs import Run
from scoring.core.text import checked_name, checked_note
from scoring.store import runs
from scoring.store.database import reading, writing
from scoring.store.schema import labels, results

# In place of a queue, for a label that its reviewer took back.
WITHDRAWN = "withdrawn"
_STANDING = labels.c.queue != WITHDRAWN


class _Votes(Struct):
    split: object = False


_read_votes = msgspec.json.Decoder(tuple[str, _Votes]).decode


def put(run: Run, label: Label) -> None:
    """Store a label, in place of the same reviewer's earlier one on the attempt."""
    reviewer, comment = (
        checked_name(label.reviewer, "reviewer's name"),
        checked_note(label.comment, "comment").replace("\0", ""),
    )
    label = structs.replace(label, reviewer=reviewer, comment=comment, created_at=time.time(), published=False)
    with writing() as connection:
        runs.locked_row(connection, run)
        connection.execute(delete(labels).where(*_same(run, label)))
        connection.execute(insert(labels).values(run=run.number, **structs.asdict(label)))


def remove(run: Run, label: Label) -> None:
    """Withdraw a label. Its row stays, marked, so that MLflow's copy can be taken back too."""
    withdrawn = {"queue": WITHDRAWN, "comment": "", "created_at": time.time(), "published": False}
    with writing() as connection:
        connection.execute(update(labels).where(*_same(run, label)).values(withdrawn))


def split_votes(run: Run) -> set[tuple[int, int]]:
    """Find the position and repeat of each attempt on which a judge's votes differed."""
    c = results.c
    query = select(c.position, c.repeat, c.body).where(c.run == run.number, c.body.contains('"split":'))
    with reading() as connection:
        return {(at, repeat) for at, repeat, body in connection.execute(query) if _read_votes(body)[1].split is True}


def of_run(run: Run) -> list[Label]:
    """List a run's labels, oldest first."""
    return _find(run, _STANDING)


def unpublished(run: Run) -> list[Label]:
    """List the labels that MLflow lacks, withdrawn ones too."""
    return _find(run, labels.c.published.is_(False))


def _find(run: Run, condition: ColumnElement[bool]) -> list[Label]:
    query = select(*(labels.c[name] for name in Label.__struct_fields__)).where(labels.c.run == run.number, condition)
    with reading() as connection:
        return [Label(*row) for row in connection.execute(query.order_by(labels.c.created_at))]


def counts() -> dict[int, int]:
    """Count each run's labels, by its number."""
    with reading() as connection:
        return dict(
            connection.execute(select(labels.c.run, func.count()).where(_STANDING).group_by(labels.c.run)).all()
        )


def runs_with_unpublished() -> set[int]:
    """Find the numbers of the runs whose labels MLflow lacks."""
    with reading() as connection:
        return set(connection.scalars(select(labels.c.run).where(labels.c.published.is_(False)).distinct()))


def mark_published(run: Run, sent: list[Label]) -> None:
    """Note that MLflow has these labels. One that was changed in the meantime stays unpublished."""
    with writing() as connection:
        for label in sent:
            unchanged = labels.c.created_at == label.created_at
            connection.execute(update(labels).where(*_same(run, label), unchanged).values(published=True))


def _same(run: Run, label: Label) -> tuple[ColumnElement[bool], ...]:
    c = labels.c
    return c.run == run.number, c.position == label.position, c.repeat == label.repeat, c.reviewer == label.reviewer
