"""A case's setup as the fields of a record, and back."""

from typing import Any

import msgspec
from msgspec import structs

from scoring.core.cases import Setup
from scoring.core.errors import InputError, within
from scoring.core.text import quoted, readable
from scoring.formats.values import as_list, as_name, as_object

SETUP_FIELDS = frozenset({"user_id", "approve", "session_setup"})
_ANSWERS = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "approve", "approved"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "deny", "denied"), False),
}


def read_setup(record: dict[str, Any], *, recorded: bool = False) -> Setup | None:
    """Read a record's `user_id` and `approve`, and whatever else its `session_setup` holds."""
    whole = as_object(record.get("session_setup"), "session_setup")
    if unknown := [key for key in whole if key not in Setup.__struct_fields__]:
        raise InputError(f"session_setup has {quoted(unknown[0])}. It can hold user_id, approve and events.")
    user, approve = read_user(record.get("user_id")), _approval(record.get("approve"))
    return Setup(
        user or read_user(whole.get("user_id")),
        read_events(whole.get("events")),
        _approval(whole.get("approve")) if approve is None else approve,
        recorded if user else whole.get("user_recorded") is True,
    ).or_none()


def setup_fields(setup: Setup | None, *, recorded: bool) -> dict[str, Any]:
    """Write a setup as the fields that `read_setup` reads back."""
    rest: dict[str, Any] = msgspec.to_builtins(setup or Setup())
    # Beside a recorded answer, `user_id` would be read as an expectation too.
    plain = ("approve",) if recorded or "user_recorded" in rest else ("user_id", "approve")
    return {field: rest.pop(field, None) for field in plain} | {"session_setup": rest or None}


def joined_setup(first: Setup | None, later: Setup | None) -> Setup | None:
    """Join the setups on two rows of one conversation, which must not disagree."""
    if not (first and later):
        return first or later
    unset, joined = Setup(), structs.replace(first)
    if not first.user_id:
        joined.user_recorded = later.user_recorded
    for field in ("approve", "events") if first.user_recorded else ("user_id", "approve", "events"):
        was, now = getattr(first, field), getattr(later, field)
        if was == getattr(unset, field):
            setattr(joined, field, now)
        elif now not in (was, getattr(unset, field)):
            raise InputError(f"{field} differs from an earlier turn's. It holds for the whole conversation.")
    return joined


def read_user(value: Any) -> str:
    """Read a value as a user's id, which is empty for None."""
    return "" if value is None else as_name(value, "user_id")


def read_events(value: Any) -> list[dict[str, Any]]:
    """Check that a value is a list of ADK's events, as far as their shape can be told without ADK."""
    events = []
    for number, item in enumerate(as_list(value, "events"), 1):
        with within(f"event {number}"):
            event = as_object(item, "An event")
            content = event.get("content") or {}
            if not isinstance(content, dict) or not isinstance(content.get("parts") or [], list):
                raise InputError('content must be an object such as {"role": "user", "parts": [{"text": "Hi"}]}.')
            if not isinstance(event.get("author", ""), str):
                raise InputError("author must be “user” or an agent's name.")
        events.append(event)
    return events


def _approval(value: Any) -> bool | None:
    text = "" if value is None else readable(value).strip().lower()
    if text and text not in _ANSWERS:
        raise InputError(f"approve must be yes or no, not {quoted(value)}. Or give the column another role.")
    return _ANSWERS.get(text)
