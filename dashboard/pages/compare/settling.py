"""Settling a comparison from a page: the button, what it will take, and its progress."""

import streamlit as st

from dashboard.widgets.numbers import NumberFields
from dashboard.widgets.page import Once, actor, folded, panel, refusals_shown, show
from scoring.core.runs import Run
from scoring.services import planning, settling
from scoring.services.comparisons import RunComparison
from scoring.services.decisions import Decision
from scoring.wording import settling as words

_STOPPED = {"cancelled": "was cancelled", "paused": "is paused", "interrupted": "was interrupted", "failed": "failed"}


def offer_to_settle(decision: Decision, comparison: RunComparison) -> None:
    """Draw the button that every Hold has, and any other decision that more tries could add to."""
    if busy := settling.going(comparison.baseline, comparison.candidate):
        if decision.choice == "hold" or any(run.settles for run in busy):
            _progress(comparison.baseline, comparison.candidate)
        return
    if (fresh := comparison.fresh_runs[1]) and fresh.status in _STOPPED and decision.choice == "hold":
        show("basics.notice", "warn", f"Settling {_STOPPED[fresh.status]}.", fresh.message)
    if "stopped_early" in (decision.run.status, comparison.baseline.status):
        label = "Play the remaining cases"
    elif decision.choice == "hold":
        label = "Settle it"
    elif decision.choice == "ship" and decision.can_go_on:
        label = "Try the changed cases again"
    else:
        return
    kind = "primary" if decision.choice == "hold" else "secondary"
    if st.button(f"{label}…", "settle", icon=":material/repeat:", type=kind):  # type: ignore[arg-type]
        st.dialog(label, width="medium")(_confirm)(decision, comparison, Once())


def _confirm(decision: Decision, comparison: RunComparison, once: Once) -> None:
    with refusals_shown():
        lead, numbers, most, budget = st.container(), NumberFields(), None, None
        usual = settling.plan(comparison)
        if usual.agents[1] and (limits := folded("Limits", "settle_limits")):
            with limits, st.container(horizontal=True):
                most = numbers.ask("Most tries of a case, on each version", usual.max_tries, 1, planning.MOST_REPEATS)
                budget = numbers.ask("Budget, in dollars", None, 0.01, step=1.0, placeholder="No limit")
        planned = usual if most in (None, usual.max_tries) else settling.plan(comparison, most)
        with lead:
            show(
                "decisions.plan",
                planned.told,
                [] if planned.has_work or (decision.run.spec.agent and not planned.agents[1]) else decision.outlook,
            )
        with st.container(horizontal=True):
            start = planned.has_work and st.button("Start", type="primary", disabled=bool(numbers.problem))
            declined = st.button("Not now" if planned.has_work else "Close")
        if start and not numbers.problem:
            once.do(lambda: settling.detach(settling.begin(actor(), planned, budget, decision.rules)))
        if start or declined:
            st.rerun()


@st.fragment(run_every=1)
def _progress(baseline: Run, candidate: Run) -> None:
    if not (busy := settling.going(baseline, candidate)):
        st.rerun()
    fresh, stopping = [run for run in busy if run.settles], any(run.cancel_requested for run in busy)
    if not fresh:
        show("basics.small", "These runs are being worked on. The decision follows when that ends.")
        return
    made = sum(run.done // max(1, len(run.spec.scorers)) for run in fresh)
    with panel("settling", horizontal=True, vertical_alignment="center"):
        show("decisions.progress", words.progress(busy, made, stopping=stopping))
        if st.button("Cancel", "stop_settling", icon=":material/stop_circle:", disabled=stopping):
            settling.cancel(actor(), baseline, candidate)
