"""Tool calls in the shapes of MLflow, ADK, Vertex AI, OpenAI and Anthropic."""

import re
from typing import Any

from scoring.core.cases import ToolCall
from scoring.core.errors import InputError, within
from scoring.core.text import quoted
from scoring.formats.values import as_object, is_bracketed, plain, unpacked

_WRAPPERS = ("function", "function_call", "functionCall")
_LISTS = ("tool_calls", "toolCalls", "tool_uses", "toolUses")
_NAMES = ("name", "tool_name", "toolName", "tool", "function")
_ARGUMENTS = ("args", "arguments", "tool_input", "toolInput", "input", "inputs", "parameters", "params", "kwargs")
_RESULTS = ("result", "response", "output", "outputs", "tool_output", "toolOutput")
_TOOL_NAME = re.compile(r"(?!(?:none|null|nan|na|n/a|no)\Z)[A-Za-z_][\w./:-]*", re.IGNORECASE)
_EXAMPLE = '[{"name": "get_weather", "args": {"city": "Oslo"}}]'


def to_tool_calls(value: Any, field: str) -> list[ToolCall]:
    """Read a list of calls, one call, or either as JSON text. `field` names the value in an error."""
    if isinstance(value, list):
        value = [tool_call_fields(item) if isinstance(item, ToolCall) else item for item in value]
    with within(field):
        value = plain(value)
    return read_tool_calls(value, field)


def read_tool_calls(value: Any, field: str) -> list[ToolCall]:
    """Read tool calls as `to_tool_calls` does, from a value that is known to be plain JSON."""
    if not isinstance(value, list):
        with within(field):
            value = _as_call_list(value)
    calls = []
    for number, item in enumerate(value, 1):
        if (
            type(item) is dict
            and len(item) == 2
            and type(name := item.get("name")) is str
            and type(args := item.get("args")) is dict
            and name
        ):
            calls.append(ToolCall(name, args))
        else:
            with within(f"{field}, call {number}"):
                calls.append(_call(item))
    return calls


def _as_call_list(value: Any) -> list[Any]:
    if isinstance(value, str) and not is_bracketed(value):
        return [name.strip() for name in re.split(r"[,;\n]", value) if name.strip()]
    value = unpacked(value)
    if isinstance(value, dict):
        value = next((value[key] for key in _LISTS if key in value), value)
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _call(item: Any) -> ToolCall:
    if isinstance(item, str) and _TOOL_NAME.fullmatch(item):
        return ToolCall(item)
    item = unpacked(item)
    if not isinstance(item, dict):
        raise InputError(f"{quoted(item)} is not a tool call. Write calls like {_EXAMPLE}, or [] for no calls.")
    for wrapper in _WRAPPERS:
        if isinstance(item.get(wrapper), dict):
            item = {key: value for key, value in item.items() if key != wrapper} | item[wrapper]
    name = _first(item, _NAMES)
    if not isinstance(name, str) or not name:
        raise InputError(f"The tool has no name. Write calls like {_EXAMPLE}.")
    args = _first(item, _ARGUMENTS)
    if args is None:
        # Reading such a call as one without arguments would make wrong arguments match.
        for key, value in item.items():
            if isinstance(value, dict) and value and key not in _RESULTS:
                raise InputError(f'{quoted(key)} is not understood. Put the arguments under "args".')
    return ToolCall(name, as_object(args, "args"), _first(item, _RESULTS), item.get("args_captured") is not False)


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((item[key] for key in keys if item.get(key) is not None), None)


def tool_call_fields(call: ToolCall) -> dict[str, Any]:
    """Write a tool call as the object that `read_tool_calls` reads back."""
    fields: dict[str, Any] = {"name": call.name, "args": call.args}
    if call.result is not None:
        fields["result"] = call.result
    if not call.args_captured:
        fields["args_captured"] = False
    return fields
