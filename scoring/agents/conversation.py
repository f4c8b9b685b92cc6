"""One attempt at a case while it is under way, and its outcome with no secret in it."""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import msgspec

from scoring.agents.cutting import cut_to_limits, limit_depth
from scoring.agents.host.tracebacks import exception_fields
from scoring.agents.messages import approvals, new_message
from scoring.agents.outages import OutageKind, Pace, outage_in, outage_text
from scoring.core.cases import Case, Setup
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.core.redaction import MASK, redact, secrets_in
from scoring.core.steps import MODEL, TOOL, AgentFailure, Step, StepSource
from scoring.core.text import shorten
from scoring.formats.adk.events import TurnEvents
from scoring.formats.adk.notes import TurnNotes

BYTES_IN_A_TURN = 100_000_000
_LONGEST_CAUSE = 2000
# In answers, only values too long to be words are masked: hiding the password "postgres" would change scores.
SHORTEST_KEY = 16


def check_turn_size(size: int) -> None:
    """Raise `ValueError` if one turn has sent more bytes than the limit."""
    if size > BYTES_IN_A_TURN:
        raise ValueError(f"one turn is over the limit of {BYTES_IN_A_TURN // 1_000_000} MB")


class Conversation:
    """Its clock, and so its time limit, stands still while it waits for a quota or an outage to pass."""

    def __init__(self, case: Case, conversation_id: str, pace: Pace) -> None:
        self.case = case
        self.id = conversation_id
        self.setup = case.setup or Setup()
        self.outcome = Outcome()
        # The turn that is under way.
        self.events: TurnEvents | None = None
        # Set if the agent's own error turned out to be its model's quota or outage.
        self.model_outage: OutageKind | None = None
        self._pace = pace
        self._deadline = asyncio.Timeout(None)
        self._waiting = asyncio.Lock()
        self._waited = self._waited_until = 0.0

    @property
    def user_id(self) -> str:
        """The case's own user, or else a new one, of whom the agent remembers nothing."""
        return self.setup.user_id or self.id

    @property
    def turns(self) -> list[Step]:
        """One step for each turn that has been begun."""
        return self.outcome.root.steps

    def _stop_clock(self) -> None:
        """The agent's time is that of its turns, without the making of its session and the waits."""
        root, now = self.outcome.root, time.time()
        if self.events:
            self.events.end(now)
        root.started_at = self.turns[0].started_at if self.turns else now
        root.seconds = max(now - (root.started_at or now) - self._waited, 0)

    @asynccontextmanager
    async def timed(self, timeout: float, source: StepSource) -> AsyncIterator[None]:
        """Begin the attempt afresh, and end it as a timeout if the block takes too long."""
        self.outcome.root, self.events, self.model_outage = Step(source=source), None, None
        try:
            async with asyncio.timeout(timeout) as self._deadline:
                yield
        except TimeoutError:
            self.time_out(timeout)
        finally:
            self._stop_clock()

    def begin_turn[Events: TurnEvents](self, kind: type[Events]) -> Events:
        """Add a turn, and return what builds its steps."""
        now = time.time()
        if self.events:
            self.events.end(now)
        events = self.events = kind(now)
        self.turns.append(events.turn)
        return events

    async def play_turns[Events: TurnEvents](
        self, kind: type[Events], send: Callable[[dict[str, Any], Events], Awaitable[None]]
    ) -> None:
        """Play the case on ADK. `send` gives the agent a message, and adds what comes back to the turn."""
        for turn in self.case.turns:
            events = self.begin_turn(kind)
            await send(new_message(turn), events)
            approve = self.setup.approve
            while approve is not None and not self.outcome.failure and (requests := events.decide_approvals(approve)):
                await send(approvals(requests, approve), events)
            if events.error:
                self.fail(events.error)
            if self.outcome.failure:
                return

    def add_note(self, turn: TurnNotes, note: dict[str, Any]) -> None:
        """Add one of the plugin's notes to a turn."""
        turn.add_note(note)
        if "response" in note:
            self._pace.answered(note["agent"])

    async def wait_to_retry(self, note: dict[str, Any]) -> bool:
        """Take the plugin's note of a model call that failed. Says, after a wait, whether to send it again."""
        kind = outage_in(note["error"], from_model=True, status=note.get("status"))
        if kind is None:
            return False
        async with self._waiting:
            deadline = self._deadline.when()
            self._deadline.reschedule(None)
            again = await self._pace.wait_to_retry(note["agent"], kind, note["failures"])
            # The failed call was no work of the agent's either. Branches that failed at once share their wait.
            began, self._waited_until = max(note["since"], self._waited_until), time.time()
            self._waited += (waited := self._waited_until - began)
            self._deadline.reschedule(deadline and deadline + waited)
        if not again:
            self.end_in_outage(outage_text(kind, note["error"]))
        return again

    def fail_with(self, error: BaseException) -> None:
        """End the attempt with an exception of this process."""
        self.fail(**exception_fields(error))

    def fail(self, error: str, raised_at: str = "", traceback: str = "", from_sdk: bool = False) -> None:
        """End the attempt with an error that came from the agent, which may be that of an outage."""
        if self.outcome.failure:
            return
        steps = [step for turn in self.turns[-1:] for step in turn.walk()]
        from_model = any(step.kind is MODEL and step.error and step.error.message == error for step in steps)
        if kind := outage_in(error, from_model=from_model or from_sdk):
            self.model_outage = kind
            self.end_in_outage(error)
            self.outcome.root.error = AgentFailure("outage", outage_text(kind, error))
            return
        self._end_with(AgentFailure("crash", error), raised_at, traceback)
        if raised_at:
            self.outcome.root.error = AgentFailure("crash", f"{shorten(error, _LONGEST_CAUSE // 2)} ({raised_at})")

    def crash(self, cause: str) -> None:
        """Fail the attempt as a crash."""
        self._end_with(AgentFailure("crash", cause))

    def end_in_outage(self, cause: str) -> None:
        """End the attempt without a verdict on the agent."""
        self._end_with(AgentFailure("outage", cause))

    def refuse_events(self, error: str) -> None:
        """End the attempt because the case's own earlier events are faulty."""
        self.end_in_outage(f"ADK would not start a session with this case's events. {error}")

    def time_out(self, timeout: float) -> None:
        """Fail the attempt as a timeout, naming the tool that it was waiting for."""
        tools = [step.name for step in (self.events.unfinished() if self.events else ()) if step.kind is TOOL]
        waiting = f" It was waiting for the tool `{tools[0]}`." if tools else ""
        seconds = "1 second" if timeout == 1 else f"{timeout:g} seconds"
        self._end_with(AgentFailure("timeout", f"The agent did not finish within {seconds}.{waiting}"))

    def _end_with(self, failure: AgentFailure, raised_at: str = "", traceback: str = "") -> None:
        # What follows an outage is caused by it.
        if self.outcome.failure:
            return
        self.outcome.root.error = failure
        if self.events:
            self.events.fail(failure, time.time(), raised_at, traceback)


