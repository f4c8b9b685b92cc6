"""One attempt at a case, in the JSON that scripts read and as lines of text. docs/steps.md describes both."""

import sys
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from scoring.core.prices import step_cost
from scoring.core.runs import Run
from scoring.core.scores import Attempt
from scoring.core.spending import spending_of
from scoring.core.steps import AGENT, CODE, MODEL, RETRIEVAL
from scoring.core.text import shorten
from scoring.services.case_views import IN_DEPTH, attempt_view
from scoring.services.step_rows import StepRow, rows_by_turn
from scoring.wording import steps

_LONGEST_VALUE = 160
_LONGEST_TEXT = 2000
# The name and the argument under which these kinds pass as tools.
_AS_TOOLS = {RETRIEVAL: ("retrieval", "query"), CODE: ("code", "code")}


def case_json(run: Run, attempt: Attempt) -> dict[str, Any]:
    """Write an attempt with its scores and its steps, flat and in order."""
    outcome, turns = attempt.outcome, rows_by_turn(attempt.outcome)
    spent = spending_of(outcome.root)
    return {
        "run": run.id,
        "case": attempt.case.id,
        "number": attempt.position + 1,
        "repeat": attempt.repeat,
        "answered": attempt.answered,
        "questions": [turn.question for turn in attempt.case.turns],
        "answers": [reply.answer for reply in outcome.replies],
        "error": outcome.failure and outcome.failure.message,
        "error_kind": outcome.failure and outcome.failure.kind,
        "seconds": outcome.root.seconds,
        "input_tokens": spent.input_tokens,
        "output_tokens": spent.output_tokens,
        "cost": spent.cost,
        "scorers": {
            scorer.name: {
                "status": score.status(scorer.threshold),
                "score": score.value,
                "explanation": score.explanation,
            }
            for scorer in run.spec.scorers
            if (score := attempt.scores.get(scorer.name))
        },
        "source": outcome.root.source or None,
        "steps_cut": outcome.root.steps_cut,
        "caveats": steps.caveats(outcome.root),
        "steps": [_step_json(row, number) for number, rows in enumerate(turns, 1) for row in rows],
    }


def _step_json(row: StepRow, turn: int) -> dict[str, Any]:
    step = row.step
    fields: dict[str, Any] = {
        "kind": "agent" if step.kind is AGENT else "model" if step.kind is MODEL else "tool",
        "name": steps.name(step),
        "agent": row.agent,
        "turn": turn,
        "depth": row.depth,
        "started_at": step.started_at,
        "seconds": step.seconds,
        "error": row.error and steps.error(row.error, step),
        "traceback": step.traceback or None,
        "state_change": step.state_change,
        "values_cut": step.values_cut,
    }
    if step.kind is AGENT:
        return fields | {"output": step.output, "handed_over": step.handed_over, "side_by_side": step.side_by_side}
    if step.kind is MODEL:
        return fields | {
            "output": step.output,
            "model": step.model,
            "input_tokens": step.input_tokens,
            "output_tokens": step.output_tokens,
            "cached_tokens": step.cached_tokens,
            "cost": step_cost(step),
            "retries": step.retries,
            "waited": step.waited,
        }
    arguments = step.input
    if step.kind in _AS_TOOLS:
        name, argument = _AS_TOOLS[step.kind]
        fields["name"] = step.name or name
        arguments = arguments if isinstance(arguments, dict | None) else {argument: arguments}
    return fields | {
        "type": step.kind.name.lower(),
        "args": arguments,
        "result": step.output,
        "approval": step.approval,
    }


def case_lines(run: Run, attempt: Attempt) -> Iterator[str]:
    """Write an attempt as a tree. Users' text never starts a line of its own, but still has to be made printable."""
    limits = structs.replace(IN_DEPTH, steps=sys.maxsize, turns=sys.maxsize)
    view, failure = attempt_view(attempt, run.spec.scorers, limits, marked=False), attempt.outcome.failure
    yield f"Case {_line(attempt.case.id)} of {run.label}, repeat {attempt.repeat}"
    if not attempt.answered:
        yield f"{steps.NOT_RUN}."
    if failure:
        row = view.stopped_at
        where = f" It stopped at step {row.number}: {steps.place(row.step, row.agent)}." if row and row.depth else ""
        yield f"{steps.FAILURES[failure.kind]}{where}"
        yield f"  {_line(steps.failure(failure, _LONGEST_TEXT))}"
    for scorer in run.spec.scorers:
        if score := attempt.scores.get(scorer.name):
            yield f"{_line(scorer.name)}: {score.status(scorer.threshold)}. {_line(score.explanation)}"
    yield from steps.setup(attempt.case)
    for turn in view.turns:
        yield ""
        yield f"{turn.label}: {_line(turn.question)}" + (f" [{turn.absence}]" if turn.absence else "")
        check, timeline = turn.timelines[0]
        if check:
            yield f"Calls are marked as “{_line(check)}” sees them."
        if timeline.expected_order:
            yield f"Expected order: {_line(' → '.join(timeline.expected_order))}"
        top = min((row.depth for row in timeline.rows), default=0)
        for row in timeline.rows:
            indent = "│ " * (row.depth - top)
            yield f"{row.number or '':>4}  {indent}{_heading(row)}"
            yield from (f"      {indent}    {detail}" for detail in _details(row))
        if not turn.absence:
            yield f"Answer: {_line(turn.reply.answer) or '(no answer)'}"
    totals = steps.totals(attempt.outcome.root)
    if notes := [*([f"In all: {_line(totals)}"] if totals else []), *steps.caveats(attempt.outcome.root)]:
        yield from ("", *notes)


def _heading(row: StepRow) -> str:
    step, took = row.step, steps.took(row.step, row.spent)
    parts = [
        f"{steps.KINDS[step.kind]} {shorten(steps.name(step), 100)}".rstrip(),
        *(f"[{words}]" for _, words in row.marks),
        steps.gist(step, _LONGEST_VALUE),
        any(took) and f"({', '.join(part for part in took if part)})",
    ]
    return "  ".join(part for part in parts if part)


def _details(row: StepRow) -> Iterator[str]:
    step, call = row.step, row.call
    if row.error:
        yield _line(steps.error(row.error, step))
    if call and call.expected:
        for name in call.arguments:
            yield f"expected {_line(name)}: {steps.argument(call.expected, name, _LONGEST_VALUE)}"
    if step.output is not None and step.kind not in (AGENT, MODEL):
        yield f"result: {steps.as_json(step.output, _LONGEST_VALUE)}"
    if step.state_change:
        yield f"state: {steps.as_json(step.state_change, _LONGEST_VALUE)}"
    if step.retries:
        yield steps.retries(step)


def _line(text: str) -> str:
    return shorten(text, _LONGEST_TEXT)
