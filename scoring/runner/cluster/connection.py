"""The connection to a Dask scheduler, and its list of workers."""

import asyncio
import logging
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

from scoring.core.errors import InputError, ServiceError
from scoring.core.redaction import redact
from scoring.core.text import shorten

CONNECT_SECONDS = 10.0
# Long enough for a worker that died to be started again.
WORKER_SECONDS = 30.0


@asynccontextmanager
async def connected(address: str) -> AsyncIterator[Any]:
    """Connect to a scheduler and yield Dask's asynchronous client."""
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            "SCOREDECK_CLUSTER is set, which needs Scoredeck's `cluster` extra: pip install '.[cluster]'."
        ) from error
    dask: Any = distributed
    # It would print a traceback for each failure that is explained here.
    logging.getLogger("distributed.client").addFilter(_has_no_traceback)
    client = dask.Client(address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS, name="scoredeck")
    try:
        await _started(client, address)
        yield client
    finally:
        with suppress(OSError):
            await client.close(timeout=CONNECT_SECONDS)


async def _started(client: Any, address: str) -> None:
    try:
        await client
    except OSError as error:
        raise ServiceError(
            f"No Dask scheduler answers at {redact(address)}. Start one with `dask scheduler`, "
            "or unset SCOREDECK_CLUSTER to run on this machine."
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        cause = shorten(redact(str(error)), 200).rstrip(".")
        raise InputError(f"SCOREDECK_CLUSTER must be an address such as tcp://host:8786. {cause}.") from error


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


async def workers_of(client: Any, seconds: float) -> list[str]:
    """Return the workers' addresses, after waiting up to `seconds` for there to be one."""
    try:
        if client.status != "running":
            raise ConnectionError
        with suppress(TimeoutError):
            await asyncio.wait_for(client.wait_for_workers(1), seconds)
        workers = await asyncio.wait_for(client.nthreads(), CONNECT_SECONDS)
    except OSError as error:
        raise ServiceError("The Dask scheduler has stopped answering. Start it again, then resume.") from error
    if not workers:
        raise ServiceError(
            "The Dask cluster has no workers. Start one with `dask worker ADDRESS` where Scoredeck is installed, "
            "or unset SCOREDECK_CLUSTER to run on this machine."
        )
    return sorted(workers)


def watch_removal(client: Any, worker: str) -> asyncio.Event:
    """Return an event that is set when the scheduler removes this worker. A client can watch each worker once.

    Dask does not wake whoever waits on a lost worker: a task stays pending, and a call keeps trying to connect.
    """
    removed = asyncio.Event()

    def note(event: tuple[float, dict[str, Any]]) -> None:
        match event[1]:
            case {"action": "remove-worker"}:
                removed.set()
            case {"action": "add-worker"}:
                removed.clear()

    client.subscribe_topic(worker, note)
    return removed


async def check_release(client: Any, worker: str) -> None:
    """Raise InputError unless the worker has this release of Scoredeck."""
    try:
        # By name, since a worker that cannot unpickle a function fails without saying which kind of error it met.
        found = await client.run(pkgutil.resolve_name, "scoring.runner.cluster.actor:RELEASE", workers=[worker])
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"The worker {worker} needs this release of Scoredeck installed, with its `cluster` extra: {error}."
        ) from error
    if found[worker] != (release := version("scoredeck")):
        raise InputError(f"The worker {worker} has Scoredeck {found[worker]}. Install {release}, as the run has.")
