"""Text that stays text where Markdown is read: Streamlit's labels and messages, and pull requests."""

import re

from scoring.core.text import printable, split_at_code

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Addresses, mentions and Streamlit's :shortcodes: are found after escapes are removed. A word joiner breaks them up.
_STARTS_SOMETHING = re.compile(r"(?<=[:@#])(?=\S)|(?<=www)(?=\.)", re.IGNORECASE)


def literal(text: str) -> str:
    """Escape text as one line that shows as written, with no link, image, formula or emphasis."""
    line = _STARTS_SOMETHING.sub("\u2060", " ".join(printable(text).split()))
    return _PUNCTUATION.sub(r"\\\g<0>", line)


def with_code(sentence: str) -> str:
    """Escape text as `literal` does, but keep backticked names as code."""
    parts = ((" ".join(printable(part).split()), is_code) for part, is_code in split_at_code(sentence))
    return " ".join(f"`{part}`" if is_code else literal(part) for part, is_code in parts if part).replace("` \\,", "`,")
