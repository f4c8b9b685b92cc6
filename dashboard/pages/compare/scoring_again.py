"""Scoring one run of a comparison with the other's settings, so that a check can be compared."""

import streamlit as st

from dashboard.pages.new_run import scorer_form
from dashboard.pages.run import progress
from dashboard.widgets.page import Once, actor, refusals_shown, show
from scoring.core.errors import InputError
from scoring.core.rules import at_marks
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.core.text import counted
from scoring.services import planning, rules, running, scorers
from scoring.services.comparisons import RunComparison
from scoring.services.results import summary_of
from scoring.wording.figures import superseded
from scoring.wording.markdown import literal
from scoring.wording.sentences import option_changes


def offer_to_score_again(comparison: RunComparison) -> None:
    """Draw the progress of a scoring that has begun, and a button for each check that only one run's settings have."""
    result = comparison.result
    baseline, candidate = (
        (comparison.baseline, comparison.baseline_name),
        (comparison.candidate, comparison.candidate_name),
    )
    begun = [(run, name) for run, name in (candidate, baseline) if run.rescoring]
    if begun:
        run, name = max(begun, key=lambda side: side[0].busy)
        with st.container():
            show("basics.heading", f"Scoring {name} again", "The comparison follows as soon as that ends.")
            if run.busy:
                progress.live_progress(run.id)
                return
            progress.stopped_notice(run)
    offers = [(*candidate, old) for old, _ in result.mismatched]
    offers += [(*candidate, scorer) for scorer in result.only_baseline]
    offers += [(*baseline, scorer) for scorer in result.only_candidate]
    for run, name, spec in offers:
        if spec.kind in scorer_form.offered() and len(result.pairs.baseline) and not run.busy:
            again = "again " * any(own.name == spec.name for own in run.spec.scorers)
            label = f"Score {name} {again}for “{spec.title}”, with the other run's settings"
            if st.button(literal(label), key=f"again_{run.id}_{spec.name}", icon=":material/refresh:"):
                _confirm(run, name, spec, Once())


@st.dialog("Score with the other run's settings?", width="medium")
def _confirm(run: Run, name: str, spec: ScorerSpec, once: Once) -> None:
    show("basics.entry", f"“{spec.title}” scores the stored answers of {name}.", "The agent is not run again.")
    with refusals_shown():
        scorer = scorers.from_spec(*at_marks([spec], rules.rules_of(run.spec.experiment).pass_marks))
        if not scorer.spec().measures_like(spec):
            raise InputError(f"The code of {spec.name} has changed since the other run, so the two would still differ.")
        live, repeats, at_once = bool(run.spec.agent), run.spec.repeats, run.spec.concurrency
        check = planning.preflight(run.dataset, scorer, live=live, repeats=repeats, concurrency=at_once)
        show("rates.preflight", check)
        old = next((own for own in run.spec.scorers if own.name == spec.name), None)
        if old:
            replaced = counted(summary_of(run)[old.name].total, "result")
            lead = f"This replaces the {replaced} that {name} has for this check, for good."
            show("basics.notice", "warn", lead, f"What changes: {option_changes(old, spec)}.")
        else:
            show("basics.notice", "plain", "Nothing is replaced.", f"{name} gains this check, and keeps its others.")
        if run.rescoring:
            show("basics.notice", "warn", "", superseded(run.rescoring))
        with st.container(horizontal=True):
            ready = check.cases and not check.credentials_problem
            confirmed = st.button("Score and replace" if old else "Score", type="primary", disabled=not ready)
            declined = st.button("Not now")
        if confirmed:
            once.do(lambda: running.detach(running.rescore(actor(), run, [scorer])))
        if confirmed or declined:
            st.rerun()
