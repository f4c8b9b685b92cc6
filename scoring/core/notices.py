"""Word of a wait, for whoever is waiting: in the log or the terminal, unless a page has asked for it."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SECONDS_BETWEEN_REPEATS = 30

_listener: ContextVar[Callable[[str], object] | None] = ContextVar("listener", default=None)
_logged_at: dict[str, float] = {}


def notify(words: str) -> None:
    """Tell the person what their action is waiting for. Several threads that wait alike are logged once."""
    if listener := _listener.get():
        listener(words)
    elif time.monotonic() - _logged_at.get(words, float("-inf")) > _SECONDS_BETWEEN_REPEATS:
        _logged_at[words] = time.monotonic()
        logging.getLogger(__name__).warning(words)


@contextmanager
def notices_sent_to(listener: Callable[[str], object]) -> Iterator[None]:
    """Give the notices that arise within the block, in this thread, to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
