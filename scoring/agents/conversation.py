"""One attempt at a case while it is under way, and its outcome with no secret in it."""

import time
import uuid
from collections import Counter
from collections.abc import Mapping

import msgspec

from scoring.core.cases import Case
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.core.redaction import MASK, redact, secrets_in
from scoring.core.steps import TOOL, AgentFailure, Step
from scoring.core.text import shorten

MEGABYTES_IN_A_TURN = 100
_LONGEST_CAUSE = 2000
# In answers, only values too long to be words are masked: hiding the password "postgres" would change scores.
_SHORTEST_KEY = 16


def exception_text(error: BaseException) -> str:
    """Describe an exception by its type and message, or a group by its first exception."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


class Conversation:
    def __init__(self, case: Case, conversation_id: str) -> None:
        self.case = case
        # The id of its user too, so that what an agent remembers about a user stays within the conversation.
        self.id = conversation_id
        self.outcome = Outcome()
        self.start_clock()

    def start_clock(self) -> None:
        """Start the agent's time afresh."""
        self.outcome.root.started_at, self._started = time.time(), time.perf_counter()

    def stop_clock(self) -> None:
        """Record the agent's time."""
        self.outcome.root.seconds = time.perf_counter() - self._started

    @property
    def turns(self) -> list[Step]:
        """One step for each turn that has been begun."""
        return self.outcome.root.steps

    def crash(self, cause: str) -> None:
        """Fail the attempt as a crash."""
        self.outcome.root.error = AgentFailure("crash", cause)

    def time_out(self, timeout: float) -> None:
        """Fail the attempt as a timeout, naming the tool that it was waiting for."""
        steps = (step for turn in self.turns[-1:] for step in turn.walk())
        tool = next((step.name for step in steps if step.kind is TOOL and step.output is None), None)
        waiting = f" It was waiting for the tool `{tool}`." if tool else ""
        seconds = "1 second" if timeout == 1 else f"{timeout:g} seconds"
        self.outcome.root.error = AgentFailure("timeout", f"The agent did not finish within {seconds}.{waiting}")


class Conversations:
    """Begins and ends the attempts of one agent."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.profiles: list[AgentProfile] = []
        self._environment = environment
        secrets = (secret for secret in secrets_in(environment) if len(secret) >= _SHORTEST_KEY)
        self._keys = [msgspec.json.encode(secret)[1:-1] for secret in secrets]
        self._begun: Counter[str] = Counter()

    def begin(self, case: Case) -> Conversation:
        """Begin an attempt. Its id ends in its number, which tells repeats apart in the agent's own logs."""
        self._begun[case.id] += 1
        return Conversation(case, f"scoredeck-{uuid.uuid4().hex}-{self._begun[case.id]}")

    def end(self, conversation: Conversation) -> Outcome:
        """Return the attempt's outcome, with the agent's profiles added and secrets masked."""
        outcome = conversation.outcome
        outcome.agents = outcome.agents or self.profiles
        for step in outcome.root.walk():
            if step.error:
                step.error.message = self.presentable(step.error.message)
        stored = masked = msgspec.json.encode(outcome)
        for key in self._keys:
            masked = masked.replace(key, MASK.encode())
        return outcome if masked == stored else msgspec.json.decode(masked, type=Outcome)

    def presentable(self, cause: str) -> str:
        """Mask the secrets in a cause, and shorten it to one line."""
        text = redact(cause, self._environment).encode(errors="replace").decode()
        return shorten(text, _LONGEST_CAUSE)
