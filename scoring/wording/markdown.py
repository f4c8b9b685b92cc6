"""Text that stays text where Markdown is read: Streamlit's labels and messages, and pull requests."""

import re

from scoring.core.text import printable, split_at_code

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Addresses, mentions and Streamlit's :shortcodes: are found after escapes are removed. A word joiner breaks them up.
_STARTS_SOMETHING = re.compile(r"(?<=[:@#])(?=\S)|(?<=www)(?=\.)", re.IGNORECASE)


def literal(text: str) -> str:
    """Escape text as one line that shows as written, with no link, image, formula or emphasis."""
    return _escaped(" ".join(printable(text).split()))


def with_code(sentence: str) -> str:
    """Escape text as `literal` does, but keep backticked names as code."""
    parts = split_at_code(" ".join(printable(sentence).split()))
    return "".join(f"`{part}`" if is_code and part else _escaped(part) for part, is_code in parts)


def _escaped(line: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", _STARTS_SOMETHING.sub("\u2060", line))
