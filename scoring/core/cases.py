"""What an agent is asked, and what it did.

These are stored as JSON arrays in field order: add new fields last, with a default.
"""

from typing import Any, Literal

from msgspec import Struct

from scoring.core.text import readable

# Calls that ADK makes itself, to ask the user something. Its evaluators leave them out of a trajectory.
FRAMEWORK_TOOLS = frozenset({"adk_request_confirmation", "adk_request_credential"})


class Stored(Struct, array_like=True, omit_defaults=True, gc=False):
    pass


class ToolCall(Stored):
    name: str
    args: dict[str, Any] = {}
    result: Any = None
    # False for a traced call whose arguments were not recorded: unknown, which is not the same as none.
    args_captured: bool = True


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


class Case(Stored):
    # Empty only between a reader and the store, which then derives it from the input.
    id: str
    turns: list[Turn]
    tags: dict[str, str] = {}
    # The session state that the conversation starts with.
    state: dict[str, Any] = {}


class Reply(Stored):
    """What the agent did in one turn."""

    output: Any = None
    tool_calls: list[ToolCall] = []
    # The sub-agents that were handed the conversation, in order.
    transfers: list[str] = []
    # Passages that the agent itself retrieved.
    retrieved: str | None = None

    @property
    def answer(self) -> str:
        return readable(self.output)


class AgentProfile(Stored):
    """What one agent or sub-agent was told, as evidence for the judges."""

    name: str
    instructions: str = ""
    # Gemini function declarations, as JSON.
    tools: list[dict[str, Any]] = []


class AgentFailure(Stored):
    kind: Literal["crash", "timeout"]
    message: str


class Outcome(Stored):
    """One attempt at a case: a reply for each turn, or for those before a failure."""

    replies: list[Reply] = []
    failure: AgentFailure | None = None
    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    model: str | None = None
    agents: list[AgentProfile] = []
    # A recorded repeat's own turns, where its expectations differ from those of the case's first row.
    turns: list[Turn] | None = None


class Row(Struct, gc=False):
    """One record of a source, as a reader yields it."""

    case: Case
    # The recorded answer, if the source has one.
    outcome: Outcome | None = None
    # Where a person finds it in the source, such as "row 12".
    place: str = ""


def exchanges(case: Case, outcome: Outcome) -> list[tuple[Turn, Reply]]:
    """Pair each turn with its reply. A turn that was never answered gets an empty one."""
    turns = outcome.turns or case.turns
    unanswered = [Reply() for _ in range(len(turns) - len(outcome.replies))]
    return list(zip(turns, outcome.replies + unanswered, strict=False))
