"""What every page uses to draw, to report a refusal and to move on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

import streamlit as st

from dashboard.views.blocks import block
from dashboard.views.charts import Spec
from scoring.core.errors import ScoredeckError

T = TypeVar("T")


def show(name: str, /, *arguments: Any, **keywords: Any) -> None:
    """Draw a block. This is how users' text reaches a page; in a widget's label it goes through `literal`."""
    if (html := block(name, *arguments, **keywords)).strip():
        st.html(f'<div class="sd">{html}</div>')


def chart(spec: Spec, description: str, **interaction: Any) -> Any:
    return st.vega_lite_chart(spec=spec, width="stretch", alt=description, **interaction)


def panel(name: str, **layout: Any) -> Any:
    """A card that holds widgets."""
    return st.container(border=True, key=f"panel_{name}", **layout)


def folded(label: str, key: str, *, expanded: bool = False, **style: Any) -> Any | None:
    """An expander, or `None` until it is first opened: hidden widgets would slow the page's first drawing."""
    slot = f"opened_{key}"
    opened_before = held(slot, False, while_shown=key)
    expander = st.expander(label, expanded, key=key, on_change="rerun", **style)
    st.session_state[slot] = opened_before or expander.open
    return expander if st.session_state[slot] else None


def held(slot: str, value: T, *, while_shown: str) -> T:
    """`value` as it was when the widget with that key appeared.

    A default that followed the store could change under a click, when a colleague adds a run or a dataset.
    """
    if while_shown not in st.session_state or slot not in st.session_state:
        st.session_state[slot] = value
    kept: T = st.session_state[slot]
    return kept


@contextmanager
def refusals_shown() -> Iterator[None]:
    """Around an action: its refusal is shown in place, and the page goes on."""
    try:
        yield
    except ScoredeckError as error:
        show("basics.notice", "bad", "That did not work.", str(error))


def go(page: str, /, **parameters: str) -> NoReturn:
    st.switch_page(st.session_state.pages[page], query_params=parameters)
