"""Any value of an agent's as plain data, without changing it and without raising."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

_DEEPEST = 60


def plain_value(value: Any, around: tuple[int, ...] = ()) -> Any:
    """Copy a value as what JSON can hold. ADK's own models get the field names that its server sends."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or isinstance(value, int | float):
        return value
    if id(value) in around or len(around) > _DEEPEST:
        return "…"
    around = (*around, id(value))
    if isinstance(value, dict):
        return {plain_value(str(key)): plain_value(item, around) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain_value(item, around) for item in value]
    if isinstance(value, BaseModel) and type(value).__module__.startswith("google."):
        fields = ((field.alias or name, getattr(value, name)) for name, field in type(value).model_fields.items())
        return {name: plain_value(item, around) for name, item in fields if item is not None}
    try:
        # Reading an iterator would leave nothing of it for the agent.
        if not isinstance(value, Iterator):
            return to_jsonable_python(value, by_alias=True, bytes_mode="base64", fallback=str)
    except Exception:
        pass
    return f"<{type(value).__name__}>"
