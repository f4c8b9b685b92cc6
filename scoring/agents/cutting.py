"""Keeps the stored transcript of one attempt within limits, without changing what tool checks or costs read."""

from typing import Any

import msgspec

from scoring.core.steps import Step

MOST_STEPS = 2000
DEEPEST = 40
MOST_BYTES = 10_000_000
LONGEST_VALUE = 1_000_000
_KEPT_OF_A_LONG_VALUE = 100_000


def limit_depth(root: Step) -> None:
    """Put the steps that lie too deep, as when two agents keep calling each other, in one list at the deepest level."""
    level = [root]
    for _ in range(DEEPEST - 1):
        if not (level := [inner for step in level for inner in step.steps]):
            return
    for step in level:
        step.steps = list(step.walk())[1:]
        for inner in step.steps:
            inner.steps = []


def cut_to_limits(root: Step) -> None:
    """Shorten results and state changes that are too large, and drop those of steps past the limits.

    Every step keeps its name, arguments, times, tokens and error, and every turn its answer.
    """
    room = MOST_BYTES
    for number, step in enumerate(step for turn in root.steps for step in turn.walk()):
        is_turn = any(step is turn for turn in root.steps)
        if number >= MOST_STEPS or room <= 0:
            root.steps_cut += 1
            step.output, step.state_change, step.values_cut = step.output if is_turn else None, None, True
            continue
        if not is_turn:
            step.output = _shortened(step, step.output)
        if step.state_change:
            step.state_change = {key: _shortened(step, value) for key, value in step.state_change.items()}
        room -= len(msgspec.json.encode((step.output, step.state_change)))


def _shortened(step: Step, value: Any) -> Any:
    if len(encoded := msgspec.json.encode(value)) <= LONGEST_VALUE:
        return value
    step.values_cut = True
    return encoded[:_KEPT_OF_A_LONG_VALUE].decode(errors="ignore") + "…"
