"""How Scoredeck's own processes are asked to stop."""

import signal


def stop_as_on_ctrl_c() -> None:
    """For SIGTERM too, and where a shell has set SIGINT to be ignored, so that a run keeps what it has done."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
