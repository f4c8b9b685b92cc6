"""The pages, and the frame around them."""

import logging
import traceback

import streamlit as st
from markupsafe import Markup

from dashboard.blocks import STATIC, static_text
from dashboard.components.page import show
from dashboard.pages import case, compare, datasets, new_run, overview, review, run, shared_links
from dashboard.urls import url
from scoring.errors import ScoredeckError
from scoring.redaction import redact

_FRAME = Markup('<style>{}</style><script>{}</script><i class="sd-hidden"></i>').format(
    static_text("blocks.css", "pages.css"), static_text("pages.js")
)


def main() -> None:
    st.set_page_config(page_icon=STATIC / "icon.svg", layout="wide")
    st.logo(STATIC / "logo.svg")
    pages = [
        st.Page(overview.page, title="Overview", icon=":material/monitoring:", url_path="overview", default=True),
        st.Page(new_run.page, title="New run", icon=":material/play_circle:", url_path="new"),
        st.Page(compare.page, title="Compare", icon=":material/compare_arrows:", url_path="compare"),
        st.Page(datasets.page, title="Datasets", icon=":material/table:", url_path="datasets"),
        st.Page(review.page, title="Review", icon=":material/rate_review:", url_path="review"),
        st.Page(shared_links.page, title="Links", icon=":material/link:", url_path="links"),
        st.Page(run.page, title="Run", url_path="run", visibility="hidden"),
        st.Page(case.page, title="Case", url_path="case", visibility="hidden"),
    ]
    st.session_state.pages = {page.url_path: page for page in pages}
    current = st.navigation(pages, position="top")
    st.set_page_config(page_title=f"{current.title} · Scoredeck")
    st.html(_FRAME, unsafe_allow_javascript=True)
    try:
        current.run()
    except ScoredeckError as error:
        explain(error)


def explain(error: Exception) -> bool:
    """What a person sees in place of a traceback."""
    if isinstance(error, ScoredeckError):
        show("basics.empty", "This cannot be shown", str(error), "Go to the overview", url(""))
    else:
        logging.getLogger(__name__).error(redact("".join(traceback.format_exception(error))))
        advice = "Nothing was lost. Reload the page; if it happens again, the dashboard's log has the details."
        show("basics.empty", "Something went wrong", advice, "Go to the overview", url(""))
    return True
