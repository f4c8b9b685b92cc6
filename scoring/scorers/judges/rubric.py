"""The share of plain-word criteria that were met, by ADK's rubric evaluators."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from scoring.core.scores import Score
from scoring.core.text import backticked
from scoring.llm.client import JudgeSession
from scoring.scorers.base import Exchange
from scoring.scorers.judges import judge_scorer
from scoring.scorers.judges.judge_scorer import Traffic, VotingScorer, decided, reason, undecided
from scoring.scorers.judges.votes import Vote, majority
from scoring.scorers.tools.tool_scorer import NOT_CAPTURED

MOST_CRITERIA = 100
PROMPT_TOKENS = {"answer": 3000, "tool_use": 1750}
_TOKENS_PER_VERDICT = 150


def _one_line_each(entries: list[str]) -> list[str]:
    """ADK reads the judge's verdicts line by line."""
    criteria = list(dict.fromkeys(" ".join(entry.split()) for entry in entries if entry.strip()))
    if not 1 <= len(criteria) <= MOST_CRITERIA:
        raise ValueError(f"Give from 1 to {MOST_CRITERIA} criteria, such as “The answer states the total price”.")
    return criteria


class Rubric(VotingScorer):
    title: ClassVar[str] = "Met your criteria"
    activity: ClassVar[str] = "meeting your criteria"
    about: ClassVar[str] = "An AI judge checks each of the criteria that you write in plain words."
    place: ClassVar[int] = 7
    reads_extras: ClassVar[bool] = True

    criteria: Annotated[list[str], AfterValidator(_one_line_each)] = Field(
        title="Criteria", description="Statements that should be true, such as “The answer states the total price”."
    )
    on: Literal["answer", "tool_use"] = Field(
        "answer", title="What to judge", description="The agent's answer, or how it used its tools."
    )

    async def score_turn(self, exchange: Exchange, judge: JudgeSession) -> Score:
        endpoint, on_tools = self.endpoint(), self.on == "tool_use"
        if on_tools and not all(call.args_captured for call in exchange.reply.tool_calls):
            return Score("error", explanation=NOT_CAPTURED)
        from scoring.scorers import adk_prompts

        rubric = adk_prompts.RubricJudge(self.criteria, on_tools)

        async def read(reply: str) -> Vote | None:
            if (verdicts := rubric.read(reply)) is None:
                return None
            parts = [
                {"text": text, "met": score == 1, "reasoning": reason(why)}
                for text, (score, why) in zip(self.criteria, verdicts, strict=True)
            ]
            return Vote(tuple(score for score, _ in verdicts), _summary(parts), parts)

        question = judge_scorer.question_with_background(exchange)
        poll = await self.poll(
            judge, endpoint, rubric.prompt(question, exchange.reply, exchange.outcome.judged_agents), read
        )
        if (result := poll.result) is None:
            return undecided(exchange, poll)
        criteria = [
            next(vote.parts[number] for vote in poll.usable if vote.scores[number] == score)
            for number, score in enumerate(result)
        ]
        causes = [f"missed the criterion {backticked(part['text'])}" for part in criteria if not part["met"]]
        return decided(exchange, poll, sum(result) / len(result), _summary(criteria), causes, criteria=criteria)

    def traffic(self, exchange: Exchange) -> list[Traffic]:
        criteria = judge_scorer.tokens_in(*self.criteria)
        read = PROMPT_TOKENS[self.on] + criteria + judge_scorer.evidence_tokens(exchange)
        read += judge_scorer.answer_tokens(exchange) if self.on == "answer" else 0
        written = criteria + _TOKENS_PER_VERDICT * len(self.criteria)
        return [Traffic(majority(self.num_samples), self.num_samples, read, written)]


def _summary(criteria: list[dict[str, Any]]) -> str:
    missed = [criterion for criterion in criteria if not criterion["met"]]
    example = f" Missed “{missed[0]['text']}”: {missed[0]['reasoning']}" if missed else ""
    return f"Criteria met: {len(criteria) - len(missed)} of {len(criteria)}.{example}"
