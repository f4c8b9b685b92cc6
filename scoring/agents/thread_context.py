"""Values that follow a call into its threads and pools, by OpenTelemetry's threading instrumentation.

The instrumentation notes on each thread the context that started it. That private attribute is read here alone.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import context
from opentelemetry.instrumentation.threading import ThreadingInstrumentor


class CarriedValue:
    """Like a context variable, but kept in OpenTelemetry's context."""

    def __init__(self, name: str) -> None:
        self.key = context.create_key(name)

    def get(self) -> Any:
        """Return the value in this context, or `None`."""
        return context.get_value(self.key)

    def set(self, value: object) -> Any:
        """Set the value, and return the token that restores the whole context."""
        return context.attach(context.set_value(self.key, value))

    def get_or_inherit(self) -> Any:
        """Return the value, also in a thread whose class has a `run` of its own, which the instrumentation misses."""
        thread = threading.current_thread()
        if self.get() is None and type(thread).run.__module__ != "threading":
            inherited = _starting_context(thread)
            if self.key in inherited:
                context.attach(inherited)
        return self.get()


@contextmanager
def carried_into_threads(marker: CarriedValue) -> Iterator[None]:
    """Instrument threads and pools for a while. Threads that began under `marker` lose their context at the end."""
    # The usual instance is a singleton, which the caller may turn on or off meanwhile.
    instrumentor = object.__new__(ThreadingInstrumentor)
    timer_inherited_start = "start" not in vars(threading.Timer)
    instrumentor.instrument()
    try:
        yield
    finally:
        instrumentor.uninstrument()
        # Uninstrumenting leaves a wrapper on `Timer`.
        if timer_inherited_start and not ThreadingInstrumentor().is_instrumented_by_opentelemetry:
            del threading.Timer.start
        # A pool's threads live on, and would hang the caller's later spans under a span that has ended.
        for inherited in map(_starting_context, threading.enumerate()):
            if marker.key in inherited:
                dict.clear(inherited)


def _starting_context(thread: threading.Thread) -> Any:
    return getattr(thread, "_otel_context", {})
