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


AGENT, MODEL, TOOL, RETRIEVAL = StepKind


class AgentFailure(Stored):
    kind: Literal["crash", "timeout"]
    message: str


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
}


class Step(Struct, omit_defaults=True, gc=False, rename=_STORED_KEYS):
    """`None` means that the source did not record a value, never that there was none."""

    kind: StepKind = AGENT
    name: str = ""
    # A tool's arguments.
    input: Any = None
    # A tool's result, the passages of a retrieval, or what a model or an agent said.
    output: Any = None
    steps: "list[Step]" = []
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

    def walk(self) -> Iterator["Step"]:
        """Yield this step and all within it, each before its own steps."""
        waiting = [self]
        while waiting:
            yield (step := waiting.pop())
            waiting += step.steps[::-1]
