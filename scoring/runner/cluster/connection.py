"""The connection to a Dask scheduler, and its list of workers."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from scoring.core.errors import InputError, ServiceError
from scoring.core.redaction import redact
from scoring.core.text import shorten

CONNECT_SECONDS = 10.0
# Long enough for a worker that died to be started again.
WORKER_SECONDS = 30.0


@asynccontextmanager
async def connected(address: str) -> AsyncIterator[Any]:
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
    """Waits that long for there to be one."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if client.status != "running":
                raise ConnectionError
            workers = await asyncio.wait_for(client.nthreads(), CONNECT_SECONDS)
        except OSError as error:
            raise ServiceError("The Dask scheduler has stopped answering. Start it again, then resume.") from error
        if workers:
            return sorted(workers)
        if time.monotonic() > deadline:
            raise ServiceError(
                "The Dask cluster has no workers. Start one with `dask worker ADDRESS` where Scoredeck is installed, "
                "or unset SCOREDECK_CLUSTER to run on this machine."
            )
        await asyncio.sleep(0.2)


def not_installed(worker: str, error: ImportError) -> InputError:
    return InputError(
        f"The worker {worker} needs this release of Scoredeck installed, with its `cluster` extra: {error}."
    )
