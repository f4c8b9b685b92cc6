"""Number fields that tell the page when they hold a number out of range.

Given bounds, Streamlit leaves such a number on show and hands the page the one before it.
"""

from typing import Any

import streamlit as st

from dashboard.widgets.page import show


class NumberFields:
    """The number fields that one button acts on. It must be off while there is a `problem`."""

    def __init__(self) -> None:
        self.problem = ""

    def ask(self, label: str, value: Any, lowest: float, highest: float | None = None, **keywords: Any) -> Any:
        """Draw a field, and return its number, or the nearest allowed one so that the rest can be drawn."""
        with st.container(gap="xsmall", width=keywords.pop("width", "stretch")):
            typed = st.number_input(label, value=value, **keywords)
            if typed is None or (allowed := within(typed, lowest, highest)) == typed:
                return typed
            bounds = f"at least {lowest:,}" if highest is None else f"from {lowest:,} to {highest:,}"
            show("basics.notice", "bad", "", f"It must be {bounds}.")
        self.problem = self.problem or f"“{label}” must be {bounds}."
        return allowed


def within(number: float, lowest: float, highest: float | None) -> Any:
    """Give the nearest number that is within the bounds."""
    return max(lowest, number if highest is None else min(number, highest))
