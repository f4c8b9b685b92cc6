"""A judge's verdict on whether the answer says what the expected one says: ADK's final_response_match_v2."""

import json
import re
from contextlib import suppress
from typing import ClassVar

from scoring.core.scores import Score
from scoring.core.spec import Need
from scoring.core.text import counted
from scoring.llm.client import JudgeSession
from scoring.scorers.base import Exchange
from scoring.scorers.judges.judge_scorer import Traffic, VotingScorer, answer_tokens, decided, tokens_in, undecided
from scoring.scorers.judges.votes import Vote, majority

PROMPT_TOKENS = 1250
_REASONING = re.compile(r'"reasoning":\s*')


class ResponseEvaluation(VotingScorer):
    title: ClassVar[str] = "Gave a correct answer"
    activity: ClassVar[str] = "giving correct answers"
    about: ClassVar[str] = "An AI judge decides whether the answer means the same as the expected one."
    place: ClassVar[int] = 4
    needs: ClassVar[Need | None] = "expected_response"

    async def score_turn(self, exchange: Exchange, judge: JudgeSession) -> Score:
        endpoint = self.endpoint()
        from scoring.scorers import adk_prompts

        async def read(reply: str) -> Vote | None:
            score = adk_prompts.read_validity(reply)
            return None if score is None else Vote((score,), _reasoning(reply))

        answer = exchange.reply.answer
        prompt = adk_prompts.validity_prompt(exchange.turn.question, answer, exchange.turn.expected_response or "")
        poll = await self.poll(judge, endpoint, prompt, read)
        if (result := poll.result) is None:
            return undecided(exchange, poll)
        agreeing = [vote for vote in poll.usable if vote.scores == result]
        verdict = f"{'Correct' if result[0] else 'Wrong'}, by {len(agreeing)} of {counted(len(poll.usable), 'vote')}."
        cause = "gave an answer that the judge found wrong" if answer.strip() else "gave no answer"
        return decided(exchange, poll, result[0], f"{verdict} {agreeing[0].reasoning}", [] if result[0] else [cause])

    def traffic(self, exchange: Exchange) -> list[Traffic]:
        texts = tokens_in(exchange.turn.question, exchange.turn.expected_response) + answer_tokens(exchange)
        return [Traffic(majority(self.num_samples), self.num_samples, PROMPT_TOKENS + texts, 100)]


def _reasoning(reply: str) -> str:
    """ADK discards the reasoning. The reply is seldom strict JSON, so only this value is decoded."""
    if found := _REASONING.search(reply):
        with suppress(ValueError):
            value, _ = json.JSONDecoder(strict=False).raw_decode(reply, found.end())
            return " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return reply
