"""Tells a quota or an outage from the agent's own fault, and paces the run while one lasts."""

import asyncio
import re
import time
from typing import Literal

from scoring.llm.limiter import Limiter, backoff
from scoring.llm.protocols import RETRIED_STATUSES

# Longer than a quota that counts by the minute.
PATIENCE_SECONDS = 70.0
# As in `adk eval`. A quota is tried for as long as it lets any call through.
MOST_TRIES = 7

OutageKind = Literal["quota", "service", "credentials"]

# Matched at the start of an error's text, since its message may quote anything.
_STATUS = re.compile(r"(?:\w+: )?(?:Error code: |HTTP )?(\d{3})\b")
_NAMES: dict[OutageKind, str] = {
    "quota": r"RESOURCE_EXHAUSTED|_?ResourceExhausted\w*|RateLimitError"
    r"|\w+: (?i:too many requests|rate limit|quota exceeded)",
    "service": r"UNAVAILABLE|\w*(Connect|Timeout|Disconnected|Transport|Unavailable|Overloaded|InternalServer)\w*"
    r"|(ClientOS|ClientPayload|Read|Write|RemoteProtocol)Error",
    "credentials": r"(DefaultCredentials|Refresh|Authentication|PermissionDenied)Error"
    r"|ValueError: (No API key was provided|Missing key inputs argument)|ClientError: 400 .*API key not valid",
}
# Errors that can only be a provider's, even where nothing tells what raised them.
_OF_A_PROVIDER = re.compile(
    r"(Client|Server)Error: \d{3} [A-Z_]+\.|_ResourceExhaustedError|\w+: (litellm\.|Error code: )"
)
_CAUSES = {
    "quota": "The agent's model was over its quota.",
    "service": "The agent's model could not be reached.",
    "credentials": "The agent's model has no credentials that work.",
}


def outage_in(error: str, *, from_model: bool, status: object = None) -> OutageKind | None:
    """Recognise an error that is no fault of the agent's. From a tool, a network error may be a wrong address."""
    if not (from_model or _OF_A_PROVIDER.match(error)):
        return None
    if not isinstance(status, int) and (stated := _STATUS.match(error)):
        status = int(stated[1])
    if status == 429:
        return "quota"
    if status in RETRIED_STATUSES:
        return "service"
    if status in (401, 403):
        return "credentials"
    return next((kind for kind, names in _NAMES.items() if re.match(rf"({names})\b", error)), None)


def outage_text(kind: OutageKind, error: str) -> str:
    """Explain an outage of the agent's model."""
    return f"{_CAUSES[kind]} {error}"


class Pace:
    """Shared by a run's cases. A quota lowers the number that may be in flight, and answers raise it again."""

    def __init__(self, most_cases: int) -> None:
        self.places = Limiter(most_cases)
        self.places.limit = most_cases
        # By agent, as each may have its own model: the first and the last failure since that last answered.
        self._failing: dict[str, tuple[float, float]] = {}

    def answered(self, agent: str) -> None:
        """Note that an agent's model has answered."""
        self._failing.pop(agent, None)
        self.places.succeeded(0)

    async def wait_to_retry(self, agent: str, kind: OutageKind, failures: int) -> bool:
        """Wait until a call that has failed this many times may be sent again. False, at once, if it is hopeless."""
        now = time.monotonic()
        first, last = self._failing.get(agent, (now, now))
        first = now if now - last > PATIENCE_SECONDS else first
        self._failing[agent] = first, now
        if kind == "credentials" or now - first > PATIENCE_SECONDS or (kind == "service" and failures >= MOST_TRIES):
            return False
        if kind == "quota":
            self.places.throttled(None)
        await asyncio.sleep(min(backoff(failures + 2), PATIENCE_SECONDS))
        return True
