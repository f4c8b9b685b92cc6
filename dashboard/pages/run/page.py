"""One run: its progress, then its decision, pass rates, failures and cases."""

import streamlit as st

from dashboard.pages.compare.decision import lead_with
from dashboard.pages.run import progress, thresholds
from dashboard.pages.run.actions import run_actions
from dashboard.pages.run.case_table import FILTERS, case_table, tag_id
from dashboard.pages.run.parts import agents_and_tools
from dashboard.pages.run.spending import cost_and_time
from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.core.runs import Run
from scoring.core.text import counted
from scoring.services import runs
from scoring.services.comparisons import settings_of
from scoring.services.leads import decision_on
from scoring.services.mlflow import run_url
from scoring.services.results import CaseFilter, FailureGroup, RunResults
from scoring.wording import figures, sentences, spending
from scoring.wording.figures import scorer_labels

_GROUPS_A_PAGE = 6
_VIEWS = {
    "cases": "Failures and cases",
    "parts": "Agents and tools",
    "scores": "Scores and pass marks",
    "slices": "By tag",
    "cost": "Cost and time",
    "details": "Details",
}


def page() -> None:
    """Draw the page."""
    if not address.get("run"):
        show("basics.empty", "Choose a run", "The overview lists them all.", "Go to the overview", url(""))
        return
    run = runs.get(address.get("run"))
    if run.settles:
        words = "They were made to settle a comparison, and count in no pass rate."
        href = url("compare", baseline=run.settles[0], candidate=run.settles[1])
        show("basics.empty", f"Fresh tries of {run.spec.version}", words, "Open that comparison", href)
        return
    _header(run)
    if run.active:
        progress.live_progress(run.id)
        return
    if run.busy:
        progress.live_progress(run.id)
    # A check's sample is completed on both sides at once, by the decision's button.
    elif run.progress.status != "finished" and not (run.progress.status == "stopped_early" and run.spec.against):
        progress.stopped_notice(run)
    if not run.done:
        return
    moved = thresholds.tried(run)
    results = RunResults(run, moved)
    _errors(results)
    with st.container():
        thresholds.what_if_notice(run)
    lead_with(decision_on(run, runs.listed(run.spec.experiment), moved), moved)
    show("rates.tiles", results.scorers, results.summary)
    show("spending.tiles", spending.tiles(results.agent_usage), spending.gaps(results.agent_usage, run.spec))
    view = address.tabs("View", "view", _VIEWS, resets=FILTERS, size="large")
    if view == "cases":
        _failures(results)
        _repeats(results)
        case_table(results)
    elif view == "parts":
        agents_and_tools(results)
    elif view == "scores":
        show("basics.small", "Move a pass mark to see what it would change. Nothing is scored again.")
        thresholds.sliders(results)
        _failures(results)
    elif view == "slices":
        _slices(results)
    elif view == "cost":
        cost_and_time(results)
    else:
        _details(results)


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


def _errors(results: RunResults) -> None:
    run, summary, outages = results.run, results.summary, results.outages
    if outages:
        lead = f"An outage stopped {counted(outages, 'case')}, which neither passed nor failed."
        show("basics.notice", "warn", lead, results.first_outage)
    broken = [scorer for scorer in run.spec.scorers if summary[scorer.name].errors > outages]
    for scorer in broken:
        lead = f"“{scorer.title}” could not score {counted(summary[scorer.name].errors, 'answer')}."
        show("basics.notice", "warn", lead, results.first_error(scorer.name))
    if (broken or outages) and run.status == "finished" and not run.rescoring:
        if outages:
            show("basics.small", figures.replays(outages))
        if st.button("Resume" if outages else "Try those again", icon=":material/refresh:"):
            progress.resume(run)


def _failures(results: RunResults) -> None:
    def cases_of(group: FailureGroup) -> str:
        return _cases_link(scorer=group.scorer.name, cause=group.cause)

    if groups := results.failure_groups:
        show("basics.heading", "What failed", "Largest first. A case with two faults is in two groups.")
        pages = address.Pages(len(groups), _GROUPS_A_PAGE, "groups")
        chosen = address.get("scorer"), address.get("cause")
        show("rates.groups", groups[pages.shown], sentences.failure, cases_of, chosen)
        pages.controls()


def _repeats(results: RunResults) -> None:
    summary = results.summary
    repeated = [scorer for scorer in results.scorers if len(summary[scorer.name].pass_k) > 1]
    if repeated:
        show("basics.heading", "How reliable it is", "pass^k is the chance that k tries at a case all pass.")
        flaky = [len(results.matching(CaseFilter("flaky", scorer.name))) for scorer in repeated]
        links = [_cases_link(scorer=scorer.name, status="flaky") for scorer in repeated]
        show("rates.reliability", list(zip(repeated, flaky, links, strict=True)), summary)


def _slices(results: RunResults) -> None:
    if not results.tags:
        advice = "Tag the cases, by topic or language for example, and the next run shows a pass rate for each tag."
        show("basics.empty", "These cases have no tags", advice, "Open Datasets", url("datasets"))
        return
    name = address.choice("Check", "scorer", scorer_labels(results.scorers), width=340)
    found = results.slices(next(scorer for scorer in results.scorers if scorer.name == name))
    show("basics.small", sentences.EXPLORATORY)
    show("rates.slices", found, lambda piece: _cases_link(scorer=name, tag=tag_id(piece.tag, piece.value)))


def _details(results: RunResults) -> None:
    run, scores = results.run, results.scores
    facts = {"Run id": run.id, **settings_of(run, scores)}
    traced = f" Traces cover a random {run.spec.trace_limit:,} of {run.attempts:,} answers."
    published = f"Published as run {run.mlflow_run_id}." + (traced if run.attempts > run.spec.trace_limit else "")
    facts["MLflow"] = "Pending." if run.publishing_pending else published if run.mlflow_run_id else "Not published."
    show("basics.facts", None, list(facts.items()), "Details")
    if run.mlflow_run_id and (link := run_url(run.mlflow_run_id)):
        st.link_button("Open in MLflow", link, icon=":material/open_in_new:")


def _cases_link(**filters: str) -> str:
    return address.here("run", "cases", view=None, **(dict.fromkeys(FILTERS) | filters))
