"""Trying other pass marks on stored scores. The what-if lives in the address until it is saved."""

from collections.abc import Mapping
from contextlib import suppress

import streamlit as st

from dashboard.views import charts
from dashboard.widgets import address
from dashboard.widgets.page import actor, announce, chart, panel, refusals_shown, show
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.core.text import quoted
from scoring.services import rules
from scoring.services.results import RunResults
from scoring.wording.markdown import literal
from scoring.wording.rules import all_runs, what_if


def tried(*shown: Run) -> dict[str, float]:
    """Read the unsaved thresholds in the address, for the checks of the runs that the page shows."""
    found = {}
    for text in st.query_params.get_all("threshold"):
        name, _, number = text.rpartition("=")
        with suppress(ValueError):
            if 0 <= float(number) <= 1:
                found[name] = float(number)
    return rules.unsaved(shown, found)


def as_parameters(thresholds: Mapping[str, float]) -> list[str]:
    """Write thresholds as the address holds them."""
    return [f"{name}={value}" for name, value in thresholds.items()]


def what_if_notice(*shown: Run, savable: bool = True) -> None:
    """Say that the page uses other pass marks, if it does, and offer to save or reset them."""
    moved = tried(*shown)
    if not moved:
        return
    marks = what_if(moved, [scorer for run in shown for scorer in run.spec.scorers])
    words, saving = f"Everything on this page uses other pass marks. {marks}", False
    if savable:
        reached = all_runs(len(rules.runs_reached(shown, moved)))
        experiments = " and ".join(dict.fromkeys(quoted(run.spec.experiment) for run in shown))
        words += f"\nSaving changes {reached} in {experiments}, and later runs start from them."
    with st.container(horizontal=True, vertical_alignment="center"):
        show("basics.notice", "warn", "What if.", words)
        if savable:
            saving = st.button(f"Save for {reached}", type="primary")
        st.button("Reset", on_click=lambda: address.put(threshold=None))
    if saving:
        with refusals_shown():
            rules.save_pass_marks(actor(), shown, moved)
            announce(f"The pass marks are saved for {reached}.")
            address.put(threshold=None)
            st.rerun()


def export_notice(run: Run, moved: Mapping[str, float]) -> None:
    """Say that a run's files will be at the pass marks that its page is trying, if it is."""
    if moved:
        lead = "The files use this page's unsaved pass marks, and state them."
        show("basics.notice", "warn", lead, what_if(moved, run.spec.scorers))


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
