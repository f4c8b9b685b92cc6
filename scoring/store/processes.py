"""Whether the process that works on a run is still there."""

import socket
import time

# A process on another machine is known only by its heartbeat.
SILENT_SECONDS = 30


def describe(pid: int) -> str:
    """The start time tells a process from a later one that was given the same id."""
    import psutil

    try:
        started = psutil.Process(pid).create_time() - psutil.boot_time()
    except psutil.Error:
        started = 0
    return f"{socket.gethostname()} {pid} {started:.1f}"


def is_alive(process: str | None, heartbeat: float) -> bool:
    host, pid, started = (process or "  ").rsplit(" ", 2)
    if host != socket.gethostname():
        return time.time() - heartbeat < SILENT_SECONDS
    import psutil

    try:
        found = psutil.Process(int(pid))
        same = abs(found.create_time() - psutil.boot_time() - float(started)) < 2
        return same and found.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
