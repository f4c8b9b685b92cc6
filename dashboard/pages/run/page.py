"""One run: its progress, then its verdict, pass rates, failures and cases."""

import streamlit as st

from dashboard.pages.compare.verdict import lead_with
from dashboard.pages.run import progress, thresholds
from dashboard.pages.run.actions import run_actions
from dashboard.pages.run.case_table import FILTERS, case_table, tag_id
from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.analysis import rates
from scoring.analysis.case_filter import CaseFilter, matching
from scoring.analysis.failures import FailureGroup, all_failure_groups
from scoring.core.summary import Summary
from scoring.core.tables import RunScores
from scoring.core.text import counted
from scoring.services.baselines import against_baseline
from scoring.services.comparisons import settings_of
from scoring.services.results import first_error, scores_of
from scoring.store import runs
from scoring.store.runs import Run
from scoring.tracking.experiments import run_url
from scoring.wording import figures, sentences
from scoring.wording.figures import scorer_labels

_GROUPS_A_PAGE = 6
_VIEWS = {"cases": "Failures and cases", "scores": "Scores and pass marks", "slices": "By tag", "details": "Details"}


def page() -> None:
    if not address.get("run"):
        show("basics.empty", "Choose a run", "The overview lists them all.", "Go to the overview", url(""))
        return
    run = runs.get(address.get("run"))
    _header(run)
    if run.active:
        progress.live_progress(run.id)
        return
    if run.status != "finished":
        progress.stopped_notice(run)
    if not run.done:
        return
    moved = thresholds.tried(run)
    scores = scores_of(run).at(moved)
    summary = rates.summarise(scores)
    _scorer_errors(run, summary)
    if comparison := against_baseline(run, runs.listed(run.spec.experiment), moved):
        lead_with(comparison, thresholds.as_parameters(moved))
    show("rates.tiles", scores.scorers, summary)
    view = address.tabs("View", "view", _VIEWS, resets=FILTERS, size="large")
    with st.container():
        thresholds.what_if_notice(run)
    if view == "cases":
        _failures(scores)
        _repeats(scores, summary)
        case_table(run, scores)
    elif view == "scores":
        show("basics.small", "Move a pass mark to see what it would change. Nothing is scored again.")
        thresholds.sliders(run, scores)
        _failures(scores)
    elif view == "slices":
        _slices(scores)
    else:
        _details(run, scores)


def _header(run: Run) -> None:
    repeats = f", {run.spec.repeats} tries each" if run.spec.repeats > 1 else ""
    about = (
        f"{run.dataset.label} · {counted(run.dataset.facts.cases, 'case')}{repeats} · {figures.moment(run.created_at)}"
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        trail = [(run.spec.experiment, url("", experiment=run.spec.experiment))]
        show("basics.title", run.spec.version, about + (" · ★ pinned as the baseline" if run.pinned else ""), trail)
        run_actions(run)
    with st.container():
        if run.note:
            show("basics.notice", "plain", "Note:", run.note)
        if run.publishing_pending and run.publish_error:
            advice = f"The results are saved here, and publishing is tried again by itself. {run.publish_error}"
            show("basics.notice", "warn", "Publishing to MLflow is pending.", advice)


def _scorer_errors(run: Run, summary: Summary) -> None:
    broken = [scorer for scorer in run.spec.scorers if summary[scorer.name].errors]
    for scorer in broken:
        lead = f"“{scorer.title}” could not score {counted(summary[scorer.name].errors, 'answer')}."
        show("basics.notice", "warn", lead, first_error(run, scorer.name))
    if broken and run.status == "finished" and st.button("Try those again", icon=":material/refresh:"):
        progress.resume(run)


def _failures(scores: RunScores) -> None:
    def cases_of(group: FailureGroup) -> str:
        return _cases_link(scorer=group.scorer.name, cause=group.cause)

    if groups := all_failure_groups(scores):
        show("basics.heading", "What failed", "Largest first. A case with two faults is in two groups.")
        pages = address.Pages(len(groups), _GROUPS_A_PAGE, "groups")
        chosen = address.get("scorer"), address.get("cause")
        show("rates.groups", groups[pages.shown], sentences.failure, cases_of, chosen)
        pages.controls()


def _repeats(scores: RunScores, summary: Summary) -> None:
    repeated = [scorer for scorer in scores.scorers if len(summary[scorer.name].pass_k) > 1]
    if repeated:
        show("basics.heading", "How reliable it is", "pass^k is the chance that k tries at a case all pass.")
        flaky = [len(matching(scores, CaseFilter("flaky", scorer.name))) for scorer in repeated]
        links = [_cases_link(scorer=scorer.name, status="flaky") for scorer in repeated]
        show("rates.reliability", list(zip(repeated, flaky, links, strict=True)), summary)


def _slices(scores: RunScores) -> None:
    if not rates.tag_values(scores.cases):
        advice = "Tag the cases, by topic or language for example, and the next run shows a pass rate for each tag."
        show("basics.empty", "These cases have no tags", advice, "Open Datasets", url("datasets"))
        return
    name = address.choice("Check", "scorer", scorer_labels(scores.scorers), width=340)
    found = rates.slices(scores, next(scorer for scorer in scores.scorers if scorer.name == name))
    show("basics.small", sentences.EXPLORATORY)
    show("rates.slices", found, lambda piece: _cases_link(scorer=name, tag=tag_id(piece.tag, piece.value)))


def _details(run: Run, scores: RunScores) -> None:
    facts = {"Run id": run.id, **settings_of(run, scores), **sentences.effort(scores.effort)}
    if used := figures.judge_use(run.usage):
        facts["Judges"] = used.removeprefix("Judges: ")
    traced = f" Traces cover {run.spec.trace_limit:,} of {run.attempts:,} answers, failures first."
    published = f"Published as run {run.mlflow_run_id}." + (traced if run.attempts > run.spec.trace_limit else "")
    facts["MLflow"] = "Pending." if run.publishing_pending else published if run.mlflow_run_id else "Not published."
    show("basics.facts", None, list(facts.items()), "Details")
    if run.mlflow_run_id and (link := run_url(run.mlflow_run_id)):
        st.link_button("Open in MLflow", link, icon=":material/open_in_new:")


def _cases_link(**filters: str) -> str:
    return address.here("run", "cases", view=None, **(dict.fromkeys(FILTERS) | filters))
