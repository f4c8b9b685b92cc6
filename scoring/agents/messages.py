"""A case's inputs as the messages that ADK takes."""

from typing import Any

from scoring.core.cases import Case, Turn
from scoring.core.text import readable
from scoring.formats.adk.events import APPROVAL_REQUEST

_ROLES = {"user": "user", "assistant": "model", "model": "model"}


def new_message(turn: Turn) -> dict[str, Any]:
    """Make a turn's message. A Gemini message keeps its images and files; anything else goes as its text."""
    match turn.input:
        case {"parts": [dict(), *_] as parts}:
            return {"role": "user", "parts": parts}
    return {"role": "user", "parts": [{"text": turn.question}]}


def approvals(requests: list[str], approve: bool) -> dict[str, Any]:
    """Make the message that answers ADK's requests for approval, given their ids."""
    answers = ({"id": request, "name": APPROVAL_REQUEST, "response": {"confirmed": approve}} for request in requests)
    return {"role": "user", "parts": [{"function_response": answer} for answer in answers]}


def earlier_events(case: Case, agent_name: str) -> list[dict[str, Any]]:
    """List the events that a session starts with: the case's own, and all but the last message of a chat."""
    turn, events = case.turns[0], list(case.setup.events if case.setup else ())
    match turn.input:
        case {"messages": [*earlier, last]} | [*earlier, last] if readable(last) == turn.question:
            for message in earlier:
                if (role := _ROLES.get(message.get("role"))) and (text := readable(message)):
                    author = "user" if role == "user" else agent_name
                    events.append({"author": author, "content": {"role": role, "parts": [{"text": text}]}})
    return events
