"""Attempts made ready for the templates: texts marked and cut to length, and steps laid out."""

from collections.abc import Sequence

from msgspec import Struct, structs

from scoring.analysis.tries import most_telling
from scoring.core.cases import ToolCall, Turn
from scoring.core.outcomes import Reply, exchanges
from scoring.core.prices import load_prices
from scoring.core.scores import Attempt, Score
from scoring.core.spec import ScorerSpec
from scoring.core.text import readable
from scoring.scorers.registry import BUILT_IN
from scoring.scorers.text.response_match import overlap
from scoring.services.step_rows import StepRow, rows_by_turn, stopped_at
from scoring.services.timelines import IN_BRIEF, IN_DEPTH, Limits, Timeline, timeline, with_expected_calls
from scoring.wording import figures, steps
from scoring.wording.text_diff import Pieces

__all__ = ["IN_BRIEF", "IN_DEPTH", "attempt_view", "case_result", "most_telling", "warm_up"]

# Characters for one value of each step of a case together, so that a long case draws as quickly as a short one.
_ROOM_FOR_VALUES = 400_000


class CaseResult(Struct):
    """How a case fared under one scorer, over the repeats given."""

    state: str
    words: str | None = None
    score: float | None = None


class TurnView(Struct):
    label: str
    question: str
    expected: Pieces | None
    actual: Pieces
    # "Not run" or "Not recorded", for a turn that has no steps.
    absence: str
    expects_calls: bool
    # One for each way in which the checks mark the calls, with the check's name if there are several.
    timelines: list[tuple[str, Timeline]]
    reply: Reply
    evidence: list[tuple[str, str]]


class AttemptView(Struct):
    attempt: Attempt
    limits: Limits
    turns: list[TurnView]
    hidden_turns: int
    standings: list[tuple[ScorerSpec, CaseResult]]
    stopped_at: StepRow | None
    # For the steps that are not opened.
    quiet_limits: Limits

    @property
    def other_limits(self) -> Limits:
        """For the timelines after a turn's first, which only mark its calls differently."""
        return structs.replace(self.quiet_limits, evidence=False)

    @staticmethod
    def passes(vote: float, scorer: ScorerSpec) -> bool:
        """Tell whether a judge's vote reaches its check's pass mark."""
        return Score("scored", vote).status(scorer.threshold) == "passed"


def warm_up() -> None:
    """Load now what the first case to be shown would otherwise wait for."""
    overlap("warming", "warmed")
    load_prices()


def case_result(attempts: Sequence[Attempt], scorer: ScorerSpec) -> CaseResult:
    """Sum up how some repeats of a case fared under one scorer."""
    scores = [attempt.scores[scorer.name] for attempt in attempts if scorer.name in attempt.scores]
    statuses = [score.status(scorer.threshold) for score in scores]
    values = [score.value for score in scores if score.value is not None]
    if not values:
        if not any(attempt.answered for attempt in attempts):
            return CaseResult("skipped", steps.NOT_RUN)
        if any(attempt.outcome.failure and attempt.outcome.failure.kind == "outage" for attempt in attempts):
            return CaseResult("error", steps.ERRORS["outage"])
        return CaseResult("error" if "error" in statuses else "skipped" if statuses else "waiting")
    passes, mean = statuses.count("passed"), sum(values) / len(values)
    if all(score.state == "agent_error" for score in scores):
        return CaseResult("agent_error")
    state = "passed" if passes == len(values) else "flaky" if passes else "failed"
    words = f"Passed {passes} of {len(values)}" if len(attempts) > 1 else None
    return CaseResult(state, words, mean if 0 < mean < 1 else None)


