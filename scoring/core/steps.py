"""One thing that an agent did, with whatever happened within it."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, Literal

from msgspec import Struct

from scoring.core.cases import Stored


class StepKind(IntEnum):
    """Stored as numbers, so that a search for "tool" finds only what someone wrote."""

    AGENT = 0
    MODEL = 1
    TOOL = 2
    RETRIEVAL = 3
    CODE = 4


AGENT, MODEL, TOOL, RETRIEVAL, CODE = StepKind
# Joins the names of several models in one text.
MODEL_SEPARATOR = ", "

_CLOCK_SLACK = 1e-4
# Enough of a message to know it again within a longer one.
_TELLING_LENGTH = 80

# What the steps were made from: Scoredeck's plugin inside ADK, ADK's events, or a trace's spans.
# Empty for a source that lists only answers and calls.
StepSource = Literal["", "plugin", "events", "spans"]
Approval = Literal["waiting", "approved", "denied"]


class AgentFailure(Stored):
    # A crash or a timeout is the agent's. An outage is not: a quota, the network or a server failed it.
    kind: Literal["crash", "timeout", "outage"]
    message: str

    def is_told_in(self, failure: AgentFailure) -> bool:
        """Tell whether a conversation's failure quotes this error of one of its steps."""
        return self.message[:_TELLING_LENGTH] in failure.message


# Steps are stored as JSON without their empty fields, under keys too short for a search to stumble on.
_STORED_KEYS = {
    "kind": "k",
    "name": "n",
    "input": "i",
    "output": "o",
    "steps": "s",
    "seconds": "t",
    "input_tokens": "r",
    "output_tokens": "w",
    "model": "m",
    "error": "e",
    "author": "a",
    "started_at": "b",
    "handed_over": "h",
    "state_change": "c",
    "cached_tokens": "d",
    "raised_at": "l",
    "traceback": "x",
    "approval": "p",
    "retries": "y",
    "waited": "z",
    "side_by_side": "j",
    "source": "f",
    "steps_cut": "u",
    "values_cut": "v",
}


class Step(Struct, omit_defaults=True, gc=False, rename=_STORED_KEYS):
    """`None` means that the source did not record a value, never that there was none."""

    kind: StepKind = AGENT
    name: str = ""
    # A tool's arguments, a retrieval's queries, or the code that was executed.
    input: Any = None
    # A tool's result, the passages of a retrieval, what code printed, or what a model or an agent said.
    output: Any = None
    steps: list[Step] = []
    seconds: float | None = None
    # The step's own, without those of the steps within it.
    input_tokens: int | None = None
    output_tokens: int | None = None
    model: str | None = None
    error: AgentFailure | None = None
    # The agent that took the step.
    author: str = ""
    # Seconds since 1970.
    started_at: float | None = None
    # True for an agent that was handed the conversation.
    handed_over: bool = False
    state_change: dict[str, Any] | None = None
    # Those of the input tokens that the provider read from its cache, at a lower price.
    cached_tokens: int | None = None
    # Where the error was raised in the user's code, as "tools.py, line 12". Only on the step that raised it.
    raised_at: str = ""
    traceback: str = ""
    # For a tool that needs someone's approval. It has run only if it was approved.
    approval: Approval | None = None
    # How often a model call was sent again after a quota or an outage, and the seconds that this took. They are in
    # its time and in that of the steps around it, but not in the root's.
    retries: int = 0
    waited: float = 0.0
    # True if the steps within it are branches that ran at once, so that their order means nothing.
    side_by_side: bool = False
    # On the root alone: the source, and how many steps lost their results and state changes to the limits.
    source: StepSource = ""
    steps_cut: int = 0
    # True if its output or state change is stored cut short, or not at all.
    values_cut: bool = False

    def walk(self) -> Iterator[Step]:
        """Yield this step and all within it, each before its own steps."""
        waiting = [self]
        while waiting:
            yield (step := waiting.pop())
            waiting += step.steps[::-1]


def reports_error(result: Any) -> bool:
    """Tell whether a tool's result says that it failed, as tools that do not raise commonly do."""
    if isinstance(result, dict):
        return bool(result.get("error") or result.get("isError")) or result.get("status") == "error"
    return isinstance(result, str) and result[:5].lower() == "error"


def branches_of(parent: Step) -> list[list[Step]]:
    """Group a step's steps in order: agents that ran at once together, and any other step alone."""
    if parent.side_by_side:
        return [parent.steps]
    groups: list[list[Step]] = []
    running_until = 0.0
    for step in parent.steps:
        began = step.started_at if step.kind is AGENT and not step.handed_over else None
        if began is not None and began < running_until - _CLOCK_SLACK:
            groups[-1].append(step)
        else:
            groups.append([step])
        running_until = 0.0 if began is None else max(running_until, began + (step.seconds or 0))
    return groups
