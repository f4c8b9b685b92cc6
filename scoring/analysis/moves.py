"""An attempt as the sequence of things that its agents chose or met, in a form that two attempts can be compared in."""

from collections.abc import Collection, Iterator
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct

from scoring.core.cases import TRANSFER
from scoring.core.outcomes import Outcome, checked_steps
from scoring.core.steps import AGENT, MODEL, RETRIEVAL, TOOL, AgentFailure, Step, branches_of

# "call" is of a tool, and "run" of a sub-agent or a node. A call may ask for "approval". It ends in an "error", or in a
# "result" and a change of "state".
MoveKind = Literal["call", "transfer", "run", "approval", "result", "state", "error", "answer"]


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


class Reading(Struct):
    """What to make of two attempts that are to be compared."""

    # Keep to the calls and answers, which every source records.
    flat: bool = False
    ignored_tools: Collection[str] = ()
    # Whether the order of calls that a model asked for at once is of no account.
    any_order: bool = False
    # Agents of which nothing can be said, from `cut_off_agents`.
    unknown_agents: Collection[str] = ()

    def moves(self, outcome: Outcome) -> list[Move]:
        """List an attempt's moves."""
        moves: list[Move] = []
        for turn in outcome.root.steps:
            if self.flat:
                moves += (m for step in checked_steps(turn) if step.kind is TOOL for m in self._of_call(step, ""))
                moves.append(Move("", "answer", "", turn.output, turn))
            else:
                moves += self._of_agent(turn)
        if failure := outcome.failure:
            moves = _up_to_failure(moves, failure, outcome.root)
        return [move for move in moves if move.name not in self.ignored_tools or move.kind == "error"]

    def _of_agent(self, agent: Step) -> Iterator[Move]:
        if agent.name in self.unknown_agents:
            return
        yield from self._of_steps(agent, agent.name)
        if agent.error:
            yield Move(agent.name, "error", "", agent.error.kind, agent)
        # A turn repeats the answer of whichever sub-agent spoke last.
        inner = (step for outer in agent.steps if outer.kind is AGENT for step in outer.walk())
        is_own = all(step.output != agent.output for step in inner)
        spoken = next((step for step in reversed(agent.steps) if step.kind is MODEL and step.output), agent)
        yield Move(agent.name, "answer", "", agent.output if is_own else None, spoken)

    def _of_steps(self, parent: Step, agent: str) -> Iterator[Move]:
        asked_for = ""
        for step in self._in_order(parent):
            if step.kind is AGENT:
                if step.name != asked_for and parent.kind is AGENT:
                    yield Move(agent, "transfer" if step.handed_over else "run", step.name, None, step)
                yield from self._of_agent(step)
            elif step.kind is not MODEL:
                asked_for = _target(step) or asked_for
                yield from self._of_call(step, agent)
            elif step.error:
                yield Move(agent, "error", "", step.error.kind, step)

    def _of_call(self, step: Step, agent: str) -> Iterator[Move]:
        if target := _target(step):
            yield Move(agent, "transfer", target, None, step)
        elif step.kind is not RETRIEVAL:
            yield Move(agent, "call", step.name, step.input, step)
            # A call that failed may not have got as far as asking.
            if not self.flat:
                yield Move(agent, "approval", step.name, None if step.error else step.approval is not None, step)
        yield from () if self.flat else self._of_steps(step, agent)
        if step.error:
            yield Move(agent, "error", step.name, step.error.kind, step)
        elif not target:
            # What an agent within a tool answers or saves is its own move already.
            has_agent = not self.flat and any(inner.kind is AGENT for inner in step.steps)
            yield Move(agent, "result", step.name or "retrieval", None if has_agent else step.output, step)
            if not (self.flat or has_agent):
                yield Move(agent, "state", step.name, None if step.output is None else step.state_change or {}, step)

    def _in_order(self, parent: Step) -> list[Step]:
        steps = by_name_where_at_once(parent)
        if not (self.any_order and any(step.kind is MODEL for step in steps)):
            return steps
        stretches = groupby(steps, lambda step: step.kind is TOOL)
        return [step for are_calls, some in stretches for step in (sorted(some, key=_name) if are_calls else some)]


def by_name_where_at_once(parent: Step) -> list[Step]:
    """List a step's steps in an order that does not depend on which parallel branch was quicker."""
    return [step for group in branches_of(parent) for step in sorted(group, key=_name)]


def cut_off_agents(outcome: Outcome) -> set[str]:
    """Name the agents that were running beside a step that failed, and so may not have got to their end."""
    found: set[str] = set()
    for parent in outcome.root.walk() if outcome.failure else ():
        unanswered = [step for step in parent.steps if step.kind is TOOL and step.output is None]
        for beside in (*branches_of(parent), unanswered):
            sound = [step for step in beside if not any(inner.error for inner in step.walk())]
            if len(sound) < len(beside):
                found.update(inner.name for step in sound for inner in step.walk() if inner.kind is AGENT)
    return found - {step.author for step in outcome.root.walk() if step.error}


def _up_to_failure(moves: list[Move], failure: AgentFailure, root: Step) -> list[Move]:
    """Nothing after it happened, though the steps around it have ends."""
    errors = [n for n, move in enumerate(moves) if move.step.error and move.kind == "error"]
    fatal = [n for n in errors if (error := moves[n].step.error) and error.is_told_in(failure)]
    if fatal:
        return moves[: fatal[-1] + 1]
    last = max((n for n, move in enumerate(moves) if move.kind != "answer" or move.value is not None), default=-1)
    return [*moves[: last + 1], Move(moves[last].agent if moves else "", "error", "", failure.kind, root)]


def _name(step: Step) -> str:
    return step.name


def _target(step: Step) -> str:
    return str(step.input.get("agent_name", "")) if step.name == TRANSFER and isinstance(step.input, dict) else ""
