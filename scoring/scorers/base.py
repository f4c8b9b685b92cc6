"""What every scorer shares: typed options, skips, agent errors and the mean over a conversation's turns."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar

from msgspec import Struct
from pydantic import BaseModel, ConfigDict, Field

from scoring.core.cases import Case, Turn
from scoring.core.outcomes import Outcome, Reply, exchanges
from scoring.core.redaction import redact
from scoring.core.scores import Score
from scoring.core.spec import Need, ScorerSpec
from scoring.core.steps import MODEL, AgentFailure, Step
from scoring.core.text import backticked, shorten
from scoring.llm.client import Judges, JudgeSession, together
from scoring.llm.failures import BudgetReached, JudgeError

# Starts the kind of a custom scorer that was passed as an object, which only its own process can call.
IN_MEMORY = "python:"
LONGEST_MESSAGE = 500
_TURNS_EXPLAINED = 3
_EXCEPTION_NAME = re.compile(r"\b[A-Z]\w*(?:Error|Exception|Exit)\b|^[A-Z][a-z]+[A-Z]\w*(?=:)")
_NO_JUDGE = Judges(1).uncached_session()
_LACKS = {"expected_response": "No expected answer.", "expected_tool_calls": "No expected tool calls."}

Threshold = Annotated[
    float, Field(ge=0, le=1, title="Pass mark", description="The lowest score that passes, from 0 to 1.")
]


class Estimate(Struct, frozen=True):
    """Low and high figures for a scorer's judge traffic, if nothing is cached."""

    requests: tuple[int, int]
    # US dollars; `None` when the price is unknown.
    cost: tuple[float, float] | None
    seconds: tuple[float, float]


class Exchange(Struct, gc=False):
    """One turn to score, within its attempt."""

    number: int
    turn: Turn
    reply: Reply
    case: Case
    outcome: Outcome

    @property
    def earlier(self) -> list[tuple[Turn, Reply]]:
        """The turns before this one, each with its reply."""
        return exchanges(self.case, self.outcome)[: self.number]


class Scorer(BaseModel):
    """A subclass declares its options as fields and its plain words as class variables, and scores one turn."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True, defer_build=True)

    title: ClassVar[str]
    activity: ClassVar[str]
    about: ClassVar[str]
    # Where it stands in lists of scorers.
    place: ClassVar[int] = 100
    needs: ClassVar[Need | None] = None
    uses_judge: ClassVar[bool] = False
    reads_extras: ClassVar[bool] = False
    runs_user_code: ClassVar[bool] = False

    threshold: Threshold = 1.0
    name: str = Field(default="", max_length=100, title="Name", description="Tells two scorers of one kind apart.")

    @property
    def time_limit(self) -> float | None:
        """Seconds for one call of a custom scorer's code."""
        return None

    def prepare(self) -> None:
        """Do now the slow imports that scoring would do. A live run calls it in a thread, before its first case."""

    def spec(self) -> ScorerSpec:
        """Describe the scorer as a run stores it."""
        kind = type(self).__name__
        options = self.model_dump(mode="json", exclude={"threshold", "name"})
        words = self.title, self.activity, self.about
        return ScorerSpec(kind, self.name or kind, self.threshold, options, *words, self.reads_extras)

    async def score(self, case: Case, outcome: Outcome, judge: JudgeSession) -> Score:
        """Score one attempt. A scorer that breaks gives an error, never a verdict; only `BudgetReached` is raised."""
        scorable = self.scorable(case, outcome)
        if not scorable:
            # With its cause, a crash is noticed even in a case that no scorer can score.
            crash = _agent_error(outcome.failure, outcome.root).causes if outcome.failure else []
            return Score("skipped", explanation=_LACKS.get(self.needs or "", "No turns."), causes=crash)
        if outcome.failure:
            return _agent_error(outcome.failure, outcome.root)
        try:
            if len(outcome.turns or case.turns) == 1:
                return await self.score_turn(scorable[0], judge)
            if self.uses_judge:
                scores = await together(self.score_turn(exchange, judge) for exchange in scorable)
            else:
                scores = [await self.score_turn(exchange, judge) for exchange in scorable]
        except BudgetReached:
            raise
        except Exception as error:
            return Score("error", explanation=scorer_error_text(error))
        return _mean_over_turns({exchange.number + 1: score for exchange, score in zip(scorable, scores, strict=True)})

    def score_without_judge(self, case: Case, outcome: Outcome) -> Score:
        """Score one attempt with no event loop. A scorer that needs no judge never waits, so one step finishes it."""
        try:
            self.score(case, outcome, _NO_JUDGE).send(None)
        except StopIteration as finished:
            score: Score = finished.value
            return score
        raise TypeError(f"{type(self).__name__} waits for something, so it must set `uses_judge`.")

    def scorable(self, case: Case, outcome: Outcome) -> list[Exchange]:
        """List the turns that have what this scorer needs."""
        needs = self.needs
        return [
            Exchange(number, turn, reply, case, outcome)
            for number, (turn, reply) in enumerate(exchanges(case, outcome))
            if needs is None or getattr(turn, needs) is not None
        ]

    async def score_turn(self, exchange: Exchange, judge: JudgeSession) -> Score:
        """Score one turn. Whatever it raises becomes the attempt's error."""
        raise NotImplementedError

    def credentials_problem(self) -> str | None:
        """Say what the operator must set before this scorer can work, if anything. Makes no request."""
        return None

    async def check(self, judge: JudgeSession) -> str | None:
        """Make one small request to this scorer's service, and say what is wrong, if anything."""
        return None

    def estimate(
        self, samples: Sequence[tuple[Case, Outcome | None]], attempts: int, concurrency: int
    ) -> Estimate | None:
        """Estimate the traffic of `attempts` scorable attempts like the samples. `None` if it makes no requests."""
        return None


