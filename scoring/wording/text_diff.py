"""What changed between two answers."""

import re
from difflib import SequenceMatcher

Pieces = list[tuple[str, bool]]

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, so each character stands alone.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_TOKEN = re.compile(rf"[{_UNSPACED}]\s*|[^\W{_UNSPACED}]+\s*|\S\s*|\s+")
# The matcher's time grows with the square, so longer stretches are compared by sentence.
_MOST_TOKENS = 1500
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？\n]*\s*|[.!?。！？\n]+\s*")


def word_diff(before: str, after: str) -> tuple[Pieces, Pieces]:
    """Cut two texts into pieces that join back to them, flagged where the other text lacks them."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    if max(len(old), len(new)) > _MOST_TOKENS:
        old, new = _SENTENCE.findall(before), _SENTENCE.findall(after)
    matcher = SequenceMatcher(None, [t.strip() for t in old], [t.strip() for t in new], len(new) > _MOST_TOKENS)
    steps = matcher.get_opcodes()
    return (
        [piece for step, start, end, _, _ in steps for piece in _pieces(old[start:end], step != "equal")],
        [piece for step, _, _, start, end in steps for piece in _pieces(new[start:end], step != "equal")],
    )


def _pieces(tokens: list[str], changed: bool) -> Pieces:
    """The space after a change is not part of it."""
    text = "".join(tokens)
    words = text.rstrip()
    return [piece for piece in ((words, changed), (text[len(words) :], False)) if piece[0]]
