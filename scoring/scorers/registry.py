"""The built-in scorers, and the ways to name one."""

import json
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from scoring.core.errors import InputError
from scoring.core.spec import ScorerSpec
from scoring.scorers.base import IN_MEMORY, Scorer
lazy from scoring.scorers.custom.wrapping import load


def _discover() -> dict[str, type[Scorer]]:
    """Every scorer in the families' folders that has plain words of its own."""
    folders = {family: str(Path(__file__).with_name(family)) for family in ("tools", "text", "judges")}
    names = [found.name for family, folder in folders.items() for found in iter_modules([folder], f"{family}.")]
    members = (member for name in names for member in vars(import_module(f"{__package__}.{name}")).values())
    scorers = {m for m in members if isinstance(m, type) and issubclass(m, Scorer) and "title" in vars(m)}
    return {scorer.__name__: scorer for scorer in sorted(scorers, key=lambda s: (s.place, s.__name__))}


BUILT_IN = _discover()

_SPEC = re.compile(r"(?P<kind>[^=]+?\.py::\w+|[^:]*)(?::(?P<options>.*))?", re.DOTALL)
_OPTION = re.compile(r"[\s,]*(\w+)\s*=\s*")
_NEXT_OPTION = re.compile(r",\s*\w+\s*=|,?\s*\Z")


def build(kind: str, options: Mapping[str, Any]) -> Scorer:
    """Make a scorer from its kind, a built-in name or `file.py::name`, and its options."""
    if kind.startswith(IN_MEMORY):
        raise InputError(
            f"The scorer {kind.removeprefix(IN_MEMORY)} was a Python object, which only its own program can call. "
            "Run that program again, or save the scorer in a file and name it as file.py::name."
        )
    if ".py::" in kind:
        found = load(kind)
        return found.model_copy(update=validated(Scorer, options, kind).model_dump(exclude_unset=True))
    return validated(_built_in(kind), options, kind)


def from_spec(spec: ScorerSpec) -> Scorer:
    """Make again the scorer that a run stored."""
    # A custom scorer's options only describe it.
    options = spec.options if spec.kind in BUILT_IN else {}
    return build(spec.kind, options | {"name": spec.name, "threshold": spec.threshold})


def parse(text: str) -> Scorer:
    """Make a scorer from `Name`, `Name:option=value,…` or `file.py::name`. A list is `a|b`, JSON, or repeated."""
    found = _SPEC.fullmatch(text.strip())
    assert found
    kind = found["kind"].strip()
    fields = (Scorer if ".py::" in kind else _built_in(kind)).model_fields
    options: dict[str, Any] = {}
    for name, value in _options(found["options"] or ""):
        annotation = fields[name].annotation if name in fields else None
        if get_origin(annotation) is list:
            options.setdefault(name, []).extend(_items(value) if isinstance(value, str) else value)
        elif name in options:
            raise InputError(f"{kind}: the option {name} is given twice.")
        elif get_origin(annotation) is Literal:
            options[name] = {choice.lower(): choice for choice in get_args(annotation)}.get(str(value).lower(), value)
        else:
            options[name] = value
    return build(kind, options)


def validated(scorer: type[Scorer], options: Mapping[str, Any], label: str) -> Scorer:
    """Make a scorer of this class, or raise `InputError` naming the option that is wrong."""
    try:
        return scorer.model_validate(dict(options))
    except ValidationError as error:
        problem = error.errors()[0]
    option = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        raise InputError(f"{label} has no option {option}. Its options are {', '.join(scorer.model_fields)}.")
    if problem["type"] == "missing":
        raise InputError(f"{label} needs the option {option}.")
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "It should")
    raise InputError(f"{label}: {option} cannot be {problem['input']!r}. {reason.rstrip('.')}.")


def _built_in(kind: str) -> type[Scorer]:
    if kind in BUILT_IN:
        return BUILT_IN[kind]
    hint = "".join(f" Did you mean {name}?" for name in get_close_matches(kind, BUILT_IN, n=1))
    raise InputError(
        f"There is no scorer named {kind!r}.{hint} Choose from {', '.join(BUILT_IN)}, or use file.py::name."
    )


def _options(text: str) -> Iterator[tuple[str, Any]]:
    while text.strip(", "):
        option = _OPTION.match(text)
        if not option:
            raise InputError(f"Write a scorer's options as option=value,option=value. {text!r} is not in that form.")
        value, text = _value(text[option.end() :])
        yield option[1], value


def _value(text: str) -> tuple[Any, str]:
    """The value at the start of the text, and what follows it. JSON can hold any character."""
    if text.startswith(('"', "[")):
        try:
            value, end = json.JSONDecoder().raw_decode(text)
            if _NEXT_OPTION.match(text, end):
                return ([value] if "|" in value and isinstance(value, str) else value), text[end:]
        except ValueError:
            pass
    following = _NEXT_OPTION.search(text)
    assert following
    return text[: following.start()].strip(), text[following.start() :]


def _items(text: str) -> list[str]:
    # A shell takes the quotes off ["a","b"].
    if text.startswith("[") and text.endswith("]"):
        return [item.strip("'\" ") for item in re.split("[,|]", text[1:-1])]
    return text.split("|")
