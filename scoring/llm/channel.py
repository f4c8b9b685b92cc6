"""All traffic to one endpoint: its limit, the only layer of retries, and the decision to stop asking."""

import asyncio
import time

from scoring.llm.costs import Meter
from scoring.llm.endpoints import Endpoint
from scoring.llm.failures import JudgeStopped, Throttled, Unavailable, Unreachable
from scoring.llm.limiter import Limiter, backoff
from scoring.llm.protocols import Answer
from scoring.llm.transport import Transport, tls_for

# A request gives up after this many faults or this many seconds of them. An endpoint that has answered before gets
# time to come back; one that never has is probably set up wrongly.
RETRY_LIMITS_AT_FIRST = 4, 5.0
RETRY_LIMITS = 8, 300.0
MOST_THROTTLES = 20
# Per-minute quotas have come back twice by then.
LONGEST_THROTTLING = 150.0
# One prompt may break a service by itself, so one failed request is no outage.
FAILURES_IN_AN_OUTAGE = 6


def prepare(endpoint: Endpoint) -> None:
    """Do the slow part of opening a channel, which any thread may do beforehand."""
    tls_for(endpoint)


class Channel:
    def __init__(self, endpoint: Endpoint, concurrency: int, ceiling: asyncio.Semaphore, meter: Meter) -> None:
        self._endpoint = endpoint
        self._limiter = Limiter(concurrency)
        self._ceiling = ceiling
        self._meter = meter
        self._transport = Transport(endpoint)
        self._stopped = ""
        self._replies = 0
        self._failures_in_a_row = 0
        self._throttled_since: float | None = None

    async def send(self, request: bytes) -> tuple[Answer, float]:
        """Send a request, retrying after throttling and passing faults. Return the reply and its cost."""
        throttles = 0
        while True:
            async with self._limiter:
                try:
                    return await self._post_with_retries(request)
                except JudgeStopped as error:
                    raise self._stop(error) from None
                except Throttled as error:
                    self._limiter.throttled(error.wait)
                    self._throttled_since = self._throttled_since or time.monotonic()
                    if time.monotonic() - self._throttled_since > LONGEST_THROTTLING:
                        raise self._stop(error) from None
                    if (throttles := throttles + 1) == MOST_THROTTLES:
                        raise

    async def close(self) -> None:
        """Release the requests that wait, and close the connections."""
        self._limiter.resume()
        await self._transport.close()

    async def _post_with_retries(self, request: bytes) -> tuple[Answer, float]:
        """Keeps its place in the limiter while it waits, so that an outage slows all requests down."""
        faults, started, replies = 0, time.monotonic(), self._replies
        while True:
            try:
                return await self._post(request)
            except Throttled:
                raise
            except Unavailable as error:
                faults += 1
                most_faults, most_seconds = RETRY_LIMITS if self._replies else RETRY_LIMITS_AT_FIRST
                if faults < most_faults and time.monotonic() - started < most_seconds:
                    await asyncio.sleep((error.wait or 0) + backoff(faults))
                    continue
                if self._replies == replies:
                    self._failures_in_a_row += 1
                    if isinstance(error, Unreachable) or self._failures_in_a_row >= FAILURES_IN_AN_OUTAGE:
                        raise self._stop(error) from None
                raise

    async def _post(self, request: bytes) -> tuple[Answer, float]:
        self._refuse_if_stopped()
        async with self._meter.allowance(self._endpoint, len(request)), self._ceiling:
            self._refuse_if_stopped()
            started = time.monotonic()
            answer = await self._transport.post(request)
            self._replies += 1
            self._failures_in_a_row, self._throttled_since = 0, None
            self._limiter.succeeded(time.monotonic() - started)
            return answer, self._meter.charge(self._endpoint, len(request), answer)

    def _refuse_if_stopped(self) -> None:
        if self._stopped:
            raise JudgeStopped(self._stopped)

    def _stop(self, error: Exception) -> JudgeStopped:
        self._stopped = self._stopped or str(error)
        self._limiter.resume()
        return JudgeStopped(self._stopped)
