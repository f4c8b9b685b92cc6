"""The share links that exist, what each exposes, and revoking them."""

import streamlit as st

from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import actor, panel, refusals_shown, show
from scoring.services import sharing
from scoring.services.sharing import exposure, lifetime


def page() -> None:
    """Draw the page."""
    show("basics.title", "Shared links", "Anyone who has one of these links can read its report, and nothing else.")
    links = sharing.links()
    if not links:
        advice = "Press Share on an experiment, a run or a comparison to make one."
        show("basics.empty", "No links yet", advice, "Go to the overview", url(""))
    pages = address.Pages(len(links), 20)
    for link in links[pages.shown]:
        with panel(link.id, horizontal=True, vertical_alignment="center"):
            show("basics.entry", *exposure(link.subject), lifetime(link))
            if st.button("Remove" if link.expired else "Revoke", key=link.id, icon=":material/link_off:"):
                with refusals_shown():
                    sharing.revoke_link(actor(), link.id)
                    st.rerun()
    pages.controls()
