"""A scorer's form, made from its typed options."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from dashboard import hosting
from dashboard.widgets.page import show
from scoring.core.errors import InputError
from scoring.core.spec import ScorerSpec
from scoring.services import scorers
from scoring.services.scorers import Scorer


def offered() -> dict[str, str]:
    """List each kind that a page may choose, with its plain name. Custom ones come only from the operator."""
    built_in = {kind: scorer.title for kind, scorer in scorers.BUILT_IN.items()}
    return built_in | {kind: kind.rpartition("::")[2] for kind in hosting.current.scorers}


def about(kind: str) -> str:
    """Say what a kind of scorer checks."""
    return scorers.BUILT_IN[kind].about if kind in scorers.BUILT_IN else "Your team's own check."


def unfilled(kind: str, values: Mapping[str, Any]) -> list[str]:
    """List the titles of the options that must be given and are empty."""
    return [str(field.title) for name, field in _fields(kind).items() if field.is_required() and not values.get(name)]


def built(kind: str, values: Mapping[str, Any]) -> Scorer | None:
    """Build the scorer, or else draw a notice of what stands in the way."""
    if empty := unfilled(kind, values):
        show("basics.notice", "plain", "Not ready yet.", f"Fill in “{empty[0]}”.")
        return None
    try:
        return scorers.build(kind, values)
    except InputError as error:
        show("basics.notice", "warn", "Not ready yet.", str(error))
        return None


def name_of(kind: str, spec: ScorerSpec | None) -> str:
    """Give a stored scorer's name, or the one that a new one of its kind gets."""
    return spec.name if spec else kind.rpartition("::")[2]


def start_values(kind: str, spec: ScorerSpec | None, pass_marks: Mapping[str, float]) -> dict[str, Any]:
    """Give the values that a form starts with: a stored scorer's, if any, at the experiment's pass mark."""
    values = {**spec.options, "threshold": spec.threshold, "name": spec.name} if spec else {}
    return values | {"threshold": pass_marks[name]} if (name := name_of(kind, spec)) in pass_marks else values


def option_form(kind: str, start: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Draw a widget for each option, and return their values."""
    fields = _fields(kind)
    # What must be filled in comes first; lists and the name, which are seldom needed, last.
    order = sorted(
        fields, key=lambda n: (not fields[n].is_required(), n == "name", get_origin(fields[n].annotation) is list)
    )
    grid = st.grid(2, min_column_width=220)
    values = {}
    for name in order:
        field = fields[name]
        value = start.get(name, [] if field.is_required() else field.get_default(call_default_factory=True))
        with grid.cell(column_span="all" if field.is_required() else 1):
            values[name] = _widget(field, value, f"{key}_{name}")
    return values


def _fields(kind: str) -> dict[str, FieldInfo]:
    return scorers.BUILT_IN.get(kind, Scorer).model_fields


def _widget(field: FieldInfo, value: Any, key: str) -> Any:
    label, kind = field.title or "", field.annotation
    common: dict[str, Any] = {"key": key, "help": field.description}
    if get_origin(kind) is Literal:
        choices = get_args(kind)
        return st.selectbox(label, choices, choices.index(value), _in_words, **common)
    if get_origin(kind) is list:
        lines = st.text_area(f"{label} (one on each line)", "\n".join(value), placeholder=field.description, **common)
        return [line.strip() for line in lines.splitlines() if line.strip()]
    if kind is bool:
        return st.checkbox(label, value, **common)
    if kind is float:
        # Choosing another experiment may change where a pass mark starts, and only a new key moves the slider.
        common["key"] = f"{key}_{value}"
        return st.slider(
            label,
            float(_bound(field.metadata, "ge")),
            float(_bound(field.metadata, "le")),
            float(value),
            0.01,
            **common,
        )
    if kind is int:
        # Without bounds, so that a number outside them reaches `built`, which refuses it.
        return st.number_input(label, value=value, step=1, **common)
    return st.text_input(label, value, **common)


def _bound(constraints: Sequence[Any], name: str) -> Any:
    return next((getattr(constraint, name) for constraint in constraints if hasattr(constraint, name)), None)


def _in_words(choice: str) -> str:
    return choice.replace("_", " ").capitalize()
