"""What changed in an agent between two runs, as far as their profiles tell."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct

from scoring.core.outcomes import AgentMakeup, AgentProfile

ChangeKind = Literal[
    "agent added",
    "agent removed",
    "instruction",
    "model",
    "description",
    "setting",
    "sub-agents",
    "tool added",
    "tool removed",
    "tool description",
    "tool parameters",
    "code",
]


# What can be compared: all that Scoredeck describes, only what the model was told, or nothing.
Sight = Literal["whole", "told", "none"]


class AgentChange(Struct, frozen=True):
    agent: str
    kind: ChangeKind
    # The tool, callback or setting.
    name: str = ""
    before: str = ""
    after: str = ""


def agent_changes(before: Mapping[str, AgentProfile], after: Mapping[str, AgentProfile]) -> list[AgentChange]:
    """Compare profiles by name. What only one side recorded is no change."""
    old_root, new_root = next(iter(before), ""), next(iter(after), "")
    if old_root not in after and new_root not in before:
        # The root was only renamed.
        before = {new_root if name == old_root else name: profile for name, profile in before.items()}
    changes = [change for name in after if name in before for change in _changes(before[name], after[name])]
    return [*changes, *_only_in(after, before, "agent added"), *_only_in(before, after, "agent removed")]


def sight_of(before: Mapping[str, AgentProfile], after: Mapping[str, AgentProfile]) -> Sight:
    """Tell how much of the agent both sides recorded."""
    if not (before and after):
        return "none"
    return "whole" if all(_is_whole(profile.makeup) for profile in (*before.values(), *after.values())) else "told"


def _only_in(own: Mapping[str, AgentProfile], other: Mapping[str, AgentProfile], kind: ChangeKind) -> list[AgentChange]:
    """A trace tells only of the agents that ran, and a server of none that is hidden."""
    if not other or not all(profile.makeup for profile in other.values()):
        return []
    lists_hidden = all(_is_whole(profile.makeup) for profile in other.values())
    missing = (profile for name, profile in own.items() if name not in other)
    return [AgentChange(p.name, kind) for p in missing if lists_hidden or not (p.makeup and p.makeup.hidden)]


def _changes(old: AgentProfile, new: AgentProfile) -> Iterator[AgentChange]:
    def changed(kind: ChangeKind, before: Any, after: Any, name: str = "") -> Iterator[AgentChange]:
        if before != after:
            yield AgentChange(new.name, kind, name, _text(before), _text(after))

    yield from changed("instruction", old.instructions, new.instructions)
    old_tools, new_tools = ({str(tool.get("name")): tool for tool in profile.tools} for profile in (old, new))
    yield from (AgentChange(new.name, "tool added", name) for name in new_tools if name not in old_tools)
    yield from (AgentChange(new.name, "tool removed", name) for name in old_tools if name not in new_tools)
    for name, tool in new_tools.items():
        if earlier := old_tools.get(name):
            yield from changed("tool description", earlier.get("description"), tool.get("description"), name)
            yield from changed("tool parameters", _parameters(earlier), _parameters(tool), name)
    if old.makeup and new.makeup:
        yield from changed("description", old.makeup.description, new.makeup.description)
    if _is_whole(old.makeup) and _is_whole(new.makeup) and old.makeup and new.makeup:
        yield from changed("model", old.makeup.model, new.makeup.model)
        yield from changed("sub-agents", ", ".join(old.makeup.sub_agents), ", ".join(new.makeup.sub_agents))
        for name in {**old.makeup.settings, **new.makeup.settings}:
            yield from changed("setting", old.makeup.settings.get(name), new.makeup.settings.get(name), name)
        for name in {**old.makeup.code, **new.makeup.code}:
            is_new_or_gone = (name in old_tools) != (name in new_tools)
            if old.makeup.code.get(name) != new.makeup.code.get(name) and not is_new_or_gone:
                yield AgentChange(new.name, "code", name)


def _is_whole(makeup: AgentMakeup | None) -> bool:
    """A server names no model, and lists no agent that has none."""
    return bool(makeup and (makeup.model or makeup.hidden))


def _parameters(tool: dict[str, Any]) -> str:
    """Their names, types and whatever else the model is told, in one form for each of ADK's spellings."""
    schema: Any = next(
        (tool[key] for key in ("parametersJsonSchema", "parameters_json_schema", "parameters") if key in tool), {}
    )
    if not isinstance(schema, dict) or not isinstance(properties := schema.get("properties", {}), dict):
        return _text(schema)
    lines = []
    for name, about in properties.items():
        facts = dict(about) if isinstance(about, dict) else {}
        facts.pop("title", None)
        kind = str(facts.pop("type", "any")).lower()
        optional = "" if name in (schema.get("required") or ()) else ", optional"
        lines.append(f"{name} ({kind}{optional}) {_text(facts) if facts else ''}".rstrip())
    return "\n".join(lines)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
