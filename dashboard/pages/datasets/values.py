"""Widgets for values of any shape, so that nobody has to type JSON."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from dashboard.pages.datasets.drafts import KINDS, Part, Value
from scoring.core.text import counted

# A larger value is folded, because every row is four widgets.
_LARGEST_UNFOLDED = 30
_QUIET: dict[str, Any] = {"label_visibility": "collapsed"}


def items(parent: Value, noun: str, *, typed: bool = True) -> None:
    """Draw the rows of a list or a group, and a button that adds one. Without `typed`, every value is text."""
    size = sum(1 for _ in parent.walk()) - 1
    if not unfolded(parent, f"Show {counted(size, 'value')}", at_first=size <= _LARGEST_UNFOLDED):
        return
    for item in parent.items:
        _row(parent, item, noun, typed)
    add_button(f"Add {'an' if noun[0] in 'aeiou' else 'a'} {noun}", parent, parent.add)


def unfolded(part: Part, label: str, *, at_first: bool) -> bool:
    """Tell whether a part is open, or draw the button that opens it. It never folds again, losing what was typed."""
    part.unfolded |= at_first
    if not part.unfolded:
        arguments = (part, "unfolded", True)
        st.button(label, f"unfold{part.key}", None, setattr, arguments, type="tertiary", icon=":material/unfold_more:")
    return part.unfolded


def add_button(label: str, owner: Part, action: Callable[[], None]) -> None:
    """Draw a button that adds something to a part."""
    st.button(label, f"{label}{owner.key}", on_click=action, type="tertiary", icon=":material/add:")


def remove_button(part: Part, siblings: list[Any], *, label: str = "Remove") -> None:
    """Draw a button that takes a part out of its list."""

    def remove() -> None:
        siblings[:] = [other for other in siblings if other is not part]

    st.button(label, f"remove{part.key}", on_click=remove, type="tertiary", icon=":material/close:")


def nested(part: Part) -> Any:
    """Make an indented container for a part."""
    return st.container(key=f"nested_{part.key}", gap="xsmall")


def value_fields(value: Value, label: str) -> None:
    """Draw the fields of a whole value that has no name."""
    with st.container(horizontal=True, gap="xsmall"):
        _kind(value, label)
        _content(value, label)
    _inside(value)


def _row(parent: Value, item: Value, noun: str, typed: bool) -> None:
    label = noun.capitalize()
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if parent.kind == "group":
            item.name = st.text_input(
                f"{label} name", item.name, key=f"name{item.key}", placeholder="Name", width=170, **_QUIET
            )
        if typed:
            _kind(item, label)
        _content(item, label)
        remove_button(item, parent.items)
    _inside(item)


def _kind(value: Value, label: str) -> None:
    index, key = list(KINDS).index(value.kind), f"kind{value.key}"
    value.kind = st.selectbox(f"{label} kind", list(KINDS), index, KINDS.__getitem__, key, width=125, **_QUIET)


def _content(value: Value, label: str) -> None:
    if value.kind == "flag":
        answer = st.selectbox(f"{label} value", ["Yes", "No"], int(not value.flag), key=f"flag{value.key}", **_QUIET)
        value.flag = answer == "Yes"
    elif value.kind in ("text", "number"):
        # A one-line field would drop the line breaks.
        field: Any = st.text_area if "\n" in value.text else st.text_input
        key = f"{field.__name__}{value.key}"
        value.text = field(f"{label} value", value.text, key=key, placeholder="Value", **_QUIET)
    else:
        st.space("stretch")


def _inside(value: Value) -> None:
    if value.kind in ("list", "group"):
        with nested(value):
            items(value, "item" if value.kind == "list" else "field")
