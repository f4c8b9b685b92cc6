"""Making what the agent did in a run the expectation of its case."""

import streamlit as st

from dashboard.widgets.page import actor, refusals_shown, show
from scoring.core.cases import Case
from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.core.scores import Attempt
from scoring.services import editing
from scoring.services.case_views import IN_BRIEF


def accept_answer(run: Run, attempt: Attempt) -> None:
    """Offer to make what the agent did the case's expectation."""
    if attempt.outcome.failure or not any(reply.answer or reply.tool_calls for reply in attempt.outcome.replies):
        return
    if st.button("Accept this answer as the expected one", icon=":material/done_all:"):
        _confirm(run.dataset.name, editing.current_case(run.dataset.name, attempt.case.id), attempt)


@st.dialog("Accept this answer?", width="large")
def _confirm(name: str, current: Case | None, attempt: Attempt) -> None:
    """`current` is the case in the dataset's latest version, which may have moved on since the run."""
    with refusals_shown():
        if current is None:
            raise InputError("This case has since been deleted from the dataset.")
        if not editing.asks_the_same(current, attempt.case):
            raise InputError("The case's question has changed since this run. Run it again, and accept that answer.")
        with_calls = st.checkbox("Expect the same tool calls too")
        wanted = editing.accepted(current, attempt.outcome, tool_calls=with_calls)
        show("datasets.accepting", current, wanted, IN_BRIEF)
        if editing.same(current, wanted):
            show("basics.notice", "plain", "Nothing to change.", "The dataset's latest version expects this already.")
            return
        with (place := st.empty()).container():
            show("basics.small", "This makes a new version of the dataset. This run and its scores stay as they are.")
            accepting = st.button("Accept", type="primary", icon=":material/check:")
        if accepting:
            with st.spinner("Saving…"):
                saved = editing.change_case(actor(), name, editing.Edit(current, wanted))
            with place:
                show("datasets.accepted", saved)
