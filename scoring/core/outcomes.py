"""What an agent did in one attempt at a case: a transcript of steps, and what is derived from it."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from scoring.core.cases import Case, Stored, ToolCall, Turn
from scoring.core.steps import AGENT, RETRIEVAL, TOOL, AgentFailure, Step
from scoring.core.text import readable

MODEL_SEPARATOR = ", "


class AgentProfile(Stored):
    """What one agent or sub-agent was told, as evidence for the judges."""

    name: str
    instructions: str = ""
    # Gemini function declarations, as JSON.
    tools: list[dict[str, Any]] = []


class Reply(Struct, gc=False):
    """One turn as a scorer reads it. It is derived from the turn's steps, and is never stored."""

    output: Any = None
    tool_calls: list[ToolCall] = []
    # The sub-agents that were handed the conversation, in order.
    transfers: list[str] = []
    # Passages that the agent itself retrieved.
    retrieved: str | None = None

    @property
    def answer(self) -> str:
        return readable(self.output)


class Effort(Struct, gc=False):
    """What one attempt took. `None` where the source does not say."""

    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # Every model that was used, joined by MODEL_SEPARATOR.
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
    def failure(self) -> AgentFailure | None:
        return self.root.error

    @property
    def effort(self) -> Effort:
        found = Effort(self.root.seconds)
        models: dict[str, None] = {}
        for step in self.root.walk():
            if step.input_tokens is not None:
                found.input_tokens = (found.input_tokens or 0) + step.input_tokens
            if step.output_tokens is not None:
                found.output_tokens = (found.output_tokens or 0) + step.output_tokens
            if step.model:
                models[step.model] = None
        found.model = MODEL_SEPARATOR.join(models) or None
        return found


class Row(Struct, gc=False):
    """One record of a source, as a reader yields it."""

    case: Case
    # The recorded answer, if the source has one.
    outcome: Outcome | None = None
    # Where a person finds it in the source, such as "row 12".
    place: str = ""


def reply_in(turn: Step) -> Reply:
    """Derive a turn's answer, calls, transfers and passages from its steps."""
    reply, steps = Reply(turn.output), turn.steps
    for step in steps:
        if step.steps:
            steps = _in_order_of_time(list(_within(turn)))
            break
    for step in steps:
        if step.kind is TOOL:
            reply.tool_calls.append(ToolCall(step.name, step.input or {}, step.output, step.input is not None))
        elif step.handed_over:
            reply.transfers.append(step.name)
        elif step.kind is RETRIEVAL and step.output:
            reply.retrieved = f"{reply.retrieved}\n\n{step.output}" if reply.retrieved else step.output
    return reply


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


def _within(parent: Step) -> Iterator[Step]:
    for step in parent.steps:
        # What an inner retriever found may have been dropped by the outer one.
        if not (step.kind is parent.kind is RETRIEVAL):
            yield step
        yield from _within(step)


def _in_order_of_time(steps: list[Step]) -> list[Step]:
    """Branches that ran side by side stand one after the other in the tree."""
    timed = all(step.started_at is not None for step in steps)
    return sorted(steps, key=lambda step: step.started_at or 0) if timed else steps
