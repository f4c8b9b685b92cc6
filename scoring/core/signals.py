"""How Scoredeck's own processes are asked to stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# Set once this process is on its way out, so that no thread goes on waiting for another program.
stopping = threading.Event()


def stop_on_signals() -> None:
    """Make SIGTERM act as Ctrl-C does, and Ctrl-C work even where a shell has set it to be ignored."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)


@contextmanager
def signals_sent_to(handle: Callable[[int], None]) -> Iterator[None]:
    """Call `handle` with the number of each signal that would otherwise raise KeyboardInterrupt in this thread."""
    interrupting = (_interrupt, signal.default_int_handler)
    usual = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    taken = [n for n in usual if usual[n] in interrupting and threading.current_thread() is threading.main_thread()]
    for number in taken:
        signal.signal(number, lambda received, _: handle(received))
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, usual[number])
        # A program of the user's lives on after Ctrl-C, and its later waits should be patient again.
        if taken and usual[taken[0]] is not _interrupt:
            stopping.clear()


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """Raise a first Ctrl-C only when the block has ended, for short work that must not be torn half-way."""
    received: list[int] = []

    def note(number: int) -> None:
        stopping.set()
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt

    try:
        with signals_sent_to(note):
            yield
    finally:
        if received:
            raise KeyboardInterrupt


def _interrupt(_number: int, _frame: FrameType | None) -> None:
    stopping.set()
    raise KeyboardInterrupt
