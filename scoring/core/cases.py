"""What an agent is asked, and what is expected of it.

These are stored as JSON arrays in field order: add new fields last, with a default.
"""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from scoring.core.text import readable

# Calls that ADK makes itself, to ask the user something. Its evaluators leave them out of a trajectory.
FRAMEWORK_TOOLS = frozenset({"adk_request_confirmation", "adk_request_credential"})
# The tool with which one of ADK's agents hands the conversation to another.
TRANSFER = "transfer_to_agent"
# The tag of a case that a version may not fail.
MUST_PASS = "must_pass"
_NO = frozenset({"", "false", "no", "n", "0", "0.0", "off", "none", "null", "-"})


class Stored(Struct, array_like=True, gc=False):
    pass


class ToolCall(Stored):
    name: str
    args: dict[str, Any] = {}
    result: Any = None
    # False for a traced call whose arguments were not recorded: unknown, which is not the same as none.
    args_captured: bool = True


class UnapprovedCall(ToolCall):
    """A call that never ran, as it still waits for someone's approval. It is derived from a step, and never stored."""


class Turn(Stored):
    """One message to the agent, and what is expected back. `None` means that nothing is expected."""

    input: Any
    expected_response: str | None = None
    expected_tool_calls: list[ToolCall] | None = None
    context: str | None = None
    # Any other expectations, for custom scorers.
    extra: dict[str, Any] = {}

    @property
    def question(self) -> str:
        return readable(self.input)


class Setup(Struct, omit_defaults=True, gc=False):
    """How a live agent's session is set up. Stored by name, so a new field leaves older cases' hashes alone."""

    user_id: str = ""
    # ADK's events from before the first turn, as JSON.
    events: list[dict[str, Any]] = []
    # The answer to any tool that asks for approval. With `None` it is left waiting.
    approve: bool | None = None
    # True if the user is only whoever got a recorded answer. The same question from another is then the same case.
    user_recorded: bool = False

    def or_none(self) -> Setup | None:
        """Return it as a case holds it, which is not at all if it sets nothing."""
        return self if self.user_id or self.events or self.approve is not None else None


class Case(Stored):
    # Empty only between a reader and the store, which then derives it from the input.
    id: str
    turns: list[Turn]
    tags: dict[str, str] = {}
    # The session state that the conversation starts with.
    state: dict[str, Any] = {}
    # `None` rather than an empty one.
    setup: Setup | None = None


def must_pass(tags: Mapping[str, str]) -> bool:
    """Tell whether tags mark a must-pass case. A sheet may say "Must pass" and "x": whatever is not a no is a yes."""
    marks = (value for name, value in tags.items() if re.fullmatch(r"must[ _-]?pass", name.strip(), re.IGNORECASE))
    return any(value.strip().lower() not in _NO for value in marks)
