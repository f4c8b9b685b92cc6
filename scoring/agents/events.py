"""What ADK's API server sends: a turn's events, and the description of an app."""

from typing import Any

from scoring.cases import AgentProfile, Outcome, Reply, ToolCall
from scoring.text import readable

# ADK's own request that a person confirm a tool. Its evaluators leave it out too.
_CONFIRMATION = "adk_request_confirmation"


class TurnEvents:
    def __init__(self) -> None:
        self.reply = Reply()
        # What went wrong, unless the agent has recovered since.
        self.error: str | None = None
        self._unanswered: list[tuple[str | None, ToolCall]] = []

    @property
    def running_tool(self) -> str | None:
        return self._unanswered[0][1].name if self._unanswered else None

    def add(self, event: dict[str, Any]) -> None:
        if "error" in event:
            self.error = str(event["error"])
            return
        if event.get("partial") or event.get("author") == "user":
            return
        parts = event.get("content", {}).get("parts", [])
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        results = [part["functionResponse"] for part in parts if "functionResponse" in part]
        for call in calls:
            self._call(call)
        for result in results:
            self._answer(result)
        actions = event.get("actions", {})
        if target := actions.get("transferToAgent"):
            self.reply.transfers.append(target)

        text = readable({"role": "model", "parts": parts})
        ends_turn = actions.get("skipSummarization") or event.get("longRunningToolIds") or not (calls or results)
        if text and ends_turn:
            self.reply.output = text
        elif "output" in event and not parts:
            # A workflow's node that is no model answers with a value.
            self.reply.output = event["output"]

        if text or calls or results or "output" in event:
            self.error = None
        elif problem := ": ".join(filter(None, [event.get("errorCode"), event.get("errorMessage")])):
            self.error = problem

    def _call(self, call: dict[str, Any]) -> None:
        if call.get("name") != _CONFIRMATION:
            made = ToolCall(call.get("name", ""), call.get("args", {}))
            self.reply.tool_calls.append(made)
            self._unanswered.append((call.get("id"), made))

    def _answer(self, result: dict[str, Any]) -> None:
        for index, (call_id, call) in enumerate(self._unanswered):
            if (call_id, call.name) == (result.get("id"), result.get("name")):
                call.result = result.get("response")
                del self._unanswered[index]
                return


def usage_of(event: dict[str, Any]) -> Outcome:
    """The tokens and the model behind an event. Thinking is billed as output, and built-in tools as input."""
    usage = event.get("usageMetadata")
    if not usage or event.get("partial"):
        return Outcome(model=event.get("modelVersion"))
    return Outcome(
        input_tokens=usage.get("promptTokenCount", 0) + usage.get("toolUsePromptTokenCount", 0),
        output_tokens=usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0),
        model=event.get("modelVersion"),
    )


def profiles_in(agents: dict[str, Any]) -> list[AgentProfile]:
    return [
        AgentProfile(
            name,
            agent.get("instruction", ""),
            [declared for tool in agent.get("tools", []) for declared in tool.get("functionDeclarations", [])],
        )
        for name, agent in agents.items()
    ]
