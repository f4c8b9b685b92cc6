"""What the model calls of a trace were told, and what they said."""

from typing import Any

from scoring.core.outcomes import AgentProfile
from scoring.core.text import readable
from scoring.formats.traces.spans import INPUTS, OUTPUTS, Span

# ADK shows an agent what other agents did in user messages that start like this.
_OTHER_AGENTS = "For context:"


def question_in(model: Span) -> str | None:
    """Find the last thing that the user said in a model's request."""
    asked = (readable(message) for message in reversed(_messages(model.get(INPUTS))) if message.get("role") == "user")
    return next((text for text in asked if text and not text.startswith(_OTHER_AGENTS)), None)


def said_by(model: Span) -> str | None:
    """Give a model's words, unless it called tools."""
    for message in _messages(model.get(OUTPUTS))[:1]:
        calls_tools = message.get("tool_calls") or any(
            part.get("type") == "tool_call" or part.get("function_call") for part in _parts(message)
        )
        if not calls_tools:
            return _without_thoughts(message, model) or None
    return None


def profiles_of(models: list[Span]) -> list[AgentProfile]:
    """Tell each agent's instructions and tools from its first request that has any."""
    profiles: dict[str, AgentProfile] = {}
    for span in models:
        if span.agent not in profiles and (profile := _profile(span)):
            profiles[span.agent] = profile
    return list(profiles.values())


def _messages(content: Any) -> list[dict[str, Any]]:
    """The messages of a model's request or response, in OpenTelemetry's, Gemini's or OpenAI's form."""
    match content:
        case {"contents": list() as found} | {"messages": list() as found} | (list() as found):
            return [message for message in found if isinstance(message, dict)]
        case {"content": dict() as message} | {"choices": [{"message": dict() as message}, *_]}:
            return [message]
    return []


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    return [part for part in message.get("parts") or [] if isinstance(part, dict)]


def _without_thoughts(message: dict[str, Any], span: Span) -> str:
    parts = _parts(message)
    # By default ADK records thoughts as plain text. A model that thought gives its answer last.
    if span.get("gen_ai.usage.reasoning.output_tokens") and parts and all(p.get("type") == "text" for p in parts):
        parts = parts[-1:]
    return readable({"role": "model", "parts": parts} if "parts" in message else message)


def _profile(span: Span) -> AgentProfile | None:
    match request := span.get(INPUTS):
        case {"config": dict() as config}:
            instructions = readable(config.get("system_instruction"))
            tools = [
                declaration
                for tool in config.get("tools") or []
                if isinstance(tool, dict)
                for declaration in tool.get("function_declarations") or []
            ]
        case _:
            told = [message for message in _messages(request) if message.get("role") in ("system", "developer")]
            told.append({"role": "system", "parts": span.get("gen_ai.system_instructions") or []})
            instructions = "\n".join(filter(None, map(readable, told)))
            tools = [_declaration(tool.get("function", tool)) for tool in _messages(span.get("mlflow.chat.tools"))]
    return AgentProfile(span.agent, instructions, tools) if instructions or tools else None


def _declaration(tool: dict[str, Any]) -> dict[str, Any]:
    names = {"name": "name", "description": "description", "parameters": "parameters_json_schema"}
    return {ours: tool[theirs] for theirs, ours in names.items() if tool.get(theirs)}
