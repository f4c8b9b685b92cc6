"""What an agent did in one attempt at a case: a transcript of steps, and what is derived from it."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from scoring.core.cases import Case, Stored, ToolCall, Turn, UnapprovedCall
from scoring.core.spending import spending_of
from scoring.core.steps import AGENT, CODE, RETRIEVAL, TOOL, AgentFailure, Step
from scoring.core.text import readable


class AgentMakeup(Struct, omit_defaults=True, gc=False):
    """What else could explain a change in an agent's behaviour. Judges are not told it."""

    model: str = ""
    # What other agents read to choose it.
    description: str = ""
    # Its generation settings, such as the temperature, and a loop's limit.
    settings: dict[str, Any] = {}
    sub_agents: list[str] = []
    # A hash of the source of each tool and callback, by name.
    code: dict[str, str] = {}
    # True for an agent that only ever runs inside a tool, or that has no model. ADK's judges do not know of those.
    hidden: bool = False


class AgentProfile(Stored):
    """What one agent or sub-agent was told, as evidence for the judges."""

    name: str
    instructions: str = ""
    # Gemini function declarations, as JSON.
    tools: list[dict[str, Any]] = []
    makeup: AgentMakeup | None = None


class Reply(Struct, gc=False):
    """One turn as a scorer reads it. It is derived from the turn's steps, and is never stored."""

    output: Any = None
    tool_calls: list[ToolCall] = []
    # The sub-agents that were handed the conversation, in order.
    transfers: list[str] = []
    # Passages that the agent itself retrieved, and code that it executed.
    retrieved: str | None = None

    @property
    def answer(self) -> str:
        return readable(self.output)


class Effort(Struct, gc=False):
    """The totals of one attempt that a file has columns for. `None` where the source does not say."""

    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    model: str | None = None


class Outcome(Stored):
    """One attempt at a case. Stored as a JSON array in field order: add new fields last, with a default."""

    # The whole conversation. Within it is one step for each turn that was begun, even one that a failure cut short.
    root: Step = field(default_factory=Step)
    agents: list[AgentProfile] = []
    # A recorded repeat's own turns, where its expectations differ from those of the case's first row.
    turns: list[Turn] | None = None

    @property
    def replies(self) -> list[Reply]:
        return [reply_in(turn) for turn in self.root.steps]

    @property
    def judged_agents(self) -> list[AgentProfile]:
        return [agent for agent in self.agents if not (agent.makeup and agent.makeup.hidden)]

    @property
    def failure(self) -> AgentFailure | None:
        return self.root.error

    @property
    def effort(self) -> Effort:
        spent = spending_of(self.root)
        return Effort(self.root.seconds, spent.input_tokens, spent.output_tokens, spent.model)


class Row(Struct, gc=False):
    """One record of a source, as a reader yields it."""

    case: Case
    # The recorded answer, if the source has one.
    outcome: Outcome | None = None
    # Where a person finds it in the source, such as "row 12".
    place: str = ""


def checked_steps(turn: Step, *, nested: bool = False) -> list[Step]:
    """List the steps of a turn that checks read, in order. Those of an agent inside a tool count only if `nested`."""
    for step in turn.steps:
        if step.steps:
            return _in_order_of_time(list(_within(turn, nested)))
    return turn.steps


def reply_in(turn: Step, *, nested: bool = False) -> Reply:
    """Derive a turn's answer, calls, transfers and evidence. Its calls are the tools among `checked_steps`."""
    reply = Reply(turn.output)
    for step in checked_steps(turn, nested=nested):
        if step.kind is TOOL:
            reply.tool_calls.append(call_of(step))
        elif step.handed_over:
            reply.transfers.append(step.name)
        elif found := _evidence_in(step):
            reply.retrieved = f"{reply.retrieved}\n\n{found}" if reply.retrieved else found
    return reply


def call_of(step: Step) -> ToolCall:
    """Derive the call that a tool's step made."""
    made = UnapprovedCall if step.approval == "waiting" else ToolCall
    return made(step.name, step.input or {}, step.output, step.input is not None)


def turn_of(reply: Reply) -> Step:
    """Make the steps of a turn whose source lists only its answer, calls, transfers and passages."""
    steps = [Step(TOOL, call.name, call.args if call.args_captured else None, call.result) for call in reply.tool_calls]
    if reply.retrieved:
        steps.insert(0, Step(RETRIEVAL, output=reply.retrieved))
    if reply.transfers:
        steps += (Step(AGENT, name, handed_over=True) for name in reply.transfers)
    return Step(AGENT, "", None, reply.output, steps)


def outcome_of(
    replies: Sequence[Reply] = (),
    failure: AgentFailure | None = None,
    *,
    agents: Sequence[AgentProfile] = (),
    **effort: Any,
) -> Outcome:
    """Make the transcript of a source that lists only replies. `effort` holds the fields of `Effort`."""
    return Outcome(Step(steps=list(map(turn_of, replies)), error=failure, **effort), list(agents))


def exchanges(case: Case, outcome: Outcome) -> list[tuple[Turn, Reply]]:
    """Pair each turn with its reply. A turn that was never begun gets an empty one."""
    turns, replies = outcome.turns or case.turns, outcome.replies
    while len(replies) < len(turns):
        replies.append(Reply())
    return list(zip(turns, replies, strict=False))


def _evidence_in(step: Step) -> Any:
    if step.kind is CODE:
        return f"The agent executed this code:\n{readable(step.input)}\nIts result:\n{readable(step.output)}"
    return step.output if step.kind is RETRIEVAL else None


def _within(parent: Step, nested: bool, in_tool: bool = False) -> Iterator[Step]:
    for step in parent.steps:
        if in_tool and step.kind is AGENT and not nested:
            continue
        # What an inner retriever found may have been dropped by the outer one.
        if not (step.kind is parent.kind is RETRIEVAL):
            yield step
        yield from _within(step, nested, in_tool or step.kind is TOOL)


def _in_order_of_time(steps: list[Step]) -> list[Step]:
    """Branches that ran side by side stand one after the other in the tree."""
    timed = all(step.started_at is not None for step in steps)
    return sorted(steps, key=lambda step: step.started_at or 0) if timed else steps
