"""Whether the process that works on a run is still there."""

import socket
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

lazy import psutil

# A process on another machine is known only by its heartbeat.
SILENT_SECONDS = 30
# One on this machine may be there and yet not working: suspended, or a notebook that could not record its failure.
_STUCK_SECONDS = 300


def identify(pid: int) -> str:
    """Name a process by its machine, its id and its start, which tells it from a later one with the same id."""
    try:
        started = psutil.Process(pid).create_time() - psutil.boot_time()
    except psutil.Error:
        started = 0
    return f"{_machine()} {pid} {started:.1f}"


def is_alive(process: str | None, heartbeat: float) -> bool:
    """Tell whether the process that `identify` named is still at work."""
    machine, pid, started = (process or "  ").rsplit(" ", 2)
    silence = time.time() - heartbeat
    if machine != _machine():
        return silence < SILENT_SECONDS
    try:
        found = psutil.Process(int(pid))
        same = abs(found.create_time() - psutil.boot_time() - float(started)) < 2
        return same and found.status() != psutil.STATUS_ZOMBIE and silence < _STUCK_SECONDS
    except psutil.Error:
        return False


@cache
def _machine() -> str:
    """Where process ids mean the same. Two containers, or two machines, may have one host name."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"
    return socket.gethostname()
