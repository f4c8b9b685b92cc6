"""One of ADK's invocations as a turn to ask, or as the reply that was recorded."""

from functools import cache
from typing import Any

from scoring.core.cases import FRAMEWORK_TOOLS, AgentProfile, Outcome, Reply, ToolCall, Turn
from scoring.core.errors import InputError
from scoring.core.text import readable
from scoring.formats.tool_calls import read_tool_calls
from scoring.formats.values import as_list, as_object, quoted

_ATTACHMENTS = ("inline_data", "file_data", "function_response")
_LARGEST_COUNT = 2**31


@cache
def _camel_case(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(map(str.title, rest))


def get(fields: dict[str, Any], key: str) -> Any:
    """ADK accepts each field in snake_case and in camelCase."""
    value = fields.get(key)
    return fields.get(_camel_case(key)) if value is None else value


def child(fields: dict[str, Any], key: str) -> dict[str, Any]:
    return as_object(get(fields, key), key)


def objects(fields: dict[str, Any], key: str) -> list[dict[str, Any]]:
    return [as_object(item, f"Each of {key}") for item in as_list(get(fields, key), key)]


def rubric_texts(rubrics: list[dict[str, Any]]) -> list[str]:
    return [text for rubric in rubrics if (text := readable(get(child(rubric, "rubric_content"), "text_property")))]


def read_turn(invocation: dict[str, Any], case_rubrics: list[dict[str, Any]]) -> Turn:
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
        None if steps is None else _tool_calls(child(invocation, "intermediate_data")),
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


def _tool_calls(steps: dict[str, Any]) -> list[ToolCall]:
    parts = [
        part for event in objects(steps, "invocation_events") for part in objects(child(event, "content"), "parts")
    ]
    uses = objects(steps, "tool_uses") + [use for part in parts if (use := child(part, "function_call"))]
    responses = objects(steps, "tool_responses") + [r for part in parts if (r := child(part, "function_response"))]
    # Responses without ids are matched by name, in order.
    waiting: dict[tuple[str, str], list[Any]] = {}
    for response in reversed(responses):
        waiting.setdefault(_call_key(response), []).append(response.get("response"))
    calls = read_tool_calls(uses, "intermediate_data")
    for use, call in zip(uses, calls, strict=True):
        if results := waiting.get(_call_key(use)):
            call.result = results.pop()
    return [call for call in calls if call.name not in FRAMEWORK_TOOLS]


def _call_key(fields: dict[str, Any]) -> tuple[str, str]:
    return readable(fields.get("id")), readable(fields.get("name"))


def read_outcome(invocations: list[dict[str, Any]]) -> Outcome:
    replies, events = [], []
    agents: dict[str, AgentProfile] = {}
    for invocation in invocations:
        steps = child(invocation, "intermediate_data")
        calls = _tool_calls(steps)
        transfers = [readable(call.args.get("agent_name")) for call in calls if call.name == "transfer_to_agent"]
        replies.append(Reply(_text(get(invocation, "final_response"), "final_response"), calls, transfers))
        events += objects(steps, "invocation_events")
        for name, details in child(child(invocation, "app_details"), "agent_details").items():
            agents[name] = _profile(name, as_object(details, "agent_details"))
    usage = [child(event, "usage_metadata") for event in events]
    input_tokens = _total(usage, "prompt_token_count", "tool_use_prompt_token_count")
    output_tokens = _total(usage, "candidates_token_count", "thoughts_token_count")
    models = [model for event in events if isinstance(model := get(event, "model_version"), str)]
    return Outcome(
        replies,
        seconds=_total(invocations, "duration"),
        input_tokens=None if input_tokens is None else int(input_tokens),
        output_tokens=None if output_tokens is None else int(output_tokens),
        model=models[-1].replace("\0", "") if models else None,
        agents=list(agents.values()),
    )


def _total(items: list[dict[str, Any]], *keys: str) -> float | None:
    values = [get(item, key) for item in items for key in keys]
    amounts = [value for value in values if isinstance(value, int | float) and 0 <= value < _LARGEST_COUNT]
    return float(sum(amounts)) if amounts else None


def _profile(name: str, details: dict[str, Any]) -> AgentProfile:
    tools = [tool for tool in as_list(get(details, "tool_declarations"), "tool_declarations") if isinstance(tool, dict)]
    declarations = [
        {key: value for key, value in declaration.items() if value is not None}
        for tool in tools
        for declaration in objects(tool, "function_declarations")
    ]
    return AgentProfile(name, readable(details.get("instructions")), declarations)
