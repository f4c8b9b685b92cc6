"""A tree of steps as a flat list of rows, each with its depth, its bar and what it took."""

from msgspec import Struct

from scoring.core.outcomes import Outcome
from scoring.core.spending import Spending, spending_of
from scoring.core.steps import AGENT, TOOL, AgentFailure, Step, reports_error
from scoring.scorers.tools.alignment import AlignedCall
from scoring.wording import steps

_APPROVAL_STATES = {"waiting": "paused", "approved": "passed", "denied": "cancelled"}


class StepRow(Struct, eq=False):
    """One line of a timeline. `timeline.step` draws it."""

    step: Step
    # Its place among the conversation's steps, from 1. Zero for an expected call that was not made.
    number: int
    # Zero for a turn.
    depth: int
    # The agent at work: for an agent's own step, that agent.
    agent: str
    # With the steps within it.
    spent: Spending
    # Its own, unless it only passed that on. The last turn also stands for a failure that no step accounts for.
    error: AgentFailure | None = None
    # Its start and its length, as shares of the turn's time.
    bar: tuple[float, float] | None = None
    # How it compares with the expected calls.
    call: AlignedCall | None = None
    # Why an expected call that was not made is no fault, such as "Not reached".
    excuse: str = ""
    # True for a call inside a tool, where the check of the calls does not look.
    unchecked: bool = False
    opened: bool = False

    @property
    def wrong(self) -> bool:
        """Whether it failed, or fails a check of the tool calls."""
        return bool(self.error or (self.call and self.call.fails and not self.excuse))

    @property
    def marks(self) -> list[tuple[str, str]]:
        """What stands out about it, each as a badge's state and its words."""
        call, approval, found = self.call, self.step.approval, []
        if self.error:
            found.append(("error" if self.error.kind == "outage" else "failed", steps.ERRORS[self.error.kind]))
        elif self.step.kind is TOOL and approval != "denied" and reports_error(self.step.output):
            found.append(("error", steps.REPORTED_ERROR))
        if approval:
            found.append((_APPROVAL_STATES[approval], steps.APPROVALS[approval]))
        if self.excuse:
            found.append(("skipped", self.excuse))
        elif call and call.kind == "matched":
            # A tick beside an error would say two things at once.
            found.append(("skipped" if found and approval != "approved" else "passed", steps.CALLS[call.kind]))
        elif call and call.kind != "waiting":
            allowed = ", allowed" if call.kind == "extra" and not call.fails else ""
            found.append(("failed" if call.fails else "skipped", steps.CALLS[call.kind] + allowed))
        return found


def rows_by_turn(outcome: Outcome) -> list[list[StepRow]]:
    """List the rows of each turn that was begun: the turn itself, then every step before those within it."""
    turns: list[list[StepRow]] = []
    for turn in outcome.root.steps:
        rows: list[StepRow] = []
        _add(rows, turn, turns[-1][-1].number + 1 if turns else 1, 0, "")
        _set_bars(rows)
        turns.append(rows)
    if turns and outcome.failure and not stopped_at(outcome, turns):
        turns[-1][0].error = outcome.failure
    return turns


def stopped_at(outcome: Outcome, turns: list[list[StepRow]]) -> StepRow | None:
    """Find the step at which the conversation failed. An error that the agent got over is not it."""
    if not (failure := outcome.failure):
        return None
    failed = [(row, row.error) for rows in turns for row in rows if row.error and row.error.kind == failure.kind]
    raised = [row for row, error in failed if error.is_told_in(failure)]
    # A step that was cut off may have other words than the conversation.
    cut_off = [row for row, _ in failed if row.number >= turns[-1][0].number and row.step.output is None]
    return next(reversed(raised or cut_off), None)


def _add(rows: list[StepRow], step: Step, first_number: int, depth: int, agent: str) -> None:
    agent = (step.name if step.kind is AGENT else step.author) or agent
    passed_on = step.error and any(inner.error == step.error for inner in step.walk() if inner is not step)
    rows.append(
        StepRow(step, first_number + len(rows), depth, agent, spending_of(step), None if passed_on else step.error)
    )
    for inner in step.steps:
        _add(rows, inner, first_number, depth + 1, agent)


def _set_bars(rows: list[StepRow]) -> None:
    timed = [(row, at, took) for row in rows if (at := row.step.started_at) and (took := row.step.seconds) is not None]
    start = min((at for _, at, _ in timed), default=0)
    if length := max((at - start + took for _, at, took in timed), default=0):
        for row, at, took in timed:
            row.bar = (at - start) / length, took / length
