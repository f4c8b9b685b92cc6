"""One of ADK's invocations as a turn to ask, or as the reply that was recorded."""

from typing import Any

from scoring.core.cases import Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import AgentProfile, Outcome, reply_in
from scoring.core.steps import Step
from scoring.core.text import quoted, readable
from scoring.formats.adk.events import TurnEvents
from scoring.formats.adk.fields import child, get, objects, total
from scoring.formats.adk.profiles import read_profile
from scoring.formats.values import as_object

_ATTACHMENTS = ("inline_data", "file_data", "function_response")


def rubric_texts(rubrics: list[dict[str, Any]]) -> list[str]:
    """Return the text of each of ADK's rubrics that has one."""
    return [text for rubric in rubrics if (text := readable(get(child(rubric, "rubric_content"), "text_property")))]


def read_turn(invocation: dict[str, Any], case_rubrics: list[dict[str, Any]]) -> Turn:
    """Read an invocation as a question and its expectations, with the case's rubrics and its own."""
    message = get(invocation, "user_content")
    if message is None:
        raise InputError("The question (user_content) is missing.")
    has_attachment = isinstance(message, dict) and any(
        get(part, kind) for part in objects(message, "parts") for kind in _ATTACHMENTS
    )
    steps = get(invocation, "intermediate_data")
    rubrics = rubric_texts(case_rubrics + objects(invocation, "rubrics"))
    return Turn(
        message if has_attachment else _text(message, "user_content"),
        _text(get(invocation, "final_response"), "final_response") or None,
        None if steps is None else reply_in(_recorded_turn(invocation)).tool_calls,
        extra={"rubrics": rubrics} if rubrics else {},
    )


def _text(message: Any, field: str) -> str:
    if message is None or isinstance(message, str):
        return message or ""
    message = as_object(message, field)
    if message.get("parts") is not None:
        return readable({"role": "", "parts": objects(message, "parts")})
    if unknown := [key for key, value in message.items() if value and key not in ("role", "content", "text")]:
        raise InputError(f"{field} has {quoted(unknown[0])} where “parts” is expected.")
    return readable(message.get("content") or message.get("text"))


def read_outcome(invocations: list[dict[str, Any]]) -> Outcome:
    """Read what ADK recorded of a conversation."""
    root = Step(seconds=total(invocations, "duration"))
    agents: dict[str, AgentProfile] = {}
    for invocation in invocations:
        turn = _recorded_turn(invocation)
        turn.output, turn.seconds = (
            _text(get(invocation, "final_response"), "final_response"),
            total([invocation], "duration"),
        )
        root.steps.append(turn)
        for name, given in child(child(invocation, "app_details"), "agent_details").items():
            details = as_object(given, "agent_details")
            agents[name] = read_profile(name, details.get("instructions"), get(details, "tool_declarations"))
    return Outcome(root, list(agents.values()))


def _recorded_turn(invocation: dict[str, Any]) -> Step:
    recorded, events = child(invocation, "intermediate_data"), TurnEvents()
    for call in objects(recorded, "tool_uses"):
        events.add_call(call)
    for event in objects(recorded, "invocation_events"):
        events.add(event)
    for result in objects(recorded, "tool_responses"):
        events.add_result(result)
    return events.turn
