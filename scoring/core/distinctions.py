"""A few plain words for what sets a check apart from others of its kind."""

from collections.abc import Mapping, Sequence
from typing import Any

from scoring.core.text import counted, shorten

_LONGEST = 40
_CHOICES: dict[str, dict[Any, str]] = {
    "match_type": {"EXACT": "exact calls", "IN_ORDER": "in order", "ANY_ORDER": "in any order"},
    "args": {"exact": "exact arguments", "subset": "extra arguments allowed", "ignore": "any arguments"},
    "nested": {True: "with calls inside tools", None: "without calls inside tools"},
    "on": {"answer": "the answer", "tool_use": "the use of tools"},
}
_IGNORED = {"ignore_tools": "tool", "ignore_arg_names": "argument"}


def distinctions(options: Sequence[Mapping[str, Any]]) -> list[str]:
    """Put into words, for each set of options, those on which the sets do not all agree."""
    names = dict.fromkeys(name for own in options for name in own)
    values = {name: [own.get(name) for own in options] for name in names}
    differing = {name: found for name, found in values.items() if found.count(found[0]) < len(found)}
    return [
        ", ".join(filter(None, (_phrase(name, own.get(name), found) for name, found in differing.items())))
        for own in options
    ]


def _phrase(name: str, value: Any, everyones: Sequence[Any]) -> str:
    if name in _CHOICES:
        return _CHOICES[name].get(value, "")
    if name in _IGNORED:
        return f"ignoring {shorten(', '.join(value), _LONGEST)}" if value else f"ignoring no {_IGNORED[name]}"
    if value is None:
        return ""
    if name == "criteria":
        own = [criterion for criterion in value if not all(criterion in others for others in everyones)] or value
        return f"“{shorten(own[0], _LONGEST)}”" + f" and {len(own) - 1} more" * (len(own) > 1)
    if name == "num_samples":
        return counted(value, "vote")
    return f"{'judged by' if name == 'model' else name.replace('_', ' ')} {shorten(str(value), _LONGEST)}"
