"""Share links. Only a hash of each token is kept, so the store cannot give a link away."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import delete, insert, select

from scoring.core.errors import InputError
from scoring.core.shares import Share, Subject
from scoring.core.text import checked_note
from scoring.store.database import reading, writing
from scoring.store.encoding import to_json
from scoring.store.schema import shares

_ID_LENGTH = 12
LONGEST_DAYS = 3650


def create(subject: Subject, days: float | None = None) -> str:
    """Store a link, and return its token."""
    if days is not None and not 0 < days <= LONGEST_DAYS:
        raise InputError(f"A link can last up to {LONGEST_DAYS:,} days, or have no end.")
    checked_note(subject.note)
    # Hexadecimal, so that a token never starts with a dash and is never split by a mail program.
    token, now = secrets.token_hex(20), time.time()
    values = {"subject": to_json(subject), "created_at": now, "expires_at": days and now + days * 86400}
    with writing() as connection:
        connection.execute(insert(shares).values(token_hash=_hashed(token), **values))
    return token


def subject_of(token: str) -> Subject | None:
    """Find what a token's link shows. `None` if it is unknown, expired or revoked."""
    found = _find(shares.c.token_hash == _hashed(token))
    return found[0].subject if found and not found[0].expired else None


def listed() -> list[Share]:
    """List the links, newest first."""
    return _find()


def revoke(token_or_id: str) -> str:
    """Remove a link, named by its token, its whole address or its id. Returns the id."""
    given = token_or_id.rstrip("/").rpartition("/")[2]
    start = given if len(given) == _ID_LENGTH and given.isalnum() else _hashed(given)
    with writing() as connection:
        if not connection.execute(delete(shares).where(shares.c.token_hash.startswith(start))).rowcount:
            raise InputError("There is no such link. It may have been revoked already.")
    return start[:_ID_LENGTH]


def id_of(token: str) -> str:
    """Return the id under which a link is listed."""
    return _hashed(token)[:_ID_LENGTH]


def ending_with(run_ids: Sequence[str], experiments: Sequence[str]) -> list[Share]:
    """List the links that would have nothing to show without these runs and experiments."""
    gone = set(run_ids)
    return [s for s in listed() if {s.subject.run, s.subject.baseline} & gone or s.subject.experiment in experiments]


def _find(*conditions: Any) -> list[Share]:
    with reading() as connection:
        rows = connection.execute(select(shares).where(*conditions).order_by(shares.c.created_at.desc())).all()
    return [
        Share(
            row.token_hash[:_ID_LENGTH], msgspec.json.decode(row.subject, type=Subject), row.created_at, row.expires_at
        )
        for row in rows
    ]


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
