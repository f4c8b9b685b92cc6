"""The dialog that deletes a run, a dataset or an experiment, after saying what would go with it."""

from typing import Any

import streamlit as st

from dashboard.widgets.page import Once, actor, announce, go, refusals_shown, show
from scoring.core.deletions import Deletion
from scoring.core.text import shorten
from scoring.services import deleting
from scoring.wording.deletions import what_goes, what_stays


def confirm_deletion(deletion: Deletion, then: str, /, **parameters: str) -> None:
    """Open the dialog. After the deletion, the person is taken to the page `then`."""
    once = Once()

    @st.dialog(f"Delete this {deletion.kind}?", width="medium")
    def dialog() -> None:
        nonlocal deletion
        place = st.empty()
        with st.container(horizontal=True):
            label = f"Delete the {deletion.kind}"
            confirmed = st.button(label, key="destructive", type="primary", icon=":material/delete:")
            if st.button("Keep it"):
                st.rerun()
        _list(place, deletion)
        if not confirmed:
            return
        with refusals_shown():
            try:
                with st.spinner("Deleting, and wiping the text from the store…"):
                    unwiped = once.do(lambda: deleting.delete(actor(), deletion))
            except deleting.Outdated as refusal:
                _list(place, deletion := refusal.now)
                raise
            announce(f"Deleted the {deletion.kind} “{shorten(deletion.name, 60)}”. {unwiped or ''}")
            go(then, **parameters)

    dialog()


def _list(place: Any, deletion: Deletion) -> None:
    with place.container():
        show("basics.deletion", deletion.name, what_goes(deletion), what_stays(deletion))
        if busy := next((run for run in deletion.runs if run.busy), None):
            show("basics.notice", "warn", f"{busy.spec.version} is still being scored.", "Cancel that first.")
