"""ADK's events as the steps of one turn, be they from a running agent or from a file."""

import time
from collections import defaultdict, deque
from typing import Any

from scoring.core.cases import FRAMEWORK_TOOLS
from scoring.core.steps import AGENT, MODEL, TOOL, AgentFailure, Step
from scoring.core.text import readable
from scoring.formats.adk.fields import child, get, objects, total
from scoring.formats.tool_calls import read_tool_calls


class TurnEvents:
    """Builds `turn` as the events come, so that it holds all that happened before a crash.

    Events that are `live` are timed as they arrive, and say in their actions when the conversation is handed over.
    """

    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._last_event_at = self._now()
        self.turn = Step(started_at=self._last_event_at)
        # What went wrong, unless the agent has recovered since.
        self.error: str | None = None
        self._awaiting_results: dict[tuple[str, str], deque[Step]] = defaultdict(deque)

    def add(self, event: dict[str, Any]) -> None:
        """Take in the next event."""
        if self._live and "error" in event:
            self.error = str(event["error"])
            return
        author, content = readable(event.get("author")), child(event, "content")
        if self._live and (event.get("partial") or author == "user"):
            return
        parts, actions = objects(content, "parts"), child(event, "actions")
        calls = [call for part in parts if (call := child(part, "function_call"))]
        results = [result for part in parts if (result := child(part, "function_response"))]
        text = readable({"role": "model", "parts": parts})
        problem = ": ".join(readable(said) for key in ("error_code", "error_message") if (said := get(event, key)))

        if content.get("role") == "model" or problem or get(event, "usage_metadata") or get(event, "model_version"):
            self._add_model_call(event, author, text, problem)
        for call in calls:
            self.add_call(call, author)
        for result in results:
            self.add_result(result)
        # Callbacks and any tool may hand over too, without a call to `transfer_to_agent`.
        if self._live and (target := get(actions, "transfer_to_agent")):
            self._hand_over(target, author)

        is_final = not (calls or results) or get(actions, "skip_summarization") or get(event, "long_running_tool_ids")
        if text and is_final:
            self.turn.output = text
        elif "output" in event and not parts:
            # A workflow's node that is no model answers with a value.
            self.turn.output = event["output"]
        self.error = None if text or calls or results or "output" in event else problem or self.error
        self._last_event_at = self._now()
        self._end(self.turn)

    def add_call(self, fields: dict[str, Any], author: str = "") -> None:
        """Take in one function call."""
        [call] = read_tool_calls([fields], "intermediate_data")
        if call.name in FRAMEWORK_TOOLS:
            return
        step = Step(TOOL, call.name, call.args, call.result, author=author, started_at=self._now())
        self._steps_of(author).append(step)
        self._awaiting_results[_call_key(fields)].append(step)
        if not self._live and call.name == "transfer_to_agent":
            self._hand_over(readable(call.args.get("agent_name")), author)

    def add_result(self, fields: dict[str, Any]) -> None:
        """Take in one function response. Those without ids are matched by name, in order."""
        if waiting := self._awaiting_results.get(_call_key(fields)):
            step = waiting.popleft()
            step.output = fields.get("response")
            self._end(step)

    def _add_model_call(self, event: dict[str, Any], author: str, text: str, problem: str) -> None:
        usage, model = [child(event, "usage_metadata")], get(event, "model_version")
        read = total(usage, "prompt_token_count", "tool_use_prompt_token_count")
        written = total(usage, "candidates_token_count", "thoughts_token_count")
        step = Step(
            MODEL,
            output=text or None,
            input_tokens=None if read is None else int(read),
            output_tokens=None if written is None else int(written),
            model=model.replace("\0", "") if isinstance(model, str) else None,
            error=AgentFailure("crash", problem) if problem else None,
            author=author,
            started_at=self._last_event_at,
        )
        self._end(step)
        self._steps_of(author).append(step)

    def _hand_over(self, target: str, author: str) -> None:
        self.turn.steps.append(Step(AGENT, target, author=author, started_at=self._now(), handed_over=True))

    def _steps_of(self, author: str) -> list[Step]:
        """The turn is its first author's. Each unbroken stretch of another's events is one step within it."""
        turn = self.turn
        turn.name = turn.name or author
        if author in ("", turn.name):
            return turn.steps
        if not turn.steps or (turn.steps[-1].kind, turn.steps[-1].name) != (AGENT, author):
            turn.steps.append(Step(AGENT, author, started_at=self._last_event_at))
        self._end(turn.steps[-1])
        return turn.steps[-1].steps

    def _end(self, step: Step) -> None:
        if step.started_at is not None:
            step.seconds = time.time() - step.started_at

    def _now(self) -> float | None:
        return time.time() if self._live else None


def _call_key(fields: dict[str, Any]) -> tuple[str, str]:
    return readable(fields.get("id")), readable(fields.get("name"))
