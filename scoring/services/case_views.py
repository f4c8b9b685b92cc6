"""Attempts made ready for the templates: texts marked and cut to length, and tool calls aligned."""

from collections.abc import Sequence

from msgspec import Struct

from scoring.analysis.comparison import ScorerComparison
from scoring.core.cases import Turn
from scoring.core.outcomes import Reply, exchanges
from scoring.core.scores import Attempt
from scoring.core.spec import ScorerSpec
from scoring.core.text import readable
from scoring.scorers.registry import BUILT_IN
from scoring.scorers.text.response_match import overlap
from scoring.scorers.tools.alignment import AlignedCall, diff_calls
from scoring.services.comparisons import RunComparison
from scoring.store import results
from scoring.wording.text_diff import Pieces, word_diff


class Limits(Struct, frozen=True):
    """How much of a case is shown: characters of a text and of an argument, steps of a turn, and turns."""

    text: int
    value: int
    steps: int
    turns: int
    # Tool results, context and single votes.
    evidence: bool


IN_DEPTH = Limits(text=50_000, value=5000, steps=500, turns=200, evidence=True)
IN_BRIEF = Limits(text=1500, value=300, steps=20, turns=10, evidence=False)


class CaseResult(Struct):
    """How a case fared under one scorer, over the repeats given."""

    state: str
    words: str | None = None
    score: float | None = None


class ToolDiff(Struct):
    # Named only where scorers align the calls differently.
    scorer: str
    steps: list[AlignedCall]
    hidden: int


class TurnView(Struct):
    label: str
    question: str
    expected: Pieces | None
    actual: Pieces
    diffs: list[ToolDiff]
    reply: Reply
    evidence: list[tuple[str, str]]


class AttemptView(Struct):
    attempt: Attempt
    limits: Limits
    turns: list[TurnView]
    hidden_turns: int
    standings: list[tuple[ScorerSpec, CaseResult]]
    overlap_marked: bool


class Side(Struct):
    """One run's half of a case shown side by side."""

    name: str
    view: AttemptView
    standing: CaseResult
    explanation: str
    answers: list[Pieces]
    href: str | None = None


def warm_up() -> None:
    """Load now what the first case to be shown would otherwise wait for."""
    overlap("warming", "warmed")


def case_result(attempts: Sequence[Attempt], scorer: ScorerSpec) -> CaseResult:
    """Sum up how some repeats of a case fared under one scorer."""
    scores = [attempt.scores[scorer.name] for attempt in attempts if scorer.name in attempt.scores]
    statuses = [score.status(scorer.threshold) for score in scores]
    values = [score.value for score in scores if score.value is not None]
    if not values:
        return CaseResult("error" if "error" in statuses else "skipped" if statuses else "waiting")
    passes, mean = statuses.count("passed"), sum(values) / len(values)
    if all(score.state == "agent_error" for score in scores):
        return CaseResult("agent_error")
    state = "passed" if passes == len(values) else "flaky" if passes else "failed"
    words = f"Passed {passes} of {len(values)}" if len(attempts) > 1 else None
    return CaseResult(state, words, mean if 0 < mean < 1 else None)


def most_telling(attempts: Sequence[Attempt], scorers: Sequence[ScorerSpec], *, best: bool = False) -> Attempt:
    """Pick the repeat that failed most scorers, or that passed most."""
    wanted = "passed" if best else "failed"
    return max(
        attempts,
        key=lambda a: sum(s.name in a.scores and a.scores[s.name].status(s.threshold) == wanted for s in scorers),
    )


def attempt_view(
    attempt: Attempt, scorers: Sequence[ScorerSpec], limits: Limits, *, marked: bool = True
) -> AttemptView:
    """Make an attempt ready to be shown, within the limits. `marked` flags words shared with the expected answer."""
    pairs = exchanges(attempt.case, attempt.outcome)
    turns = [
        _turn_view(f"Turn {number}" if len(pairs) > 1 else "Question", turn, reply, scorers, limits, marked)
        for number, (turn, reply) in enumerate(pairs[: limits.turns], 1)
    ]
    standings = [(scorer, case_result([attempt], scorer)) for scorer in scorers]
    return AttemptView(attempt, limits, turns, len(pairs) - len(turns), standings, marked)


def sides(comparison: RunComparison, compared: ScorerComparison, index: int) -> list[Side]:
    """Make one paired case ready to be shown. With repeats, each side has an attempt that bears the change out."""
    scorer, improved = compared.scorer, bool(compared.after[index] > compared.before[index])
    positions = int(compared.baseline_positions[index]), int(compared.candidate_positions[index])
    # The scorer in question first, so that its alignment of the calls is the one shown.
    scorers = [scorer, *(other for other in comparison.after.scorers if other.name != scorer.name)]
    runs = (comparison.baseline, comparison.baseline_name), (comparison.candidate, comparison.candidate_name)
    found = []
    for (run, name), position, best in zip(runs, positions, (not improved, improved), strict=True):
        attempts = list(results.attempts(run, [position]))
        shown = most_telling(attempts, [scorer], best=best)
        explanation = score.explanation if (score := shown.scores.get(scorer.name)) else ""
        view = attempt_view(shown, scorers, IN_BRIEF, marked=False)
        found.append(Side(name, view, case_result(attempts, scorer), explanation, []))
    for old, new in zip(found[0].view.turns, found[1].view.turns, strict=True):
        for side, pieces in zip(found, word_diff(_joined(old.actual), _joined(new.actual)), strict=True):
            side.answers.append(pieces)
    return found


def _turn_view(
    label: str, turn: Turn, reply: Reply, scorers: Sequence[ScorerSpec], limits: Limits, marked: bool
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
        _joined(_cut([(turn.question, False)], limits.text)),
        None if turn.expected_response is None else _cut(expected, limits.text),
        _cut(actual, limits.text),
        _tool_diffs(turn, reply, scorers, limits),
        reply,
        [
            (name, _joined(_cut([(text, False)], limits.text)))
            for name, text in evidence.items()
            if text and limits.evidence
        ],
    )


def _tool_diffs(turn: Turn, reply: Reply, scorers: Sequence[ScorerSpec], limits: Limits) -> list[ToolDiff]:
    if turn.expected_tool_calls is None:
        return []
    checking = [s for s in scorers if s.kind in BUILT_IN and BUILT_IN[s.kind].needs == "expected_tool_calls"]
    distinct: list[tuple[str, list[AlignedCall]]] = []
    for name, options in [(scorer.name, scorer.options) for scorer in checking] or [("", {})]:
        steps = diff_calls(turn.expected_tool_calls, reply.tool_calls, options)
        if all(steps != known for _, known in distinct):
            distinct.append((name, steps))
    return [
        ToolDiff(
            name if len(distinct) > 1 else "", _faults_kept(steps, limits.steps), max(0, len(steps) - limits.steps)
        )
        for name, steps in distinct
    ]


def _faults_kept(steps: list[AlignedCall], most: int) -> list[AlignedCall]:
    kept = sorted(range(len(steps)), key=lambda index: not steps[index].fails)[:most]
    return [steps[index] for index in sorted(kept)]


def _cut(pieces: Pieces, length: int) -> Pieces:
    kept: Pieces = []
    for text, flagged in pieces:
        if len(text) > length:
            return [*kept, (text[:length], flagged), (" … (cut short)", False)]
        if text:
            kept.append((text, flagged))
        length -= len(text)
    return kept


def _joined(pieces: Pieces) -> str:
    return "".join(text for text, _ in pieces)
