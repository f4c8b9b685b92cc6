"""Tells a quota or an outage from the agent's own fault, and paces the run while one lasts."""

import asyncio
import re
import time
from typing import Literal

from scoring.llm.limiter import Limiter, backoff

# Longer than a quota that counts by the minute.
PATIENCE_SECONDS = 70.0
# As in `adk eval`. A quota is tried for as long as it lets any call through.
MOST_TRIES = 7

OutageKind = Literal["quota", "service", "credentials"]

# What providers' SDKs raise, wherever the agent uses one.
_FROM_AN_SDK: dict[OutageKind, str] = {
    "quota": r"RESOURCE_EXHAUSTED|ResourceExhausted|RateLimitError",
    "service": r"^ServerError: 5\d\d"
    r"|^(\w+\.)?(API(Connection|Timeout)|ServiceUnavailable|InternalServer|Overloaded)Error:",
    "credentials": r"^ClientError: 40[13] |API key not valid|No API key was provided|Missing key inputs argument"
    r"|^(DefaultCredentials|Refresh|Authentication)Error:",
}
# From a tool, these may well be the agent's own doing, such as a wrong address.
_FROM_A_MODEL: dict[OutageKind, str] = {
    "quota": r"(^|: |HTTP )429\b|(?i:too many requests|rate.limit)",
    "service": r"(^|: |HTTP )(408|50[0234]|529)\b|\bUNAVAILABLE\b|^\w*(Connect|Timeout|Disconnected|Transport)\w*(:|$)"
    r"|^(ClientOS|ClientPayload|Read|Write|RemoteProtocol)Error\b",
    "credentials": r"(^|: |HTTP )40[13]\b",
}
_CAUSES = {
    "quota": "The agent's model was over its quota.",
    "service": "The agent's model could not be reached.",
    "credentials": "The agent's model has no credentials that work.",
}


def outage_in(error: str, *, from_model: bool, status: object = None) -> OutageKind | None:
    """Recognise an error that is no fault of the agent's, by its text and HTTP status."""
    text = f"{error} HTTP {status}" if status else error
    for patterns in (_FROM_AN_SDK, _FROM_A_MODEL) if from_model else (_FROM_AN_SDK,):
        for kind, pattern in patterns.items():
            if re.search(pattern, text):
                return kind
    return None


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