class Conversations:
    """Begins and ends the attempts of one agent."""

    def __init__(
        self, environment: Mapping[str, str], most_at_once: int = 1, aliases: Mapping[str, str] | None = None
    ) -> None:
        """`aliases` are what to store in place of scratch paths, which would look like changes in the agent."""
        self.profiles: list[AgentProfile] = []
        self.pace = Pace(most_at_once)
        self._environment = environment
        secrets = (secret for secret in secrets_in(environment) if len(secret) >= SHORTEST_KEY)
        self._aliases = aliases or {}
        replacements = dict.fromkeys(secrets, MASK) | dict(self._aliases)
        self._replacements = [[msgspec.json.encode(text)[1:-1] for text in pair] for pair in replacements.items()]
        self._begun: Counter[str] = Counter()

    def begin(self, case: Case) -> Conversation:
        """Begin an attempt. Its id ends in its number, which tells repeats apart in the agent's own logs."""
        self._begun[case.id] += 1
        return Conversation(case, f"scoredeck-{uuid.uuid4().hex}-{self._begun[case.id]}", self.pace)

    def end(self, conversation: Conversation) -> Outcome:
        """Return the attempt's outcome, with the agent's profiles added, secrets masked and limits kept."""
        outcome = conversation.outcome
        outcome.agents = outcome.agents or self.profiles
        limit_depth(outcome.root)
        for step in outcome.root.walk():
            if step.error:
                step.error.message = self.presentable(step.error.message)
                step.traceback = redact(step.traceback, self._environment)
        # Before anything is cut, since half a secret could not be recognised.
        stored = masked = msgspec.json.encode(outcome)
        for found, replacement in self._replacements:
            masked = masked.replace(found, replacement)
        if masked != stored:
            outcome = msgspec.json.decode(masked, type=Outcome)
        cut_to_limits(outcome.root)
        return outcome

    def presentable(self, cause: str) -> str:
        """Mask the secrets in a cause, and shorten it to one line."""
        text = redact(cause, self._environment).encode(errors="replace").decode()
        for path, alias in self._aliases.items():
            text = text.replace(path, alias)
        return shorten(text, _LONGEST_CAUSE)
