"""An attempt as the sequence of things that its agents chose or met, in a form that two attempts can be compared in."""

from collections.abc import Collection, Iterator
from typing import Any, Literal

from msgspec import Struct

from scoring.core.outcomes import Outcome, checked_steps
from scoring.core.steps import AGENT, MODEL, RETRIEVAL, TOOL, Step

TRANSFER = "transfer_to_agent"

# "call" is of a tool, and "run" of a sub-agent or a node. "result" and "error" end a call, and "answer" an agent.
MoveKind = Literal["call", "transfer", "run", "result", "error", "answer"]


class Move(Struct, gc=False):
    agent: str
    kind: MoveKind
    # The tool, or the agent that is run or handed the conversation. Empty for the agent's own answer or error.
    name: str
    # A call's arguments, a result, an error's kind or an answer.
    value: Any
    step: Step

    @property
    def place(self) -> tuple[str, MoveKind, str]:
        return self.agent, self.kind, self.name


def moves_of(outcome: Outcome, *, flat: bool, ignored: Collection[str] = ()) -> list[Move]:
    """List the moves, without those of `ignored` tools. `flat` keeps to the calls and answers that all record."""
    moves: list[Move] = []
    for turn in outcome.root.steps:
        if flat:
            calls = [step for step in checked_steps(turn) if step.kind is TOOL]
            own = [move for step in calls for move in _of_call(step, "", [])]
            moves += [*own, Move("", "answer", "", turn.output, turn)]
        else:
            moves += _of_agent(turn)
    if failure := outcome.failure:
        # Nothing after the failure happened, though the agents around it have ends.
        last = max((n for n, move in enumerate(moves) if move.kind != "answer" or move.value is not None), default=-1)
        del moves[last + 1 :]
        if not moves or moves[-1].kind != "error":
            moves.append(Move(moves[-1].agent if moves else "", "error", "", failure.kind, outcome.root))
    return [move for move in moves if move.name not in ignored or move.kind == "error"]


def _of_agent(agent: Step) -> Iterator[Move]:
    yield from _of_steps(agent, agent.name)
    if agent.error:
        yield Move(agent.name, "error", "", agent.error.kind, agent)
    # A turn repeats the answer of whichever sub-agent spoke last.
    is_own = all(inner.output != agent.output for step in agent.steps if step.kind is AGENT for inner in step.walk())
    spoken = next((step for step in reversed(agent.steps) if step.kind is MODEL and step.output), agent)
    yield Move(agent.name, "answer", "", agent.output if is_own else None, spoken)


def _of_steps(parent: Step, agent: str) -> Iterator[Move]:
    asked_for = ""
    for step in sorted(parent.steps, key=lambda step: step.name) if parent.side_by_side else parent.steps:
        if step.kind is AGENT:
            if step.name != asked_for and parent.kind is AGENT:
                yield Move(agent, "transfer" if step.handed_over else "run", step.name, None, step)
            yield from _of_agent(step)
        elif step.kind is MODEL:
            if step.error:
                yield Move(agent, "error", "", step.error.kind, step)
        else:
            asked_for = _target(step) or asked_for
            yield from _of_call(step, agent, list(_of_steps(step, agent)))


def _of_call(step: Step, agent: str, within: list[Move]) -> Iterator[Move]:
    if target := _target(step):
        yield Move(agent, "transfer", target, None, step)
    elif step.kind is not RETRIEVAL:
        yield Move(agent, "call", step.name, step.input, step)
    yield from within
    if step.error:
        yield Move(agent, "error", step.name, step.error.kind, step)
    elif not target and not any(move.kind == "error" for move in within if step.output is None):
        # What an agent within a tool answers is its own move already.
        yield Move(agent, "result", step.name or "retrieval", None if within else step.output, step)


def _target(step: Step) -> str:
    return str(step.input.get("agent_name", "")) if step.name == TRANSFER and isinstance(step.input, dict) else ""
