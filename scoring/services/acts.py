"""The one way in which a service changes something: in an actor's name, and on the record."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from scoring.core.actors import Act, Actor
from scoring.store import acts
from scoring.store.acts import listed
from scoring.store.database import writing

__all__ = ["acting", "listed", "new_act", "record"]


@contextmanager
def acting(actor: Actor, action: str, subject: str = "") -> Iterator[Act]:
    """Make the changes within, and the record of them, one transaction. Its subject may be filled in meanwhile."""
    act = new_act(actor, action, subject)
    with writing(alone=True):
        yield act
        acts.add(act)


def record(actor: Actor, action: str, subject: str) -> None:
    """Record something that was done outside the store."""
    acts.add(new_act(actor, action, subject))


def new_act(actor: Actor, action: str, subject: str) -> Act:
    """Describe an act that happens now."""
    return Act(time.time(), actor.name, action, subject)
