"""Scoring small cases through the real judge client."""

import asyncio

from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.outcomes import Reply, outcome_of
from scoring.llm.client import Judges
from scoring.scorers.registry import parse


def call(tool, result=None, **args):
    return ToolCall(tool, args, result)


def attempt(answer="Yes.", expected="Yes.", calls=(), expected_calls=None, context=None, question="Is it so?"):
    return Case("a", [Turn(question, expected, expected_calls, context)]), outcome_of([Reply(answer, list(calls))])


def score_all(scorer, attempts, concurrency=64, budget=None, cache=None):
    """The scores, or what was raised in their place, and the usage."""
    scorer = parse(scorer) if isinstance(scorer, str) else scorer
    cache = {} if cache is None else cache

    async def run():
        async with Judges(concurrency, budget) as judges:
            session = judges.session(dict(cache), cache.__setitem__)
            jobs = (scorer.score(case, outcome, session) for case, outcome in attempts)
            return await asyncio.gather(*jobs, return_exceptions=True), judges.take_usage()

    return asyncio.run(run())


def score(scorer, one=None, **settings):
    return score_all(scorer, [one or attempt()], **settings)[0][0]
