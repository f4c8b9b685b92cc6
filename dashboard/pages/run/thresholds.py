"""Trying other pass marks on stored scores. The what-if lives in the address until it is saved."""

from contextlib import suppress

import streamlit as st

from dashboard.views import charts
from dashboard.widgets import address
from dashboard.widgets.page import actor, chart, panel, refusals_shown, show
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.services.results import RunResults, save_thresholds
from scoring.wording.markdown import literal


def tried(run: Run) -> dict[str, float]:
    """Read the thresholds in the address that differ from the run's own."""
    stored, found = {scorer.name: scorer.threshold for scorer in run.spec.scorers}, {}
    for text in st.query_params.get_all("threshold"):
        name, _, number = text.rpartition("=")
        with suppress(ValueError):
            if name in stored and 0 <= float(number) <= 1 and float(number) != stored[name]:
                found[name] = float(number)
    return found


def as_parameters(thresholds: dict[str, float]) -> list[str]:
    """Write thresholds as the address holds them."""
    return [f"{name}={value}" for name, value in thresholds.items()]


def what_if_notice(run: Run, *, savable: bool = True) -> None:
    """Say that the page uses other pass marks, if it does, and offer to save or reset them."""
    moved = tried(run)
    if not moved:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        marks = "; ".join(
            f"{s.title}: {moved[s.name]:g}, not {s.threshold:g}" for s in run.spec.scorers if s.name in moved
        )
        show("basics.notice", "warn", "What if.", f"Everything on this page uses other pass marks. {marks}.")
        saving = savable and st.button("Save these pass marks", type="primary")
        st.button("Reset", on_click=lambda: address.put(threshold=None))
    if saving:
        with refusals_shown():
            save_thresholds(actor(), run, moved)
            address.put(threshold=None)
            st.rerun()


def sliders(results: RunResults) -> None:
    """Draw each scorer's scores, with a slider for its pass mark."""
    run, scores = results.run, results.scores
    scored = [scorer for scorer in scores.scorers if scores.results[scorer.name].decided().any()]
    grid = st.grid(2, min_column_width=340)
    for number, scorer in enumerate(scored):
        with grid, panel(f"scores_{number}", height="stretch"):
            show("rates.scorer_name", scorer)
            _slider(run, scorer)
            chart(charts.histogram(results.histogram(scorer), scorer.threshold), f"{scorer.title}: its scores")
            if not scores.results[scorer.name].graded():
                show("basics.small", "Every score is 0 or 1, so any pass mark above 0 gives the same result.")


def _slider(run: Run, scorer: ScorerSpec) -> None:
    key = f"threshold_{scorer.name}"
    st.session_state[key] = float(scorer.threshold)

    def moved() -> None:
        address.put(threshold=as_parameters(tried(run) | {scorer.name: st.session_state[key]}), page=None)

    st.slider(f"Pass mark for {literal(scorer.name)}", 0.0, 1.0, step=0.01, key=key, on_change=moved)
