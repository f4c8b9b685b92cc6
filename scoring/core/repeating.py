"""Signs of life, sent from a thread so that they go on while a slow import or scorer holds the event loop."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from scoring.core.errors import ScoredeckError


@contextmanager
def repeating(seconds: float, action: Callable[[], object]) -> Iterator[None]:
    """Call `action` every so many seconds, from a thread, for as long as the block lasts."""
    stopped = threading.Event()

    def repeat() -> None:
        while not stopped.wait(seconds):
            # The work itself will report a store that cannot be used.
            with suppress(ScoredeckError):
                action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
