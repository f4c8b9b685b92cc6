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
    """Hash what a case gives the agent: its questions, its starting state and its session's setup."""
    asked, setup = _digest_for_any_user(case), case.setup
    return digest((asked, setup.user_id)) if setup and setup.user_id and not setup.user_recorded else asked


def derived_id(input_hash: int) -> str:
    """Make the id of a case that has none."""
    return f"{input_hash:016x}"


def given_id(case: Case) -> str:
    """Return a case's id, or nothing if that was derived."""
    return "" if case.id in map(derived_id, (input_digest(case), _digest_for_any_user(case))) else case.id


def case_name(case: Case) -> str:
    """Name a case for people: by its id, or by its first question if the id was derived."""
    return given_id(case) or case.turns[0].question


def expectations_digest(case: Case, input_hash: int) -> int:
    """Hash a case's questions with its expected answers and tool calls.

    Its user is left out, so that runs from before users were read still pair with new ones.
    """
    asked = _digest_for_any_user(case) if case.setup else input_hash
    return digest((asked, [(turn.expected_response, _calls(turn.expected_tool_calls)) for turn in case.turns]))


def extras_digest(case: Case) -> int:
    """Hash a case's context and other expectations."""
    return digest([(turn.context, turn.extra) for turn in case.turns])


def reply_subject(said: list[tuple[str, str]], private_to: tuple[str, int, int] | None) -> str:
    """Name the judges' replies on these questions and answers, so that one look-up finds all that an attempt can use.

    A run that does not use the cache still files its replies, `private_to` one attempt, so that resuming is free.
    """
    return f"{digest((ascii(said), private_to)):016x}"


def _digest_for_any_user(case: Case) -> int:
    asked, setup = ([_unwrapped(turn.input) for turn in case.turns], case.state), case.setup
    if setup and (setup.events or setup.approve is not None):
        return digest((*asked, list(map(_gist, setup.events)), setup.approve))
    return digest(asked)


def _gist(event: dict[str, Any]) -> Any:
    """Who said and changed what. ADK writes an event in either spelling, with new ids and times in every run."""
    parts = [_fields(part) for part in _fields(event.get("content")).get("parts", ())]
    for part in parts:
        for kind in {"functioncall", "functionresponse"} & part.keys():
            part[kind] = _fields(part[kind]) | {"id": None}
    return event.get("author"), parts, _fields(event.get("actions")).get("statedelta")


def _fields(value: Any) -> dict[str, Any]:
    fields = value if isinstance(value, dict) else {}
    return {key.replace("_", "").lower(): inner for key, inner in fields.items() if inner}


def _calls(calls: list[ToolCall] | None) -> Any:
    return None if calls is None else [(call.name, call.args) for call in calls]


def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        if key in _QUESTION_KEYS and isinstance(inner, str):
            return inner
    return value
