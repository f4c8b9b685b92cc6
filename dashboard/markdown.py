"""Text that stays text where Markdown is read: Streamlit's labels and messages, and pull requests."""

import re

from scoring.text import printable

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Addresses, mentions and Streamlit's :shortcodes: are found after escapes are removed. A word joiner breaks them up.
_STARTS_SOMETHING = re.compile(r"(?<=[:@#])(?=\S)|(?<=www)(?=\.)", re.IGNORECASE)


def literal(text: str) -> str:
    """One line that shows as written, with no link, image, formula or emphasis."""
    line = _STARTS_SOMETHING.sub("\u2060", " ".join(printable(text).split()))
    return _PUNCTUATION.sub(r"\\\g<0>", line)
