"""What ADK's API server sends: a turn's events, and the description of an app."""

from typing import Any

from scoring.core.cases import AgentProfile, Outcome
from scoring.core.text import readable
from scoring.formats.adk.invocations import read_outcome


class TurnEvents:
    def __init__(self) -> None:
        # What went wrong, unless the agent has recovered since.
        self.error: str | None = None
        self._events: list[dict[str, Any]] = []
        self._answer: Any = None
        self._transfers: list[str] = []

    def add(self, event: dict[str, Any]) -> None:
        if "error" in event:
            self.error = str(event["error"])
            return
        if event.get("partial") or event.get("author") == "user":
            return
        self._events.append(event)
        actions = event.get("actions", {})
        # Callbacks and any tool may hand over too, without a call to `transfer_to_agent`.
        if target := actions.get("transferToAgent"):
            self._transfers.append(target)

        parts = event.get("content", {}).get("parts", [])
        text = readable({"role": "model", "parts": parts})
        uses_tools = any("functionCall" in part or "functionResponse" in part for part in parts)
        if text and (not uses_tools or actions.get("skipSummarization") or event.get("longRunningToolIds")):
            self._answer = text
        elif "output" in event and not parts:
            # A workflow's node that is no model answers with a value.
            self._answer = event["output"]

        if text or uses_tools or "output" in event:
            self.error = None
        elif problem := ": ".join(filter(None, [event.get("errorCode"), event.get("errorMessage")])):
            self.error = problem

    def outcome(self) -> Outcome:
        """The turn so far, as one reply."""
        outcome = read_outcome([{"intermediate_data": {"invocation_events": self._events}}])
        outcome.replies[0].output = self._answer
        outcome.replies[0].transfers = self._transfers
        return outcome


def profiles_in(agents: dict[str, Any]) -> list[AgentProfile]:
    details = {
        name: {"instructions": agent.get("instruction"), "tool_declarations": agent.get("tools")}
        for name, agent in agents.items()
    }
    return read_outcome([{"app_details": {"agent_details": details}}]).agents
