"""The pages, and the frame around them."""

import logging
import traceback

import streamlit as st
from markupsafe import Markup

from dashboard.pages.case.page import page as case
from dashboard.pages.compare.page import page as compare
from dashboard.pages.datasets.page import page as datasets
from dashboard.pages.links.page import page as links
from dashboard.pages.new_run.page import page as new_run
from dashboard.pages.overview.page import page as overview
from dashboard.pages.review.page import page as review
from dashboard.pages.rules.page import page as rules
from dashboard.pages.run.page import page as run
from dashboard.server.menu import Menu
from dashboard.views.blocks import BLOCK_STYLES, STATIC, static_text
from dashboard.views.urls import url
from dashboard.widgets import address, browser
from dashboard.widgets.page import show, show_announcements
from scoring.core.errors import ScoredeckError
from scoring.core.redaction import redact

_FRAME = Markup('<style>{}</style><script>{}</script><i class="sd-hidden"></i>').format(
    static_text(*BLOCK_STYLES, "pages.css"), static_text("pages.js")
)


def main() -> None:
    """Draw the frame, and the page that the address names."""
    st.set_page_config(page_icon=STATIC / "icon.svg", layout="wide")
    st.logo(STATIC / "logo.svg")
    pages = [
        st.Page(overview, title="Overview", icon=":material/monitoring:", url_path="overview", default=True),
        st.Page(new_run, title="New run", icon=":material/play_circle:", url_path="new"),
        st.Page(compare, title="Compare", icon=":material/compare_arrows:", url_path="compare"),
        st.Page(datasets, title="Datasets", icon=":material/table:", url_path="datasets"),
        st.Page(review, title="Review", icon=":material/rate_review:", url_path="review"),
        st.Page(links, title="Links", icon=":material/link:", url_path="links"),
        st.Page(run, title="Run", url_path="run", visibility="hidden"),
        st.Page(rules, title="Rules", url_path="rules", visibility="hidden"),
        st.Page(case, title="Case", url_path="case", visibility="hidden"),
    ]
    current = st.navigation(pages, position="top")
    st.set_page_config(page_title=f"{current.title} · Scoredeck")
    st.html(_FRAME, unsafe_allow_javascript=True)
    with st.container():
        show_announcements()
    subjects = address.noted_subjects()
    try:
        current.run()
    except ScoredeckError as error:
        explain(error)
    asked = st.query_params.to_dict()
    tabs = st.session_state.setdefault("menu", Menu()).follow(
        current.url_path, asked | subjects, st.query_params.get_all("threshold")
    )
    browser.call("drawn", url(current.url_path), asked, subjects, tabs)


def explain(error: Exception) -> bool:
    """Show a message in place of a traceback."""
    if isinstance(error, ScoredeckError):
        show("basics.empty", "This cannot be shown", str(error), "Go to the overview", url(""))
    else:
        logging.getLogger(__name__).error(redact("".join(traceback.format_exception(error))))
        advice = "Nothing was lost. Reload the page; if it happens again, the dashboard's log has the details."
        show("basics.empty", "Something went wrong", advice, "Go to the overview", url(""))
    return True
