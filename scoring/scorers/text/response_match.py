"""Word overlap with the expected answer: ROUGE-1 F, equal to ADK's."""

from collections import Counter
from itertools import groupby
from typing import ClassVar

from scoring.core.scores import Score
from scoring.core.spec import Need
from scoring.llm.client import JudgeSession
from scoring.scorers.base import Exchange, Scorer, Threshold
from scoring.scorers.text.rouge_tokens import pieces, tokens

Marked = list[tuple[str, bool]]

# One text is "much" longer than another from this ratio on.
_MUCH = 2


class ResponseMatch(Scorer):
    title: ClassVar[str] = "Matched the expected wording"
    activity: ClassVar[str] = "matching the expected wording"
    about: ClassVar[str] = "Counts the words that the answer shares with the expected one, whatever they mean."
    place: ClassVar[int] = 3
    needs: ClassVar[Need | None] = "expected_response"

    threshold: Threshold = 0.5

    async def score_turn(self, exchange: Exchange, judge: JudgeSession) -> Score:
        answer = exchange.reply.answer
        wanted, given = tokens(exchange.turn.expected_response or ""), tokens(answer)
        if not wanted:
            cause = "have an expected answer with no words to compare"
            return Score("scored", 0.0, "The expected answer has no letters or digits to compare.", [cause])
        if not answer.strip():
            return Score("scored", 0.0, "The answer is empty.", ["gave no answer"])
        shared = _count_shared(wanted, given)
        explanation = f"Words shared: {shared} of {len(wanted)} expected and {len(given)} given."
        if shared == len(wanted) == len(given):
            return Score("scored", 1.0, explanation)
        precision, recall = shared / max(len(given), 1), shared / len(wanted)
        value = 2 * precision * recall / (precision + recall) if shared else 0.0
        return Score("scored", value, explanation, [_cause(shared, len(wanted), len(given))])


def _count_shared(wanted: list[str], given: list[str]) -> int:
    left: dict[str, int] = {}
    for token in wanted:
        left[token] = left.get(token, 0) + 1
    shared = 0
    for token in given:
        if count := left.get(token):
            left[token] = count - 1
            shared += 1
    return shared


def _cause(shared: int, wanted: int, given: int) -> str:
    if not shared:
        return "gave an answer that shares no words with the expected one"
    if given >= _MUCH * wanted:
        return "gave a much longer answer than expected"
    if wanted >= _MUCH * given:
        return "gave a much shorter answer than expected"
    return "gave an answer with other words than expected"


def overlap(expected: str, actual: str) -> tuple[Marked, Marked]:
    """Cut each text into pieces that join back to it, flagged where ROUGE counted them as shared."""
    shared = Counter(tokens(expected)) & Counter(tokens(actual))
    return _marked(expected, shared.copy()), _marked(actual, shared)


def _marked(text: str, left: Counter[str]) -> Marked:
    def counted(piece: str) -> bool:
        found = [token for token in tokens(piece) if left[token] > 0]
        left.subtract(found)
        return bool(found)

    return [("".join(run), shared) for shared, run in groupby(pieces(text), counted)]
