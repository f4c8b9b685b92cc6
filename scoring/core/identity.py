"""When two cases are the same case. The hashes are stored, so what goes into them must not change."""

from typing import Any

import msgspec
import xxhash

from scoring.core.cases import Case, ToolCall

_canonical = msgspec.json.Encoder(order="sorted").encode
# A question is the same question whether a spreadsheet holds it bare or a JSON file wraps it in one of these.
_QUESTION_KEYS = frozenset({"query", "question", "input", "prompt", "message", "request", "text", "user_input"})


def digest(value: Any) -> int:
    """Hash any JSON value, whatever the order of its keys."""
    return xxhash.xxh3_64_intdigest(_canonical(value))


def input_digest(case: Case) -> int:
    """Hash what a case gives the agent: its questions and its starting state."""
    return digest(([_unwrapped(turn.input) for turn in case.turns], case.state))


def derived_id(input_hash: int) -> str:
    """Make the id of a case that has none."""
    return f"{input_hash:016x}"


def given_id(case: Case) -> str:
    """Return a case's id, or nothing if that was derived."""
    return "" if case.id == derived_id(input_digest(case)) else case.id


def expectations_digest(case: Case, input_hash: int) -> int:
    """Hash a case's questions with its expected answers and tool calls."""
    return digest((input_hash, [(turn.expected_response, _calls(turn.expected_tool_calls)) for turn in case.turns]))


def extras_digest(case: Case) -> int:
    """Hash a case's context and other expectations."""
    return digest([(turn.context, turn.extra) for turn in case.turns])


def reply_subject(said: list[tuple[str, str]], private_to: tuple[str, int, int] | None) -> str:
    """Name the judges' replies on these questions and answers, so that one look-up finds all that an attempt can use.

    A run that does not use the cache still files its replies, `private_to` one attempt, so that resuming is free.
    """
    return f"{digest((ascii(said), private_to)):016x}"


def _calls(calls: list[ToolCall] | None) -> Any:
    return None if calls is None else [(call.name, call.args) for call in calls]


def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        if key in _QUESTION_KEYS and isinstance(inner, str):
            return inner
    return value
