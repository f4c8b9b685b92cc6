"""What changed between two texts."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal

Pieces = list[tuple[str, bool]]
# Text that is in both, only in the old text, only in the new, or left out.
Mark = Literal["", "del", "ins", "cut"]

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, so each character stands alone.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_TOKEN = re.compile(rf"[{_UNSPACED}]\s*|[^\W{_UNSPACED}]+\s*|\S\s*|\s+")
# The matcher's time grows with the square, so longer stretches are compared by sentence.
_MOST_TOKENS = 1500
_CONTEXT_TOKENS = 20
_FEWEST_CUT = 8
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？\n]*\s*|[.!?。！？\n]+\s*")


def word_diff(before: str, after: str) -> tuple[Pieces, Pieces]:
    """Cut two texts into pieces that join back to them, flagged where the other text lacks them."""
    stretches = list(_stretches(before, after))
    return (
        [piece for old, _, changed in stretches for piece in _pieces(old, changed)],
        [piece for _, new, changed in stretches for piece in _pieces(new, changed)],
    )


def merged_diff(before: str, after: str) -> list[tuple[str, Mark]]:
    """Write two texts as one, with only the words around each change kept of what they share."""
    merged: list[tuple[str, Mark]] = []
    stretches = list(_stretches(before, after))
    for number, (old, new, changed) in enumerate(stretches):
        if changed:
            merged += ((text, "del" if flagged else "") for text, flagged in _pieces(old, True))
            # So that an old word and its new one do not run together.
            merged += [(" ", "")] if old and new and not old[-1][-1].isspace() else []
            merged += ((text, "ins" if flagged else "") for text, flagged in _pieces(new, True))
            continue
        head = _rest_of_line(new) + 1 if number else 0
        tail = _rest_of_line(new[::-1]) if number < len(stretches) - 1 else 0
        if len(new) > head + tail + _FEWEST_CUT:
            kept = "".join(new[:head]), "".join(new[len(new) - tail :])
            gap = "…\n" if "\n" in new[-tail - 1] else "… "
            # Whole lines before the first change or after the last need no sign.
            is_margin = (not head and gap == "…\n") or (not tail and kept[0].endswith("\n"))
            merged += (kept[0], ""), ("" if is_margin else gap, "cut"), (kept[1], "")
        else:
            merged.append(("".join(new), ""))
    return [piece for piece in merged if piece[0]]


def _rest_of_line(tokens: list[str]) -> int:
    """Count the tokens before the first that ends a line, as far as there is room for them."""
    return next((n for n, token in enumerate(tokens[:_CONTEXT_TOKENS]) if "\n" in token), _CONTEXT_TOKENS)


def _stretches(before: str, after: str) -> Iterator[tuple[list[str], list[str], bool]]:
    """Each stretch's tokens in either text, and whether they differ."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    # So that a small change to a long text is still found word by word.
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    head, tail = old[:start], old[len(old) - end :]
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MOST_TOKENS:
        old, new = _SENTENCE.findall("".join(old)), _SENTENCE.findall("".join(new))
    matcher = SequenceMatcher(None, [t.strip() for t in old], [t.strip() for t in new], len(new) > _MOST_TOKENS)
    middle = [(old[a:b], new[c:d], step != "equal") for step, a, b, c, d in matcher.get_opcodes()]
    yield from (stretch for stretch in [(head, head, False), *middle, (tail, tail, False)] if any(stretch[:2]))


def _shared_start(old: list[str], new: list[str]) -> int:
    return next(
        (n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )


def _pieces(tokens: list[str], changed: bool) -> Pieces:
    """The space after a change is not part of it."""
    text = "".join(tokens)
    words = text.rstrip()
    return [piece for piece in ((words, changed), (text[len(words) :], False)) if piece[0]]
