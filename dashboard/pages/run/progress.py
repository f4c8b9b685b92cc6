"""A run that is going, or that stopped short: its progress, Cancel and Resume."""

from typing import Any

import streamlit as st

from dashboard.widgets.page import panel, refusals_shown, show
from scoring.core import settings
from scoring.core.summary import Summary
from scoring.services import running
from scoring.services.results import summary_of
from scoring.store import leases, runs
from scoring.store.runs import Run
from scoring.wording import figures

# Working out the rates reads every result, so a large run's are refreshed only as it grows by this much.
_ALWAYS_FRESH_BELOW = 5000
_GROWTH = 1.3
_STOPPED = {
    "cancelled": ("warn", "This run was cancelled."),
    "paused": ("warn", "This run is paused."),
    "interrupted": ("warn", "This run was interrupted."),
    "failed": ("bad", "This run stopped with an error."),
}


@st.fragment(run_every=0.5)
def live_progress(run_id: str) -> None:
    run = runs.get(run_id)
    if not run.active:
        st.rerun()
    with panel("progress", horizontal=True, vertical_alignment="center", gap="medium"):
        st.progress(min(1.0, run.done / run.total), text=_doing(run))
        if st.button("Cancel", icon=":material/stop_circle:", disabled=run.cancel_requested):
            leases.request_cancel(run)
    show("basics.small", "You can close this tab. The run goes on, and its results are saved as they come.")
    if run.done:
        show("rates.tiles", run.spec.scorers, _summary_so_far(run))
        show("basics.small", figures.judge_use(run.usage) or "")


def stopped_notice(run: Run) -> None:
    tone, lead = _STOPPED[run.status]
    kept = f"{run.done:,} of {run.total:,} results are saved, and the figures below cover only those."
    with st.container(horizontal=True, vertical_alignment="center"):
        show("basics.notice", tone, lead, f"{run.message}\n{kept if run.done else 'Nothing is scored yet.'}".strip())
        changes: dict[str, Any] = {}
        if run.status == "paused":
            doubled = 2 * max(run.spec.budget or 0, run.usage.cost, 0.01)
            changes["budget"] = st.number_input("New budget, in dollars", 0.01, value=doubled, step=1.0, width=180)
        resuming = st.button("Resume", icon=":material/play_arrow:", type="primary")
    if resuming:
        resume(run, **changes)


def resume(run: Run, **changes: Any) -> None:
    with refusals_shown():
        running.detach(running.reopen(run, **changes))
        st.rerun()


def _doing(run: Run) -> str:
    if run.cancel_requested:
        return "Stopping, and saving what is done…"
    if run.status == "queued":
        if sum(other.status == "running" for other in runs.unfinished()) >= settings.most_runs_at_once():
            return f"Waiting its turn: {settings.most_runs_at_once()} other runs are going."
        return "Starting…"
    if run.seconds_left is None:
        return "Starting the agent…" if run.spec.agent else "Scoring…"
    return f"{run.done:,} of {run.total:,} results, about {figures.duration(max(1, run.seconds_left))} left"


def _summary_so_far(run: Run) -> Summary:
    known: tuple[str, int, Summary] | None = st.session_state.get("summary_so_far")
    if (
        not known
        or known[0] != run.id
        or run.done < _ALWAYS_FRESH_BELOW
        or not known[1] <= run.done < known[1] * _GROWTH
    ):
        known = st.session_state.summary_so_far = run.id, run.done, summary_of(run)
    return known[2]
