"""What the scorers that ask a service share, and what those that take a model's votes share."""

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, ClassVar

from msgspec import Struct
from pydantic import AfterValidator, Field

from scoring.core.cases import Case
from scoring.core.outcomes import Outcome
from scoring.core.prices import price
from scoring.core.redaction import redact
from scoring.core.scores import Score
from scoring.core.text import counted, shorten
from scoring.llm.client import BudgetReached, JudgeSession
from scoring.llm.costs import BYTES_PER_TOKEN
from scoring.llm.endpoints import DEFAULT_MODEL, Endpoint, model_endpoint, model_name
from scoring.llm.failures import JudgeStopped
from scoring.llm.protocols import prompt_request
from scoring.scorers.base import Estimate, Exchange, Scorer, scorer_error_text
from scoring.scorers.judges.evidence import with_background
from scoring.scorers.judges.votes import Poll, Vote, hold_poll

MOST_VOTES = 25
LONGEST_REASON = 1000
LONGEST_EXPLANATION = 300

# Guesses for the estimate: the seconds that a reply takes, the tokens that a model may think before it replies, and
# the size of an answer that the agent has yet to give.
_REPLY_SECONDS = 1.0, 10.0
_THINKING_TOKENS = 1000
_UNKNOWN_REPLY_TOKENS = 500


class Traffic(Struct, frozen=True):
    """Requests of one kind for one turn: how few and how many, and the tokens of each."""

    fewest: int
    most: int
    input_tokens: int = 0
    output_tokens: int = 0