def attempt_view(
    attempt: Attempt, scorers: Sequence[ScorerSpec], limits: Limits, *, marked: bool = True, first_step: int = 0
) -> AttemptView:
    """Make an attempt ready to be shown, within the limits.

    `marked` flags words shared with the expected answer. Steps before the number `first_step` are left out.
    """
    outcome = attempt.outcome
    pairs, rows = exchanges(attempt.case, outcome), rows_by_turn(outcome)
    standings = [(scorer, case_result([attempt], scorer)) for scorer in scorers]
    checks = [s for s in scorers if s.kind in BUILT_IN and BUILT_IN[s.kind].needs == "expected_tool_calls"]
    # In brief, the caller's order stands.
    if limits.evidence:
        failed = {scorer.name for scorer, standing in standings if standing.state == "failed"}
        checks.sort(key=lambda check: check.name not in failed)
    turns, count = [], sum(map(len, rows))
    for number, (turn, reply) in enumerate(pairs[: limits.turns]):
        absence = _absence(attempt, number)
        own, excuse = ([], absence) if absence else (rows[number], _excuse(attempt, number))
        # The turns share the limit on steps.
        share = max(IN_BRIEF.steps, limits.steps * len(own) // count) if count > limits.steps else limits.steps
        timelines = _timelines(
            own, turn.expected_tool_calls, checks, excuse, structs.replace(limits, steps=share), first_step
        )
        label = f"Turn {number + 1}" if len(pairs) > 1 else "Question"
        turns.append(_turn_view(label, turn, reply, absence, timelines, limits, marked))
    room = max(IN_BRIEF.value, _ROOM_FOR_VALUES // (1 + count))
    quiet = structs.replace(limits, value=min(limits.value, room))
    hidden, stop = len(pairs) - len(turns), stopped_at(outcome, rows)
    return AttemptView(attempt, limits, turns, hidden, standings, stop, quiet)


def _turn_view(
    label: str,
    turn: Turn,
    reply: Reply,
    absence: str,
    timelines: list[tuple[str, Timeline]],
    limits: Limits,
    marked: bool,
) -> TurnView:
    expected, actual = [(turn.expected_response or "", False)], [(reply.answer, False)]
    if marked and turn.expected_response:
        expected, actual = overlap(turn.expected_response, reply.answer)
    evidence = {
        "Context": turn.context,
        "Passages that the agent retrieved": reply.retrieved,
        "Other expectations": turn.extra and readable([turn.extra])[1:-1],
    }
    return TurnView(
        label,
        steps.cut(turn.question, limits.text),
        None if turn.expected_response is None else _cut(expected, limits.text),
        _cut(actual, limits.text),
        absence,
        turn.expected_tool_calls is not None,
        timelines,
        reply,
        [(name, steps.cut(text, limits.text)) for name, text in evidence.items() if text and limits.evidence],
    )


def _absence(attempt: Attempt, number: int) -> str:
    root = attempt.outcome.root
    if number < len(root.steps):
        return ""
    if not attempt.answered:
        return steps.NOT_RUN
    # A record of a failure may lack the very turn that failed.
    ended_before = root.error and (root.source or root.error.kind == "outage" or number > len(root.steps))
    return steps.NOT_RUN if ended_before else steps.NOT_RECORDED


def _excuse(attempt: Attempt, number: int) -> str:
    """Why the calls that were due at the end of this turn are not held against the agent, if they are not."""
    root = attempt.outcome.root
    if root.error and number == len(root.steps) - 1 and (root.source or root.steps[-1].output is None):
        return steps.NOT_REACHED if root.source else steps.NOT_RECORDED
    return ""


def _timelines(
    rows: list[StepRow],
    expected: list[ToolCall] | None,
    checks: Sequence[ScorerSpec],
    excuse: str,
    limits: Limits,
    first_step: int,
) -> list[tuple[str, Timeline]]:
    if expected is None:
        return [("", timeline(rows, limits, first_step))]
    distinct: list[tuple[str, list[StepRow]]] = []
    labels = figures.scorer_labels(checks)
    for label, options in [(labels[check.name], check.options) for check in checks] or [("", {})]:
        marked = with_expected_calls(rows, expected, options, excuse)
        if all([row.call for row in marked] != [row.call for row in known] for _, known in distinct):
            distinct.append((label, marked))
    calls_only = structs.replace(limits, evidence=False)
    return [
        (label if len(distinct) > 1 else "", timeline(marked, calls_only if number else limits, first_step))
        for number, (label, marked) in enumerate(distinct)
    ]


def _cut(pieces: Pieces, length: int) -> Pieces:
    kept: Pieces = []
    for text, flagged in pieces:
        if len(text) > length:
            return [*kept, (text[:length], flagged), (steps.CUT_SHORT, False)]
        if text:
            kept.append((text, flagged))
        length -= len(text)
    return kept
