"""What a judge is told besides the question: the context, the session's state and the conversation so far."""

import json
from collections.abc import Sequence
from typing import Any

from scoring.core.cases import Turn
from scoring.core.outcomes import Reply


def with_background(turn: Turn, reply: Reply, earlier: Sequence[tuple[Turn, Reply]], state: dict[str, Any]) -> str:
    """Put the background before the user's message: ADK's prompts have no other place that its judges trust."""
    sections = [("The session's state at the start", _as_json(state) if state else None)]
    for past, answered in earlier:
        calls = [{"name": call.name, "args": call.args, "result": call.result} for call in answered.tool_calls]
        sections += [
            ("Context given earlier", past.context),
            ("The user said earlier", past.question),
            ("The agent's tool calls for that", _as_json(calls) if calls else None),
            ("Passages that the agent retrieved for that", answered.retrieved),
            ("The agent answered", answered.answer),
        ]
    sections += [("Context", turn.context), ("Passages that the agent retrieved", reply.retrieved)]
    background = "".join(f"{title}:\n{text}\n\n" for title, text in sections if text)
    return f"{background}The user's message:\n{turn.question}" if background else turn.question


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