class JudgeScorer(Scorer):
    uses_judge: ClassVar[bool] = True

    def endpoint(self) -> Endpoint:
        """Find where the requests go. Raises `JudgeStopped` if the environment lacks something."""
        raise NotImplementedError

    def trial_request(self, endpoint: Endpoint) -> bytes:
        """Make the small request that `check` sends."""
        raise NotImplementedError

    def traffic(self, exchange: Exchange) -> list[Traffic]:
        """Estimate the steps of scoring this turn, one after the other."""
        raise NotImplementedError

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """Price one request in US dollars. `None` if the price is unknown."""
        return None

    def prepare(self) -> None:
        with suppress(JudgeStopped):
            endpoint = self.endpoint()
            from scoring.llm import channel

            channel.prepare(endpoint)

    def credentials_problem(self) -> str | None:
        try:
            self.endpoint()
        except JudgeStopped as error:
            return str(error)
        return None

    async def check(self, judge: JudgeSession) -> str | None:
        try:
            endpoint = self.endpoint()
            answer, _ = await judge.judges.channel(endpoint).send(self.trial_request(endpoint))
        except BudgetReached:
            raise
        except Exception as error:
            return scorer_error_text(error)
        return redact(answer.problem) or None

    def estimate(
        self, samples: Sequence[tuple[Case, Outcome | None]], attempts: int, concurrency: int
    ) -> Estimate | None:
        scorable = [turns for case, outcome in samples if (turns := self.scorable(case, outcome or Outcome()))]
        if not scorable or not attempts:
            return Estimate((0, 0), (0.0, 0.0), (0.0, 0.0))
        by_turn = [self.traffic(exchange) for turns in scorable for exchange in turns]
        steps = [step for turn in by_turn for step in turn]
        scale = attempts / len(scorable)
        fewest, most = round(scale * sum(s.fewest for s in steps)), round(scale * sum(s.most for s in steps))
        low = [self.price(s.input_tokens * 3 // 4, s.output_tokens // 4) for s in steps]
        high = [self.price(s.input_tokens * 3 // 2, s.output_tokens + _THINKING_TOKENS) for s in steps]
        cost = None
        if None not in low:
            cost = (
                scale * sum(s.fewest * (each or 0) for s, each in zip(steps, low, strict=True)),
                scale * sum(s.most * (each or 0) for s, each in zip(steps, high, strict=True)),
            )
        rounds = [max(math.ceil(requests / concurrency), len(by_turn[0])) for requests in (fewest, most)]
        return Estimate((fewest, most), cost, (rounds[0] * _REPLY_SECONDS[0], rounds[1] * _REPLY_SECONDS[1]))


class VotingScorer(JudgeScorer):
    model: Annotated[str, AfterValidator(model_name)] = Field(
        DEFAULT_MODEL,
        max_length=200,
        title="Judge model",
        description="A Gemini model, or openai/NAME for any OpenAI-compatible endpoint.",
    )
    num_samples: int = Field(
        5, ge=1, le=MOST_VOTES, title="Votes", description="How often the judge may be asked. The majority decides."
    )

    def endpoint(self) -> Endpoint:
        return model_endpoint(self.model)

    def trial_request(self, endpoint: Endpoint) -> bytes:
        return prompt_request(endpoint, "Reply with the word ok.")

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return price(self.model, input_tokens, output_tokens)

    def prepare(self) -> None:
        if not self.credentials_problem():
            super().prepare()
            import_module("scoring.scorers.adk_prompts")
            # The first price loads the table.
            self.price(1, 1)

    async def poll(
        self, judge: JudgeSession, endpoint: Endpoint, prompt: str, read: Callable[[str], Awaitable[Vote | None]]
    ) -> Poll:
        """Put the prompt to the judge until the votes settle the result."""
        request = prompt_request(endpoint, prompt)
        return await hold_poll(self.num_samples, lambda number: judge.ask(endpoint, request, number, read))


def undecided(exchange: Exchange, poll: Poll) -> Score:
    """Make the error of a poll with too few usable votes."""
    reason = next(vote.reasoning for vote in poll.votes if not vote.scores)
    unusable = f"{len(poll.votes) - len(poll.usable)} of {counted(poll.asked, 'vote')} could not be used. "
    # With no vote at all, it reads as it does for the cases that come after the same fault has stopped the judge.
    explanation = shorten(redact(unusable + reason if poll.usable else reason), 2 * LONGEST_EXPLANATION)
    return Score("error", explanation=explanation, detail=_detail(exchange, poll, None))


def decided(exchange: Exchange, poll: Poll, value: float, explanation: str, causes: list[str], **parts: Any) -> Score:
    """Make the score of a poll that has a result, with its votes as detail."""
    explanation = shorten(explanation, LONGEST_EXPLANATION)
    return Score("scored", value, explanation, causes, _detail(exchange, poll, value, **parts))


def _detail(exchange: Exchange, poll: Poll, value: float | None, **parts: Any) -> dict[str, Any]:
    votes = [
        {"score": vote.score, "reasoning": reason(vote.reasoning if vote.scores else redact(vote.reasoning))}
        for vote in poll.votes
    ]
    detail: dict[str, Any] = {"turns": [{"turn": exchange.number, "score": value, "votes": votes, **parts}]}
    if len({vote.scores for vote in poll.usable}) > 1:
        detail["split"] = True
    return detail


def reason(text: str) -> str:
    """Shorten a judge's reasoning to what is stored."""
    return shorten(text, LONGEST_REASON)


def question_with_background(exchange: Exchange) -> str:
    """Return the turn's question, after the evidence that a judge should know."""
    return with_background(exchange.turn, exchange.reply, exchange.earlier, exchange.case.state)


def tokens_in(*texts: object) -> int:
    """Estimate the tokens in these texts."""
    return sum(len(str(text).encode(errors="replace")) for text in texts) // BYTES_PER_TOKEN


def answer_tokens(exchange: Exchange) -> int:
    """Estimate the tokens in the answer, even before the agent has given it."""
    return tokens_in(exchange.reply.answer) if exchange.outcome.root.steps else _UNKNOWN_REPLY_TOKENS


def evidence_tokens(exchange: Exchange) -> int:
    """Estimate the tokens in the question, its background, the tool calls and the agents' profiles."""
    return tokens_in(question_with_background(exchange), exchange.reply.tool_calls, exchange.outcome.judged_agents)
