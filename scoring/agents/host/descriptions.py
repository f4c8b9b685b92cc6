"""What an agent and all its parts are made of, in the form of ADK's `app-info` with a `makeup` added."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any

from google.adk.agents import LlmAgent

_CALLBACKS = [f"{when}_{what}_callback" for when in ("before", "after") for what in ("agent", "model", "tool")]
_SETTINGS = ("global_instruction", "static_instruction", "output_key", "max_iterations", "disallow_transfer_to_peers")


def parts_of(root: Any) -> Iterator[tuple[Any, bool]]:
    """Yield each agent and workflow node once, and whether it runs only inside a tool."""
    seen, outside, inside = set(), [root], list[Any]()
    while outside or inside:
        in_tool = not outside
        part = (inside if in_tool else outside).pop(0)
        if id(part) not in seen:
            seen.add(id(part))
            yield part, in_tool
            (inside if in_tool else outside).extend(_children(part))
            inside += [tool.agent for tool in getattr(part, "tools", ()) if hasattr(tool, "agent")]


async def describe_agents(root: Any) -> dict[str, Any]:
    """Describe each part by its name. Listing a toolset may start its server."""
    described: dict[str, Any] = {}
    for part, in_tool in parts_of(root):
        described.setdefault(part.name, await _describe(part, in_tool))
    return described


def declaration_of(tool: Any) -> Any:
    """Return what a model is told of a tool. ADK has no public way to that outside a request, and caches it."""
    return tool._get_declaration()


async def _describe(part: Any, in_tool: bool) -> dict[str, Any]:
    has_model, declared, model = isinstance(part, LlmAgent), [], ""
    if has_model:
        # Some models and toolsets cannot be resolved outside a turn. That is no fault of the agent's.
        with suppress(Exception):
            model = part.canonical_model.model
        with suppress(Exception):
            declared = [(tool, declaration_of(tool)) for tool in await part.canonical_tools()]
    instruction = getattr(part, "instruction", "")
    functions = {name: getattr(part, name, None) for name in (*_CALLBACKS, "instruction")}
    functions |= {tool.name: getattr(tool, "func", None) for tool, _ in declared}
    functions[part.name] = functions.get(part.name) or getattr(part, "_func", None) or _own_class(part)
    settings = {name: getattr(part, name, None) for name in _SETTINGS}
    settings["built_in_tools"] = [tool.name for tool, declaration in declared if declaration is None]
    settings["tools_that_need_approval"] = [t.name for t, _ in declared if getattr(t, "_require_confirmation", False)]
    settings = {name: value for name, value in settings.items() if value and not callable(value)}
    if config := getattr(part, "generate_content_config", None):
        # Its HTTP options may hold a key.
        settings |= config.model_dump(mode="json", exclude_none=True, exclude={"http_options"})
    return {
        "instruction": instruction if isinstance(instruction, str) else f"<InstructionProvider: {_name(instruction)}>",
        "tools": [{"function_declarations": [declaration]} for _, declaration in declared if declaration],
        "makeup": {
            "model": model,
            "description": part.description,
            "settings": settings,
            "sub_agents": [inner.name for inner in _children(part)],
            "code": {name: found for name, code in functions.items() if (found := _source_hash(code))},
            "hidden": in_tool or not has_model,
        },
    }


def _children(part: Any) -> list[Any]:
    nodes = getattr(getattr(part, "graph", None), "nodes", ())
    return [*getattr(part, "sub_agents", ()), *(node for node in nodes if not node.name.startswith("__"))]


def _own_class(part: Any) -> type | None:
    return None if type(part).__module__.startswith("google.adk") else type(part)


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _source_hash(code: Any) -> str:
    sources = []
    for each in code if isinstance(code, list) else [code]:
        with suppress(OSError, TypeError):
            sources.append(inspect.getsource(each))
    return sha256("".join(sources).encode(errors="replace")).hexdigest()[:12] if sources else ""
