"""The share of an answer's sentences that the evidence supports: ADK's hallucinations_v1, with a vote."""

from typing import Any, ClassVar

from scoring.core.scores import Score
from scoring.core.text import counted, shorten
from scoring.llm.client import JudgeSession
from scoring.llm.endpoints import Endpoint
from scoring.llm.failures import JudgeError, JudgeStopped, Unavailable
from scoring.llm.protocols import prompt_request
from scoring.scorers.base import Exchange
from scoring.scorers.judges import judge_scorer
from scoring.scorers.judges.judge_scorer import Traffic, VotingScorer, decided, reason, undecided
from scoring.scorers.judges.votes import Vote, majority
from scoring.scorers.tools.tool_scorer import NOT_CAPTURED

SEGMENTING_TOKENS = 580
CHECKING_TOKENS = 1200
_CAUSES = {
    "contradictory": "made a claim that the evidence contradicts",
    "unsupported": "made a claim that the evidence does not support",
    "disputed": "made a claim on which the evidence conflicts",
}


class Hallucination(VotingScorer):
    title: ClassVar[str] = "Stuck to the facts"
    activity: ClassVar[str] = "sticking to the facts"
    about: ClassVar[str] = "An AI judge checks each sentence against the context and the tools' results."
    place: ClassVar[int] = 5
    reads_extras: ClassVar[bool] = True

    async def score_turn(self, exchange: Exchange, judge: JudgeSession) -> Score:
        endpoint, reply = self.endpoint(), exchange.reply
        if not reply.answer.strip():
            return Score("skipped", explanation="The answer is empty, so it makes no claims to check.")
        if any(not call.args_captured and call.result is None for call in reply.tool_calls):
            return Score("error", explanation=NOT_CAPTURED)
        from scoring.scorers import adk_prompts

        sentences = await self._sentences(judge, endpoint, reply.answer)

        async def read(text: str) -> Vote | None:
            if (found := await adk_prompts.read_grounding(sentences, text)) is None:
                return None
            parts = [
                {"text": sentence.strip(), "label": label, "supported": supported, "reasoning": reason(why)}
                for sentence, (label, supported, why) in zip(sentences, found[1], strict=True)
            ]
            return Vote((found[0],), _summary(parts), parts)

        question = judge_scorer.question_with_background(exchange)
        prompt = adk_prompts.grounding_prompt(question, reply, exchange.outcome.judged_agents, sentences)
        poll = await self.poll(judge, endpoint, prompt, read)
        if (result := poll.result) is None:
            return undecided(exchange, poll)
        deciding = next(vote for vote in poll.usable if vote.scores == result)
        labels = {part["label"] for part in deciding.parts}
        causes = [cause for label, cause in _CAUSES.items() if label in labels]
        explanation = deciding.reasoning
        if causes and question == exchange.turn.question and all(call.result is None for call in reply.tool_calls):
            explanation = f"There was no context or tool result to check against. {explanation}"
        return decided(exchange, poll, result[0], explanation, causes, sentences=deciding.parts)

    async def _sentences(self, judge: JudgeSession, endpoint: Endpoint, answer: str) -> list[str]:
        """The answer is cut up once, so that every vote is on the same sentences."""
        from scoring.scorers import adk_prompts

        async def read(text: str) -> list[str] | None:
            return adk_prompts.read_sentences(text) or None

        request = prompt_request(endpoint, adk_prompts.segmenting_prompt(answer))
        for _ in range(majority(self.num_samples) - 1):
            try:
                return await judge.ask(endpoint, request, 0, read)
            except JudgeStopped, Unavailable:
                raise
            except JudgeError:
                continue
        return await judge.ask(endpoint, request, 0, read)

    def traffic(self, exchange: Exchange) -> list[Traffic]:
        answer, evidence = judge_scorer.answer_tokens(exchange), judge_scorer.evidence_tokens(exchange)
        return [
            Traffic(1, 1, SEGMENTING_TOKENS + answer, 2 * answer),
            Traffic(majority(self.num_samples), self.num_samples, CHECKING_TOKENS + answer + evidence, 5 * answer),
        ]


def _summary(sentences: list[dict[str, Any]]) -> str:
    failed = [sentence for sentence in sentences if not sentence["supported"]]
    if not failed:
        return f"No unsupported claim in {counted(len(sentences), 'sentence')}."
    example = f"“{shorten(failed[0]['text'], 100)}” {failed[0]['reasoning']}"
    return f"{len(failed)} of {counted(len(sentences), 'sentence')} not supported: {example}"
