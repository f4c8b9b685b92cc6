"""Plain JSON values, from text and from whatever Python callers hand over."""

import ast
import json
import warnings
from collections.abc import Mapping
from typing import Any

import msgspec

from scoring.core.errors import InputError, within
from scoring.core.text import quoted, readable
from scoring.formats.limits import MAX_NAME_CHARACTERS, MAX_NESTING, TOO_DEEP, check_nesting

# Python's parser needs hundreds of bytes for each character.
_LONGEST_PYTHON_LITERAL = 1_000_000


def _encodable(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("tolist", "isoformat", "to_dict"):
        if hasattr(value, method):
            return getattr(value, method)()
    return float(value) if isinstance(value, float) else str(value)


_encode = msgspec.json.Encoder(enc_hook=_encodable, decimal_format="number").encode
_decode = msgspec.json.Decoder().decode


def plain(value: Any) -> Any:
    """Copy a value as dicts, lists, strings, numbers, booleans and None. NaN becomes None."""
    try:
        encoded = _encode(value)
        copy = _decode(encoded)
    except UnicodeEncodeError as error:
        raise InputError(
            f"The text holds half of a character (the lone surrogate {error.object[error.start]!a}), "
            "as when an emoji is cut in two. Remove it."
        ) from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except (TypeError, ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"This cannot be stored as JSON: {error}.") from None
    if encoded.count(b"{") + encoded.count(b"[") > MAX_NESTING:
        check_nesting(copy)
    return copy


def plain_fields(record: Mapping[Any, Any]) -> dict[str, Any]:
    """Copy a record as `plain` does, and name the field in an error."""
    try:
        fields: dict[str, Any] = plain(record)
    except InputError:
        for field, value in record.items():
            with within(quoted(field)):
                plain(value)
        raise
    return fields


class NotJson(InputError):
    def __init__(self, error: json.JSONDecodeError) -> None:
        line = f"line {error.lineno}, " if "\n" in error.doc.strip() else ""
        rest = error.doc[error.pos : error.pos + 200].strip()
        near = f"near {quoted(rest)}" if rest else "where the text ends"
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        super().__init__(f"This is not valid JSON. {problem} at {line}character {error.colno}, {near}.")
        self.more_follows = error.msg == "Extra data"
        self.ends_early = not rest


def parse_json(text: str) -> Any:
    """Parse JSON text. Raises NotJson, which says where the mistake is, or InputError if a value is unusable."""
    try:
        value = _decode(text)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except msgspec.MsgspecError, UnicodeEncodeError:
        return _parse_leniently(text)
    if text.count("{") + text.count("[") > MAX_NESTING:
        check_nesting(value)
    return value


def _parse_leniently(text: str) -> Any:
    """The standard parser reads the NaN that Python writes, and says where a mistake is."""
    try:
        value = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise NotJson(error) from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except ValueError:
        raise InputError("A number has too many digits. Put it in quotes.") from None
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            with within(f"item {number}"):
                plain_fields(item) if isinstance(item, dict) else plain(item)
    return plain_fields(value) if isinstance(value, dict) else plain(value)


def is_bracketed(value: Any) -> bool:
    """Say whether a value is text that starts like a JSON list or object."""
    return isinstance(value, str) and value.lstrip()[:1] in ("{", "[")


def unpacked(value: Any) -> Any:
    """Parse a text that holds a list or object, as JSON or as pandas prints one. Return any other value as it is."""
    if not is_bracketed(value):
        return value
    try:
        return parse_json(value)
    except NotJson as not_json:
        if "'" not in value or len(value) > _LONGEST_PYTHON_LITERAL:
            raise
        try:
            with warnings.catch_warnings(action="ignore"):
                literal = ast.literal_eval(value.strip())
        except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
            raise not_json from None
        return plain(literal)


def unpacked_if_possible(value: Any) -> Any:
    """Parse a value as `unpacked` does, but return text that is not valid JSON as it is."""
    try:
        return unpacked(value)
    except NotJson:
        return value


def as_object(value: Any, field: str) -> dict[str, Any]:
    """Read a value, or its JSON text, as an object. None and empty text give an empty one; `field` is for errors."""
    if isinstance(value, dict):
        return value
    if value is None or value == "":
        return {}
    with within(field):
        value = unpacked(value)
    if not isinstance(value, dict):
        raise InputError(f'{field} must be an object such as {{"name": "value"}}, not {quoted(value)}.')
    return value


def as_list(value: Any, field: str) -> list[Any]:
    """Read a value, or its JSON text, as a list. None gives an empty one; `field` is for errors."""
    if value is None:
        return []
    with within(field):
        value = unpacked(value)
    if not isinstance(value, list):
        raise InputError(f"{field} must be a list, not {quoted(value)}.")
    return value


def as_label(value: Any, field: str) -> str:
    """Read a value as text that a database can hold; `field` is for errors."""
    if not isinstance(value, str):
        # pandas turns whole numbers into floats when a column has a gap.
        value = readable(int(value) if isinstance(value, float) and value.is_integer() else value)
    if "\0" in value:
        raise InputError(f"{field} holds a NUL character, in {quoted(value)}. Remove it.")
    return str(value)


def as_name(value: Any, field: str) -> str:
    """Read a value as a label that is short enough to be a name."""
    name = as_label(value, field)
    if len(name) > MAX_NAME_CHARACTERS:
        raise InputError(f"{field} is longer than {MAX_NAME_CHARACTERS} characters, which is the limit.")
    return name


def json_text(value: Any) -> str:
    """Write a value as JSON text, without escaping other scripts."""
    return json.dumps(value, ensure_ascii=False)
