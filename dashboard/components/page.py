"""What every page uses to draw, to report a refusal and to move on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import streamlit as st

from dashboard.blocks import block
from dashboard.charts import Spec
from scoring.errors import ScoredeckError


def show(name: str, /, *arguments: Any, **keywords: Any) -> None:
    """Draw a block. This is how users' text reaches a page; in a widget's label it goes through `literal`."""
    if (html := block(name, *arguments, **keywords)).strip():
        st.html(f'<div class="sd">{html}</div>')


def chart(spec: Spec, description: str, **interaction: Any) -> Any:
    return st.vega_lite_chart(spec=spec, width="stretch", alt=description, **interaction)


def panel(name: str, **layout: Any) -> Any:
    """A card that holds widgets."""
    return st.container(border=True, key=f"panel_{name}", **layout)


@contextmanager
def refusals_shown() -> Iterator[None]:
    """Around an action: its refusal is shown in place, and the page goes on."""
    try:
        yield
    except ScoredeckError as error:
        show("basics.notice", "bad", "That did not work.", str(error))


def go(page: str, /, **parameters: str) -> NoReturn:
    st.switch_page(st.session_state.pages[page], query_params=parameters)
