"""Widgets whose value lives in the address, so that every view is a link and Back works.

Streamlit's own binding writes labels into the address and keeps values across pages. Here the address holds
ids, and a link can set any of them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from dashboard.views.urls import Parameter, url
from dashboard.widgets.page import held
from scoring.wording.figures import distinct

# With less room than seven page numbers need, Streamlit hides some even when there are only two.
_PAGINATION_WIDTH = 330
# What a page is about. Their defaults follow the store, so the same address may show another thing a minute later.
_SUBJECTS = ("experiment", "dataset", "baseline", "candidate")


def get(name: str, default: str = "") -> str:
    """Read a parameter of the address."""
    return st.query_params.get(name, default).replace("\0", "")


def get_number(name: str, default: int, lowest: int, highest: int) -> int:
    """Read a whole number from the address, and keep it within bounds."""
    text = get(name)
    return min(max(int(text), lowest), highest) if text.isdecimal() and len(text) < 12 else default


def get_index(name: str, first: int, count: int) -> int | None:
    """Read which of `count` things, numbered from `first`, the address names. `None` if it names none of them."""
    index = get_number(name, first - 1, first - 1, first + count) - first
    return index if 0 <= index < count else None


def note_subject(name: str, value: Parameter) -> None:
    """Note what the page shows for a parameter, whether or not the address says so."""
    if name in _SUBJECTS and isinstance(value, str):
        st.session_state.subjects[name] = value


def noted_subjects() -> dict[str, str]:
    """Start a page's notes of what it is about, and return them. They fill as the page is drawn."""
    subjects: dict[str, str] = {}
    st.session_state.subjects = subjects
    return subjects


def put(**values: Parameter) -> None:
    """Change parameters of the address. An empty value removes one."""
    st.query_params.from_dict({name: value for name, value in _current(**values).items() if value})


def here(page: str, section: str = "", /, **changes: Parameter) -> str:
    """Make a link to a page that keeps this view's parameters, but for the changes."""
    return url(page, section, **_current(**changes))


def first_default(name: str, default: str) -> str:
    """Hold a default that comes from the store still, for as long as its choice is on the page."""
    return held(f"default_{name}", default, while_shown=_key(name))


def bound(name: str, value: Any, write: Callable[[Any], Parameter] = str, resets: Sequence[str] = ()) -> dict[str, Any]:
    """Make the keywords that have a widget show `value`, and write its changes to the address."""
    key = _key(name)
    st.session_state[key] = value
    note_subject(name, write(value))
    return {"key": key, "on_change": lambda: put(**{name: write(st.session_state[key]), **dict.fromkeys(resets)})}


def choice(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    *,
    widget: Callable[..., Any] = st.selectbox,
    resets: Sequence[str] = ("page",),
    **keywords: Any,
) -> str:
    """Draw a choice, and return its id. `options` maps ids to labels; an unknown id gives the default."""
    wishes = st.query_params.get(name), default, *options
    value = next(wish for wish in wishes if wish is not None and wish in options)
    widget(label, list(options), format_func=distinct(options).get, **bound(name, value, resets=resets), **keywords)
    return value


def tabs(label: str, name: str, options: Mapping[str, str], default: str | None = None, **keywords: Any) -> str:
    """Draw a choice as tabs, whose labels are Markdown."""
    style = {"widget": st.segmented_control, "required": True, "label_visibility": "collapsed"}
    return choice(label, name, options, default, **style, **keywords)  # type: ignore[arg-type]


def search(label: str) -> str:
    """Draw a search field, and return its text."""
    text = get("search")
    keywords = bound("search", text, resets=["page"])
    st.text_input(label, placeholder=label, icon=":material/search:", label_visibility="collapsed", **keywords)
    return text.strip()


def has_words(name: str, text: str) -> bool:
    """Tell whether a name holds all the words of a search."""
    return all(word in name.casefold() for word in text.casefold().split())


class Pages:
    """One page of a long list. `controls` goes below it."""

    def __init__(self, count: int, size: int, name: str = "page") -> None:
        self._count, self._name = count, name
        self._last = max(1, -(-count // size))
        self._number = get_number(name, 1, 1, self._last)
        self.shown = slice((self._number - 1) * size, min(self._number * size, count))

    def controls(self) -> None:
        """Draw the page numbers, if there are several."""
        if self._last > 1:
            with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
                st.caption(f"{self.shown.start + 1:,} to {self.shown.stop:,} of {self._count:,}", width="content")
                st.pagination(self._last, width=_PAGINATION_WIDTH, **bound(self._name, self._number))


def _key(name: str) -> str:
    return f"address_{name}"


def _current(**changes: Parameter) -> dict[str, Any]:
    return {name: st.query_params.get_all(name) for name in st.query_params} | changes
