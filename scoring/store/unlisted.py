"""Removing dataset versions that were deleted or never finished, and the content that only they listed."""

import numpy as np
from sqlalchemy import Column, Table, delete, exists, select, update

from scoring.store import processes
from scoring.store.contents import IDS_A_QUERY
from scoring.store.database import reading, writing
from scoring.store.manifests import ID
from scoring.store.queries import among
from scoring.store.schema import dataset_pages, datasets, recordings, runs, stored_cases

_DEAD = datasets.c.version.is_(None) & datasets.c.process.is_(None)


def drop_dead_versions(own_draft: int | None = None) -> None:
    """Remove, in short transactions, the deleted versions that no run needs and the drafts of ended processes."""
    c = datasets.c
    with reading() as connection:
        hidden = connection.execute(select(c.id, c.process, c.created_at).where(c.version.is_(None))).all()
    ended = [
        draft
        for draft, process, seen in hidden
        if draft == own_draft or not (process and processes.is_alive(process, seen))
    ]
    if not ended:
        return
    with writing(alone=True) as connection:
        connection.execute(update(datasets).where(c.id.in_(ended), c.version.is_(None)).values(process=None))
        dead = list(connection.scalars(select(c.id).where(_DEAD, ~exists().where(runs.c.dataset == c.id))))
    _drop_content(dead, stored_cases, dataset_pages.c.case_ids)
    _drop_content(dead, recordings, dataset_pages.c.recording_ids)
    with writing() as connection:
        connection.execute(delete(dataset_pages).where(dataset_pages.c.dataset.in_(dead)))
        connection.execute(delete(datasets).where(c.id.in_(dead)))


def _drop_content(dead: list[int], table: Table, listed: Column[bytes]) -> None:
    pages = dataset_pages.c
    with reading() as connection:
        packed = b"".join(connection.scalars(select(listed).where(pages.dataset.in_(dead))))
    unlisted, last_page = np.unique(np.frombuffer(packed, ID)), 0
    live = select(pages.id, listed).where(pages.dataset.not_in(select(datasets.c.id).where(_DEAD))).order_by(pages.id)
    while len(unlisted):
        with writing(alone=True) as connection:
            # An import may have listed some of them since the last step.
            if newer := connection.execute(live.where(pages.id > last_page)).all():
                last_page = newer[-1][0]
                unlisted = unlisted[~np.isin(unlisted, np.frombuffer(b"".join(ids for _, ids in newer), ID))]
            connection.execute(delete(table).where(among(table.c.id, unlisted[:IDS_A_QUERY].tolist())))
        unlisted = unlisted[IDS_A_QUERY:]
