"""Inputs and outputs as the text that a person would read."""

import json
import re
import unicodedata
from typing import Any

from scoring.core.errors import InputError

LONGEST_NAME = 250
LONGEST_NOTE = 10_000
_STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def readable(value: Any) -> str:
    """Turn a value into text: a dict with one string is that string, a message its words, and the rest JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    found = _text_within(value)
    return json.dumps(value, ensure_ascii=False, default=str) if found is None else found


def _text_within(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return _chat_text(value)
    if not isinstance(value, dict):
        return None
    if _is_message(value):
        return _message_text(value)
    # Whole replies of the OpenAI and Gemini APIs.
    for replies, message in (("choices", "message"), ("candidates", "content")):
        match value.get(replies):
            case [dict() as first, *_] if _is_message(first.get(message)):
                return _message_text(first[message])
    if len(value) == 1:
        return _text_within(next(iter(value.values())))
    return _chat_text(value.get("messages"))


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(parts := value.get("parts"), list):
        return "role" in value or (len(value) == 1 and any(isinstance(p, dict) and "text" in p for p in parts))
    return "role" in value and "content" in value and isinstance(value["content"], str | list | None)


def _chat_text(messages: Any) -> str | None:
    """The last message of a chat, which is the question of an input and the answer of an output."""
    if isinstance(messages, list) and messages and all(map(_is_message, messages)):
        return _message_text(messages[-1])
    return None


def _message_text(message: dict[str, Any]) -> str:
    content = message["parts"] if isinstance(message.get("parts"), list) else message["content"]
    if not isinstance(content, list):
        return content or ""
    return "\n".join(filter(None, map(_part_text, content)))


def _part_text(part: Any) -> str:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    if part.get("thought") or part.get("type") in ("reasoning", "thinking"):
        return ""
    text = part.get("text", part.get("content") if part.get("type") == "text" else None)
    return text if isinstance(text, str) else ""


def shorten(text: str, length: int) -> str:
    """Cut text to one line of at most `length` characters."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1] + "…"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Write a count with its noun, as in "2 cases"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def checked_name(name: str, what: str) -> str:
    """Trim a name, and refuse one that is empty, too long or more than a line."""
    name = name.strip()
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"The {what} must have from 1 to {LONGEST_NAME} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"The {what} must not hold line breaks or other control characters.")
    return name


def checked_note(note: str, what: str = "note") -> str:
    """Refuse a note or a comment that is too long."""
    if len(note) > LONGEST_NOTE:
        raise InputError(f"A {what} can have up to {LONGEST_NOTE:,} characters.")
    return note


def backticked(name: str) -> str:
    """Put a user's name or phrase in backticks, as it stands in a cause."""
    return f"`{shorten(name, 120).replace('`', chr(39))}`"


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal, reorder a line or break XML."""
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


def split_at_code(sentence: str) -> list[tuple[str, bool]]:
    """Cut a sentence into parts, flagged where they were `backticked`."""
    parts = sentence.split("`")
    return [(part, bool(n % 2)) for n, part in enumerate(parts)] if len(parts) % 2 else [(sentence, False)]


def quoted(value: Any) -> str:
    """Quote a value for a message, shortened and with unprintable characters escaped."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return "“" + "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in shorten(text, 60)) + "”"