def scorer_error_text(error: BaseException) -> str:
    """Explain a scorer's exception in one line, without secrets."""
    message = str(error) if isinstance(error, JudgeError) else f"The scorer failed. {type(error).__name__}: {error}"
    return shorten(redact(message), LONGEST_MESSAGE)


def _agent_error(failure: AgentFailure, whole: Step) -> Score:
    if failure.kind == "outage":
        return Score("error", explanation=shorten(redact(failure.message), LONGEST_MESSAGE))
    cause = _how_it_failed(failure)
    if place := _where_it_failed(whole, cause):
        cause += f" in {backticked(place)}"
    return Score("agent_error", 0.0, shorten(redact(failure.message), LONGEST_MESSAGE), [cause])


def _how_it_failed(failure: AgentFailure) -> str:
    if failure.kind == "timeout":
        return "hit the agent's time limit"
    exception = _EXCEPTION_NAME.search(failure.message)
    return f"crashed with {backticked(exception[0])}" if exception else "crashed"


def _where_it_failed(whole: Step, how: str) -> str:
    """Name the innermost tool or agent of the last turn that failed this way. It may have got over other errors."""
    steps = (step for turn in whole.steps[-1:] for outer in turn.steps for step in outer.walk())
    failed = [step for step in steps if step.error and _how_it_failed(step.error) == how]
    names = (step.author if step.kind is MODEL else step.name for step in [s for s in failed if s.raised_at] or failed)
    return next(filter(None, reversed(list(names))), "")


def _mean_over_turns(scores: dict[int, Score]) -> Score:
    """One turn in error makes the whole an error: the mean of the others could hide a failure."""
    turns = [turn for score in scores.values() for turn in score.detail.get("turns", ())]
    detail: dict[str, object] = {"turns": turns} if turns else {}
    if any(score.detail.get("split") for score in scores.values()):
        detail["split"] = True
    for number, score in scores.items():
        if score.state == "error":
            return Score("error", explanation=f"Turn {number}: {score.explanation}", detail=detail)
    values = {number: score.value for number, score in scores.items() if score.value is not None}
    if not values:
        return next(iter(scores.values()))
    explanation = " ".join(_turn_explanations(scores, values))
    causes = list(dict.fromkeys(cause for score in scores.values() for cause in score.causes))
    return Score("scored", sum(values.values()) / len(values), explanation, causes, detail)


def _turn_explanations(scores: dict[int, Score], values: dict[int, float]) -> Iterator[str]:
    imperfect = sorted((number for number in values if values[number] < 1), key=values.__getitem__)
    if not imperfect:
        said = {scores[number].explanation for number in values}
        yield f"Every scored turn: {said.pop()}" if len(said) == 1 else f"All {len(values)} scored turns were right."
    for number in sorted(imperfect[:_TURNS_EXPLAINED]):
        yield f"Turn {number}: {scores[number].explanation}"
    if len(imperfect) > _TURNS_EXPLAINED:
        yield f"{len(imperfect) - _TURNS_EXPLAINED} more fell short."
