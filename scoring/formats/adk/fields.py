"""Fields of ADK's JSON, in either of its spellings."""

from functools import cache
from typing import Any

from scoring.formats.values import as_list, as_object

_LARGEST_COUNT = 2**31


@cache
def _camel_case(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(map(str.title, rest))


def get(fields: dict[str, Any], key: str) -> Any:
    """Look a field up by its snake_case name, or else in camelCase: ADK accepts both."""
    value = fields.get(key)
    return fields.get(_camel_case(key)) if value is None else value


def child(fields: dict[str, Any], key: str) -> dict[str, Any]:
    """Return the object under a key, or an empty one if it is missing."""
    return as_object(get(fields, key), key)


def objects(fields: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Return the list of objects under a key, or an empty one if it is missing."""
    return [as_object(item, f"Each of {key}") for item in as_list(get(fields, key), key)]


def total(items: list[dict[str, Any]], *keys: str) -> float | None:
    """Add up the sensible numbers under these keys. `None` if there are none."""
    values = [get(item, key) for item in items for key in keys]
    amounts = [value for value in values if isinstance(value, int | float) and 0 <= value < _LARGEST_COUNT]
    return float(sum(amounts)) if amounts else None
