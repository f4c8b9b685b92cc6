"""What ADK says of an app's agents: their instructions and tools."""

from typing import Any

import msgspec

from scoring.core.outcomes import AgentMakeup, AgentProfile
from scoring.core.text import readable
from scoring.formats.adk.fields import get, objects
from scoring.formats.values import as_list


def read_profile(name: str, instructions: Any, tools: Any) -> AgentProfile:
    """Read one agent, whose `tools` are Gemini's, each with its function declarations."""
    declarations = [
        {key: value for key, value in declaration.items() if value is not None}
        for tool in as_list(tools, "tool_declarations")
        if isinstance(tool, dict)
        for declaration in objects(tool, "function_declarations")
    ]
    return AgentProfile(name, readable(instructions), declarations)


def profiles_in(agents: dict[str, Any]) -> list[AgentProfile]:
    """Read the agents that ADK's `app-info` lists, or that Scoredeck has described in the same form."""
    profiles = []
    for name, agent in agents.items():
        profiles.append(read_profile(name, agent.get("instruction"), agent.get("tools")))
        listed = {"description": agent.get("description") or "", "sub_agents": get(agent, "sub_agents") or []}
        profiles[-1].makeup = msgspec.convert(agent.get("makeup") or listed, AgentMakeup)
    return profiles
