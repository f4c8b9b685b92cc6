"""What every page uses to draw, to report a refusal and to move on."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import streamlit as st

from dashboard.views.blocks import block
from dashboard.views.charts import Spec
from dashboard.views.urls import Parameter, url
from dashboard.widgets import browser
from scoring.core.actors import KEY_HOLDER, Actor
from scoring.core.errors import ScoredeckError
from scoring.core.notices import notices_sent_to
from scoring.wording.markdown import literal


def actor() -> Actor:
    """Return the person in whose name this page acts."""
    return KEY_HOLDER


def show(name: str, /, *arguments: Any, **keywords: Any) -> None:
    """Draw a block. This is how users' text reaches a page; in a widget's label it goes through `literal`."""
    if (html := block(name, *arguments, **keywords)).strip():
        st.html(f'<div class="sd">{html}</div>')


def chart(spec: Spec, description: str, **interaction: Any) -> Any:
    """Draw a chart, and return what was picked in it."""
    return st.vega_lite_chart(spec=spec, width="stretch", alt=description, **interaction)


def panel(name: str, **layout: Any) -> Any:
    """Make a card that holds widgets."""
    return st.container(border=True, key=f"panel_{name}", **layout)


def folded(label: str, key: str, *, expanded: bool = False, **style: Any) -> Any | None:
    """Draw an expander, and return it once it has been opened: hidden widgets would slow the first drawing."""
    slot = f"opened_{key}"
    opened_before = held(slot, False, while_shown=key)
    expander = st.expander(label, expanded, key=key, on_change="rerun", **style)
    st.session_state[slot] = opened_before or expander.open
    return expander if st.session_state[slot] else None


def held[T](slot: str, value: T, *, while_shown: str) -> T:
    """Return `value` as it was when the widget with that key appeared.

    A default that followed the store could change under a click, when a colleague adds a run or a dataset.
    """
    if while_shown not in st.session_state or slot not in st.session_state:
        st.session_state[slot] = value
    kept: T = st.session_state[slot]
    return kept


class Once:
    """Does each action once, however often its button is pressed while the first press is still being served."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        # A second press starts another thread, without waiting for the first.
        self._lock = threading.Lock()

    def do[T](self, action: Callable[[], T], what: Hashable = None) -> T:
        """Call `action`, or return what it returned before for the same `what`. It must not use Streamlit."""
        with self._lock:
            if what not in self._results:
                self._results[what] = action()
            result: T = self._results[what]
            return result


def announce(words: str) -> None:
    """Have a message shown briefly, even if the person is taken to another page first."""
    st.session_state.setdefault("announcements", []).append(words)


def show_announcements() -> None:
    """Show what was announced since the last drawing."""
    for words in st.session_state.pop("announcements", ()):
        st.toast(literal(words), duration="long")


@contextmanager
def refusals_shown() -> Iterator[None]:
    """Show the refusal of an action in place, and let the page go on. A wait for the store is shown too."""
    try:
        with notices_sent_to(lambda words: st.toast(words, duration="long")):
            yield
    except ScoredeckError as error:
        show("basics.notice", "bad", "That did not work.", str(error))


def go(page: str, /, **parameters: Parameter) -> NoReturn:
    """Leave for another page, as a link does. `st.switch_page` would put a page in the history that nobody saw."""
    browser.call("go", url(page, **parameters))
    st.stop()
