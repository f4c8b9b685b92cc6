"""What a report is about, and a link to one."""

import time

from msgspec import Struct


class Subject(Struct, frozen=True):
    """What a report shows: a run, a run against a baseline, or an experiment as it stands."""

    run: str | None = None
    baseline: str | None = None
    experiment: str | None = None
    note: str = ""
    with_cases: bool = True
    # Pass marks that were being tried, by scorer name. As pairs, so that a subject can be hashed.
    thresholds: tuple[tuple[str, float], ...] = ()


class Share(Struct):
    # The start of the token's hash: enough to revoke the link, and no use for opening it.
    id: str
    subject: Subject
    created_at: float
    expires_at: float | None

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= time.time()
