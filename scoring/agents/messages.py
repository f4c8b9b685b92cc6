"""A case's inputs as the messages that ADK takes."""

from typing import Any

from scoring.core.cases import Turn
from scoring.core.text import readable

_ROLES = {"user": "user", "assistant": "model", "model": "model"}


def new_message(turn: Turn) -> dict[str, Any]:
    """Make a turn's message. A Gemini message keeps its images and files; anything else goes as its text."""
    match turn.input:
        case {"parts": [dict(), *_] as parts}:
            return {"role": "user", "parts": parts}
    return {"role": "user", "parts": [{"text": turn.question}]}


def earlier_events(turn: Turn, agent_name: str) -> list[dict[str, Any]]:
    """Make session events of what was said before the last message, where the input is a chat."""
    events = []
    match turn.input:
        case {"messages": [*earlier, last]} | [*earlier, last] if readable(last) == turn.question:
            for message in earlier:
                if (role := _ROLES.get(message.get("role"))) and (text := readable(message)):
                    author = "user" if role == "user" else agent_name
                    events.append({"author": author, "content": {"role": role, "parts": [{"text": text}]}})
    return events
