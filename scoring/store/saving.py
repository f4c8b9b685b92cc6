"""Making a new version of a dataset. Only what the store does not hold yet is written."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

import numpy as np
from msgspec import structs
from sqlalchemy import Connection, Table, func, insert, select, update

from scoring.core.datasets import Dataset
from scoring.core.errors import ScoredeckError, ServiceError
from scoring.core.outcomes import Row
from scoring.core.tables import Array
from scoring.store import contents, datasets, processes, schema, unlisted
from scoring.store.database import reading, writing
from scoring.store.encoding import to_json
from scoring.store.intake import Intake, taken_in
from scoring.store.manifests import ID, Manifest, page_slices
from scoring.store.queries import in_steps, insert_rows, rows_with

# Each transaction rewrites much of the index of hashes, so a few large ones are quicker than many small.
BYTES_A_TRANSACTION = 24_000_000
_HASHES_A_QUERY = 500
_NOTHING = nullcontext()
_versions = schema.datasets

# A page that is stored, by its id, or the positions in the new version of a page that is still to be written.
_Page = int | range
# Entered around the transaction that makes the version visible, and not at all if nothing is new.
Around = AbstractContextManager[object]


class Superseded(ScoredeckError):
    """Someone saved another version first."""


def add(name: str, rows: Iterable[Row], *, source: str = "", note: str = "", around: Around = _NOTHING) -> Dataset:
    """Store the rows as the next version of `name`, whole or not at all; or return the version that equals them."""
    with taken_in(name, rows, source) as intake:
        return store(intake, note, around)


def store(intake: Intake, note: str, around: Around = _NOTHING) -> Dataset:
    """Do what `add` does, for rows that have been taken in already."""
    return _NewVersion(intake, intake.manifest, None).save(list(_new_pages(intake.manifest, 0)), note, around)


def revise(
    base: Dataset, rows: Iterable[Row], *, deleted: Sequence[int] = (), note: str = "", around: Around = _NOTHING
) -> Dataset:
    """Store `base` with the rows in place of the cases of the same ids, or after the last, and without `deleted`.

    Raises `Superseded` unless `base` is still the latest version.
    """
    with taken_in(base.name, rows, may_be_empty=True) as intake:
        stored = contents.pages_of(base)
        both, count = Manifest.joined([*stored.values(), intake.manifest]), base.facts.cases
        keys = both.entries["key"]
        _, replaced, replacing = np.intersect1d(keys[:count], keys[count:], assume_unique=True, return_indices=True)
        # For each case of `base`, and then each added one: its place in `both`.
        order = np.delete(np.arange(len(both)), count + replacing)
        order[replaced], order[list(deleted)] = count + replacing, -1
        manifest = both.take(order[order >= 0])
        return _NewVersion(intake, manifest, base).save(list(_revised_pages(stored, order, manifest)), note, around)


def restore(old: Dataset, base: Dataset, *, note: str = "", around: Around = _NOTHING) -> Dataset:
    """Store an old version again, after `base`. Raises `Superseded` unless that is still the latest."""
    with taken_in(old.name, (), may_be_empty=True) as nothing:
        return _NewVersion(nothing, contents.manifest_of(old), base).save(list(contents.pages_of(old)), note, around)


def _new_pages(manifest: Manifest, start: int, stop: int | None = None) -> Iterator[range]:
    for page in page_slices(manifest.entries["bytes"][start:stop]):
        yield range(start + page.start, start + page.stop)


def _revised_pages(stored: dict[int, Manifest], order: Array, manifest: Manifest) -> Iterator[_Page]:
    old_start = new_start = 0
    last = next(reversed(stored))
    for page_id, page in stored.items():
        old_stop = old_start + len(page)
        now = order[old_start : None if page_id == last else old_stop]
        new_stop = new_start + int((now >= 0).sum())
        if np.array_equal(now, np.arange(old_start, old_stop)):
            yield page_id
        else:
            yield from _new_pages(manifest, new_start, new_stop)
        old_start, new_start = old_stop, new_stop


class _NewVersion:
    """Written in many short transactions, and made visible by a last one."""

    def __init__(self, intake: Intake, manifest: Manifest, base: Dataset | None) -> None:
        self._intake = intake
        self._manifest = manifest
        self._base = base
        self._content_hash = manifest.content_hash()
        self._named = (_versions.c.name == intake.name) & _versions.c.version.is_not(None)

    def save(self, pages: list[_Page], note: str, around: Around) -> Dataset:
        if same := self._equal_version():
            return same
        draft = None
        try:
            with writing(alone=True) as connection:
                draft = self._add_draft(connection, note)
            ids = self._write_pages(draft, pages)
            with writing(alone=True) as connection:
                if same := self._equal_version():
                    return same
                with around:
                    version = (self._latest_version() or 0) + 1
                    _keep_draft(connection, draft, version=version, process=None, pages=np.array(ids, ID).tobytes())
            return datasets.get(draft)
        finally:
            # What cannot be cleared now is cleared by a later save.
            with suppress(ServiceError):
                unlisted.drop_dead_versions(own_draft=draft)

    def _latest_version(self) -> int | None:
        with reading() as connection:
            latest: int | None = connection.scalar(select(func.max(_versions.c.version)).where(self._named))
        return latest

    def _equal_version(self) -> Dataset | None:
        if (base := self._base) is None:
            return next(iter(datasets.find(self._named, _versions.c.content_hash == self._content_hash)), None)
        if [latest.id for latest in datasets.versions(base.name)[:1]] != [base.id]:
            raise Superseded(f"Someone has just saved a newer version of {base.name}.")
        return base if base.content_hash == self._content_hash else None

    def _add_draft(self, connection: Connection, note: str) -> int:
        draft = insert(_versions).values(
            name=self._intake.name,
            note=note,
            process=processes.identify(os.getpid()),
            created_at=time.time(),
            content_hash=self._content_hash,
            cases_hash=self._manifest.cases_hash(),
            facts=to_json(self._manifest.facts()),
        )
        draft_id: int = connection.execute(draft.returning(_versions.c.id)).scalar_one()
        return draft_id

    def _write_pages(self, draft: int, pages: list[_Page]) -> list[int]:
        ids: list[int] = []
        while len(ids) < len(pages):
            # Content and the page that lists it go in together, so that no deletion can come between them.
            with writing(alone=True) as connection:
                _keep_draft(connection, draft)
                written = 0
                while len(ids) < len(pages) and written < BYTES_A_TRANSACTION:
                    if isinstance(page := pages[len(ids)], range):
                        listed = self._manifest.take(page)
                        written += int(listed.entries["bytes"].sum())
                        page = self._write_page(connection, draft, listed)
                    ids.append(page)
        return ids

    def _write_page(self, connection: Connection, draft: int, page: Manifest) -> int:
        page = structs.replace(
            page,
            case_ids=self._stored_ids(connection, schema.stored_cases, page.case_ids),
            recording_ids=self._stored_ids(connection, schema.recordings, page.recording_ids),
        )
        adding = insert(schema.dataset_pages).returning(schema.dataset_pages.c.id)
        page_id: int = connection.execute(adding, {"dataset": draft, **page.columns()}).scalar_one()
        return page_id

    def _stored_ids(self, connection: Connection, table: Table, ids: Array) -> Array:
        """Replace the intake's ids with the table's, adding the content that the table lacks."""
        stored: list[int] = []
        for some in in_steps(ids[ids < 0].tolist(), _HASHES_A_QUERY):
            rows = list(map(self._intake.row, some))
            known = dict(rows_with(connection, table, "hash, id", "hash", [row[0] for row in rows]))
            last, new = connection.scalar(select(func.max(table.c.id))) or 0, []
            for row in rows:
                if row[0] not in known:
                    known[row[0]] = last = last + 1
                    new.append((last, *row))
                stored.append(known[row[0]])
            insert_rows(connection, table, new)
        ids[ids < 0] = stored
        return ids


def _keep_draft(connection: Connection, draft: int, **values: object) -> None:
    """Its time of creation doubles as its process's sign of life."""
    still_ours = (_versions.c.id == draft) & _versions.c.process.is_not(None)
    if not connection.execute(update(_versions).where(still_ours).values(created_at=time.time(), **values)).rowcount:
        raise ServiceError("The import stood still for so long that it was cleared away. Try again.")
