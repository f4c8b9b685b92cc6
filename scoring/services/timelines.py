"""A turn's rows as a page shows them: expected calls marked, faults opened, and long quiet stretches folded."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from msgspec import Struct, structs

from scoring.core.cases import ToolCall
from scoring.core.outcomes import call_of
from scoring.core.spending import Spending
from scoring.core.steps import MODEL, TOOL, Step, reports_error
from scoring.scorers.tools.alignment import AlignedCall, diff_calls
from scoring.scorers.tools.branches import calls_in_order
from scoring.services.step_rows import StepRow

_MOST_OPENED = 3
_MOST_ALIKE = 3
_MOST_UNFOLDED = 40
_SHORTEST_FOLD = 8
# Rows that stay on show at each end, and on each side of a fault.
_NEIGHBOURS = 3


class Limits(Struct, frozen=True):
    """How much of a case is shown: characters of a text and of a value, rows of a turn, and turns."""

    text: int
    value: int
    steps: int
    turns: int
    # Tool results, context, state, tracebacks, model calls that did not fail, and single votes.
    evidence: bool


IN_DEPTH = Limits(text=50_000, value=5000, steps=2000, turns=200, evidence=True)
IN_BRIEF = Limits(text=1500, value=300, steps=20, turns=10, evidence=False)


class Stretch(Struct):
    """Rows that follow one another."""

    rows: list[StepRow]
    folded: bool


class Timeline(Struct):
    """What `timeline.steps` draws."""

    stretches: list[Stretch]
    # Rows that are past the limit.
    hidden: int
    # The expected calls in their own order, if one was made out of it.
    expected_order: list[str]

    @property
    def rows(self) -> list[StepRow]:
        return [row for stretch in self.stretches for row in stretch.rows]


def timeline(rows: Sequence[StepRow], limits: Limits, first_step: int = 0) -> Timeline:
    """Make the rows from a step's number on ready to be drawn. Past the limit, those that went wrong are kept first."""
    calls = [row.call for row in rows if row.call]
    disordered = any(call.kind == "out_of_order" for call in calls)
    order = [call.expected.name for call in sorted(calls, key=lambda call: call.expected_at or 0) if call.expected]

    rows = [row for row in rows if not 0 < row.number < first_step]
    rows = [row for row in rows if row.wrong or _tells_something(row, limits)]
    needed = _leading_to_faults(rows)
    kept = sorted(range(len(rows)), key=lambda n: (not rows[n].error, not rows[n].wrong, rows[n] not in needed))
    shown = [rows[n] for n in sorted(kept[: limits.steps])]
    opening = (row for row in shown if row.wrong or (0 < row.number == first_step and row.step.kind is TOOL))
    for row in sorted(opening, key=lambda row: not row.error)[:_MOST_OPENED]:
        row.opened = True
    return Timeline(_stretches(shown, needed), len(rows) - len(shown), order if disordered else [])


def with_expected_calls(
    rows: Sequence[StepRow], expected: Sequence[ToolCall], options: Mapping[str, Any], excuse: str = ""
) -> list[StepRow]:
    """Mark a turn's calls as a tool scorer with these options does, and add those never made where they were due.

    `excuse` is for those that were due after the last call, where the turn or its record ends early.
    """
    turn, nested = rows[0].step if rows else Step(), bool(options.get("nested"))
    calls = calls_in_order(turn, expected, nested=nested)
    made = iter(calls)
    marks: dict[int, tuple[list[AlignedCall], AlignedCall]] = {}
    due: list[AlignedCall] = []
    for call in diff_calls(expected, list(map(call_of, calls)), options):
        if call.actual is None:
            due.append(call)
        else:
            marks[id(next(made))], due = (due, call), []

    marked: list[StepRow] = []
    for row in rows:
        skipped, mark = marks.get(id(row.step), ([], None))
        marked += [_never_made(call, row.depth, "") for call in skipped]
        marked.append(structs.replace(row, call=mark, unchecked=row.step.kind is TOOL and not mark))
    if marked and not excuse and (last := marked[-1]).step.kind is MODEL and last.step.output:
        # They were due before the answer.
        return [*marked[:-1], *(_never_made(call, last.depth, "") for call in due), last]
    return marked + [_never_made(call, 1, excuse) for call in due]


def _never_made(call: AlignedCall, depth: int, excuse: str) -> StepRow:
    assert call.expected
    step = Step(TOOL, call.expected.name, call.expected.args)
    return StepRow(step, 0, depth, "", Spending(), call=call, excuse=excuse)


def _tells_something(row: StepRow, limits: Limits) -> bool:
    if row.step.kind is MODEL:
        return limits.evidence
    if row.depth == 0:
        # A source that lists only calls has nothing to say of the turn itself.
        return limits.evidence and bool(row.step.name or row.bar or row.spent.priced_cost is not None)
    return True


def _leading_to_faults(rows: Sequence[StepRow]) -> set[StepRow]:
    """The rows that went wrong or call for a look, and the rows that they are within. Of a loop, the first."""
    found: set[StepRow] = set()
    within: list[StepRow] = []
    alike: Counter[object] = Counter()
    for row in rows:
        within = [*(outer for outer in within if outer.depth < row.depth), row]
        if row.wrong or row.excuse or row.step.approval or (row.step.kind is TOOL and reports_error(row.step.output)):
            alike[mark := (row.step.name, *row.marks)] += 1
            found.update(within if alike[mark] <= _MOST_ALIKE else ())
    return found


def _stretches(rows: list[StepRow], needed: set[StepRow]) -> list[Stretch]:
    if len(rows) <= _MOST_UNFOLDED:
        return [Stretch(rows, False)] if rows else []
    found = []
    for is_needed, group in groupby(rows, needed.__contains__):
        some = list(group)
        if is_needed or len(some) < _SHORTEST_FOLD + 2 * _NEIGHBOURS:
            found.append(Stretch(some, False))
        else:
            first, middle, last = some[:_NEIGHBOURS], some[_NEIGHBOURS:-_NEIGHBOURS], some[-_NEIGHBOURS:]
            found += Stretch(first, False), Stretch(middle, True), Stretch(last, False)
    return found
