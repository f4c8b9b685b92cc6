"""A run that is going, or that stopped short: its progress, Cancel and Resume."""

from typing import Any

import streamlit as st

from dashboard.views.urls import url
from dashboard.widgets.numbers import NumberFields
from dashboard.widgets.page import actor, panel, refusals_shown, show
from scoring.core import settings
from scoring.core.runs import Rescoring, Run
from scoring.core.summary import Summary
from scoring.services import running, runs
from scoring.services.results import cases_to_replay, summary_of
from scoring.wording import figures

# Working out the rates reads every result, so a large run's are refreshed only as it grows by this much.
_ALWAYS_FRESH_BELOW = 5000
_GROWTH = 1.3
_STOPPED = {
    "cancelled": ("warn", "{} was cancelled."),
    "stopped_early": ("plain", "{} has played only some of its cases."),
    "paused": ("warn", "{} is paused."),
    "interrupted": ("warn", "{} was interrupted."),
    "failed": ("bad", "{} stopped with an error."),
}


@st.fragment(run_every=0.5)
def live_progress(run_id: str) -> None:
    """Draw the progress of a run, or of its rescoring, until that ends."""
    run = runs.get(run_id)
    if not run.busy:
        st.rerun()
    with panel("progress", horizontal=True, vertical_alignment="center", gap="medium"):
        st.progress(min(1.0, run.progress.done / max(1, run.progress.total)), text=_doing(run))
        if run.cancel_requested and _plays(run):
            if st.button("Cancel at once", icon=":material/stop_circle:"):
                running.cancel(actor(), run, at_once=True)
        elif st.button("Cancel", icon=":material/stop_circle:", disabled=run.cancel_requested):
            running.cancel(actor(), run)
    if run.rescoring:
        show(
            "basics.small",
            f"Scoring with {_checks(run.rescoring)}. The run changes only when that ends; Cancel drops only that.",
        )
        return
    show("basics.small", "You can close this tab. The run goes on, and its results are saved as they come.")
    if run.done:
        show("rates.tiles", run.spec.scorers, _summary_so_far(run))
        show("basics.small", figures.judge_use(run.usage) or "")


def stopped_notice(run: Run) -> None:
    """Say why a run, or its rescoring, stopped short, and offer to resume it."""
    progress = run.progress
    tone, lead = _STOPPED[progress.status]
    if run.rescoring:
        lead, kept = lead.format(f"Scoring with {_checks(run.rescoring)}"), "The figures below are as they were before."
    else:
        saved = f"{run.done:,} of {run.total:,} results are saved, and the figures below cover only those."
        lead, kept = lead.format("This run"), saved if run.done else "Nothing is scored yet."
    replays = cases_to_replay(run)
    told = filter(None, (progress.message, kept, replays and figures.replays(replays)))
    with st.container(horizontal=True, vertical_alignment="center"):
        show("basics.notice", tone, lead, "\n".join(map(str, told)))
        changes: dict[str, Any] = {}
        numbers = NumberFields()
        if progress.status == "paused":
            doubled = 2 * max(run.spec.budget or 0, run.spent, 0.01)
            changes["budget"] = numbers.ask("New budget, in dollars", doubled, 0.01, step=1.0, width=180)
        # Under the count that was shown, so that a press on an outdated page only brings it up to date.
        resuming = st.button(
            "Resume", f"resume_{replays}", icon=":material/play_arrow:", type="primary", disabled=bool(numbers.problem)
        )
        if run.rescoring and st.button("Drop it"):
            running.cancel(actor(), run)
            st.rerun()
    if resuming and not numbers.problem:
        resume(run, **changes)


def resume(run: Run, **changes: Any) -> None:
    """Continue a run in a process of its own, or say why that cannot be."""
    with refusals_shown():
        try:
            running.detach(running.resume(actor(), run, **changes))
        except running.CodeChanged as error:
            show("basics.empty", "This run cannot go on", str(error), "Start a new run", url("new", again=run.id))
            return
        except running.AlreadyRunning:
            pass  # A colleague, or a first click, was quicker.
        st.rerun()


def _plays(run: Run) -> bool:
    return bool(run.spec.agent) and run.status == "running"


def _checks(rescoring: Rescoring) -> str:
    return ", ".join(f"“{scorer.title}”" for scorer in rescoring.scorers) or "the run's checks"


def _doing(run: Run) -> str:
    progress = run.progress
    if run.cancel_requested:
        return "Stopping. The cases that the agent has begun may finish first." if _plays(run) else "Stopping…"
    if progress.status == "queued":
        if sum(other.progress.status == "running" for other in runs.unfinished()) >= settings.most_runs_at_once():
            return f"Waiting its turn: {settings.most_runs_at_once()} other runs are going."
        return "Starting…"
    if run.seconds_left is None:
        return "Starting the agent…" if _plays(run) else "Scoring…"
    return f"{progress.done:,} of {progress.total:,} results, about {figures.duration(max(1, run.seconds_left))} left"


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
