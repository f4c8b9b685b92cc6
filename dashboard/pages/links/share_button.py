"""The Share button: a link or a file, for a run, a comparison or an experiment."""

from urllib.parse import urlsplit

import streamlit as st
from msgspec import structs

from dashboard import hosting
from dashboard.pages.run import thresholds
from dashboard.views import report
from dashboard.views.urls import link_path
from dashboard.widgets.page import Once, actor, refusals_shown, show
from scoring.core import settings
from scoring.core.shares import Subject
from scoring.core.text import LONGEST_NOTE
from scoring.services import sharing

_LIFETIMES = {"7 days": 7, "30 days": 30, "90 days": 90, "Until I revoke it": None}


def share_button(subject: Subject) -> None:
    """Draw the button that opens the dialog. The report takes the pass marks that the page is trying."""
    if st.button("Share", icon=":material/ios_share:"):
        shown = sharing.runs_in(subject) if subject.run else []
        _dialog(structs.replace(subject, thresholds=tuple(thresholds.tried(*shown).items())), Once())


@st.dialog("Share a report", width="medium")
def _dialog(subject: Subject, once: Once) -> None:
    show("basics.small", "Readers see this one report. They cannot start runs or open anything else.")
    if subject.run and not subject.baseline:
        advice = (
            "It gives the decision, but not the other version. To tell them why, press Share on Compare or Overview."
        )
        show("basics.notice", "plain", "This report shows this run alone.", advice)
    if subject.thresholds:
        marks = sharing.tried_marks(subject, sharing.runs_in(subject))
        show("basics.notice", "warn", "The report uses this page's unsaved pass marks, and says so.", marks)
    note = st.text_area("A note for your readers (optional)", max_chars=LONGEST_NOTE)
    with_cases = st.checkbox("Include the cases' questions and answers", value=True)
    subject = structs.replace(subject, note=note.strip(), with_cases=with_cases)
    base = _base_for_others()
    if not base:
        advice = (
            "A link would not open for anyone else, so send the file. To share links, whoever runs Scoredeck "
            "puts it on a server and sets `SCOREDECK_PUBLIC_URL`."
        )
        show("basics.notice", "warn", "This dashboard is reachable only from this computer.", advice)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.download_button(
            "Download the report",
            lambda: report.render(subject, sharing.runs_in(subject)),
            "scoredeck-report.html",
            "text/html",
            icon=":material/download:",
            type="secondary" if base else "primary",
            on_click="ignore",
        )
        lifetime = st.selectbox("The link works for", list(_LIFETIMES), index=1, width=180)
        wanted = st.button("Create a link", icon=":material/link:", type="primary" if base else "secondary")
    if wanted:
        with refusals_shown():
            token = once.do(lambda: sharing.create_link(actor(), subject, _LIFETIMES[lifetime]), (subject, lifetime))
            st.code((base or hosting.current.address) + link_path(token), language=None, wrap_lines=True)
            current = " It stays current as new runs finish." if subject.experiment else ""
            show(
                "basics.small",
                f"Copy it now: it is not stored and cannot be shown again.{current} Revoke it under Links.",
            )


def _base_for_others() -> str | None:
    """The public URL, or else the address in this browser if that is not a loopback one."""
    seen = urlsplit(st.context.url or "")
    reachable = seen.hostname and not hosting.is_loopback(seen.hostname)
    return settings.public_url() or (f"{seen.scheme}://{seen.netloc}" if reachable else None)
