"""Two runs side by side, or many on a leaderboard."""

import numpy as np
import streamlit as st

from dashboard.pages.compare.causes import what_changed, why_cases_broke
from dashboard.pages.compare.choices import run_labels
from dashboard.pages.compare.decision import lead_with, tried_cases
from dashboard.pages.compare.leaderboard import leaderboard
from dashboard.pages.compare.scoring_again import offer_to_score_again
from dashboard.pages.links.share_button import share_button
from dashboard.pages.run import thresholds
from dashboard.views import charts
from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import chart, panel, show
from scoring.core.rules import Rules
from scoring.core.runs import Run
from scoring.core.shares import Subject
from scoring.services import leads, runs
from scoring.services.case_pairs import case_pair
from scoring.services.comparisons import RunComparison, ScorerComparison
from scoring.services.decisions import Decision
from scoring.wording import sentences
from scoring.wording.figures import scorer_labels

_CASES_A_PAGE = 4
_SLICES_SHOWN = 8
_WITHIN_A_PAIR = ("page", "groups", "changes", "scorer", "cause", "change", "slices")


def page() -> None:
    """Draw the page."""
    found = runs.listed()
    heading, switch = st.columns([1, 1], vertical_alignment="bottom")
    with heading:
        show("basics.title", "Compare")
    if len(found) < 2:
        advice = "Run two versions of your agent on the same cases, and this page says which is better."
        show("basics.empty", "A comparison needs two runs", advice, "Start a run", url("new"))
        return
    with switch, st.container(horizontal_alignment="right"):
        views = {"pair": "Two runs", "board": "Leaderboard"}
        view = address.tabs("View", "view", views, resets=(*_WITHIN_A_PAIR, "threshold"))
    if view == "board":
        leaderboard(found)
        return
    baseline, candidate = _chosen_runs(found)
    if baseline.id == candidate.id:
        show("basics.empty", "Choose two different runs", "A run compared with itself shows no change.")
        return
    moved = thresholds.tried(baseline, candidate)
    decision = Decision(candidate, baseline, Rules(moved))
    assert decision.comparison
    comparison = decision.comparison
    with st.container():
        thresholds.what_if_notice(baseline, candidate)
    lead_with(decision, moved, on_compare=True)
    offer_to_score_again(comparison)
    tried_cases(decision, moved)
    if comparison.result.scorers:
        # A link to one cause is a question about its cases, so they come first.
        overall = why_cases_broke, _differences
        for section in (_one_scorer, *overall) if address.get("cause") else (*overall, _one_scorer):
            section(comparison)
    what_changed(comparison)
    _circumstances(comparison)


def _chosen_runs(found: list[Run]) -> tuple[Run, Run]:
    by_id, labels = {run.id: run for run in found}, run_labels(found)
    for name in ("baseline", "candidate"):
        if address.get(name) and address.get(name) not in by_id:
            runs.get(address.get(name))
    within = [run for run in found if run.spec.experiment == address.get("experiment")] or found
    latest = leads.latest(within) or within[0]
    candidate = by_id.get(address.get("candidate") or address.first_default("candidate", latest.id), latest)
    siblings = [run for run in found if run.spec.experiment == candidate.spec.experiment]
    usual = leads.usual_baseline(candidate, siblings) or next(run for run in siblings + found if run.id != candidate.id)
    baseline = by_id.get(address.get("baseline")) or usual
    with st.container(horizontal=True, vertical_alignment="bottom"):
        address.choice("Before (the baseline)", "baseline", labels, baseline.id, resets=_WITHIN_A_PAIR)
        address.choice("After (the new version)", "candidate", labels, candidate.id, resets=_WITHIN_A_PAIR)
        swapped = dict.fromkeys(_WITHIN_A_PAIR) | {"baseline": candidate.id, "candidate": baseline.id}
        st.button("Swap", icon=":material/swap_horiz:", on_click=lambda: address.put(**swapped))
        share_button(Subject(run=candidate.id, baseline=baseline.id))
    return baseline, candidate


def _differences(comparison: RunComparison) -> None:
    show("basics.heading", "How much changed", "Each bar is the likely range of the change.")
    with panel("differences"):
        chart(charts.differences(comparison.result), "The change in each pass rate, with its likely range")
    show("comparisons.differences", comparison)


def _chosen_scorer(comparison: RunComparison) -> ScorerComparison:
    ranked = comparison.result.by_weight
    return next((compared for compared in ranked if compared.scorer.name == address.get("scorer")), ranked[0])


@st.fragment
def _one_scorer(comparison: RunComparison) -> None:
    compared = _chosen_scorer(comparison)
    _cases(comparison, compared)
    _slices(comparison, compared)


def _cases(comparison: RunComparison, compared: ScorerComparison) -> None:
    group = next((group for group in comparison.causes(compared) if group.cause == address.get("cause")), None)
    show(
        "basics.heading",
        "Cases that changed",
        "Struck-out words are only in the old answer, bold ones only in the new.",
    )
    if group:
        show("blame.causes", [group], bool(comparison.blame.changes))
        show("basics.narrowed", "Only these cases are listed.", address.here("compare", cause=None, page=None))
        members = np.flatnonzero(np.isin(compared.candidate_positions, group.positions))
        indexes = members[np.argsort(compared.differences[members], kind="stable")]
    else:
        with st.container(horizontal=True):
            kinds = {"broken": f"Broken ({compared.broken:,})", "fixed": f"Fixed ({compared.fixed:,})"}
            change = address.tabs(
                "Change", "change", kinds, "fixed" if compared.difference > 0 else "broken", size="large"
            )
            labels = scorer_labels([scorer.scorer for scorer in comparison.result.by_weight])
            address.choice(
                "Check", "scorer", labels, resets=("page", "change"), label_visibility="collapsed", width=320
            )
        indexes = compared.changed(improved=change == "fixed")
        if not len(indexes):
            show("basics.notice", "plain", f"No case was {change} for this check.")
    pages = address.Pages(len(indexes), _CASES_A_PAGE)
    links = [(run, _marks_for(run, comparison)) for run in (comparison.baseline, comparison.candidate)]
    for index in indexes[pages.shown]:
        pair = case_pair(comparison, compared, index)
        for side, (run, marks) in zip(pair.sides, links, strict=True):
            side.href = url(
                "case",
                run=run.id,
                case=side.view.attempt.position + 1,
                repeat=side.view.attempt.repeat if run.spec.repeats > 1 else None,
                threshold=marks,
            )
        show("cases.pair_card", pair)
    pages.controls()


def _marks_for(run: Run, comparison: RunComparison) -> list[str]:
    """Also those that the comparison holds the run to unasked, or its case could pass there and fail here."""
    own = {scorer.name: scorer.threshold for scorer in run.spec.scorers}
    used = (compared.scorer for compared in comparison.result.scorers)
    held_to = {scorer.name: scorer.threshold for scorer in used if scorer.threshold != own[scorer.name]}
    return thresholds.as_parameters(thresholds.tried(comparison.baseline, comparison.candidate) | held_to)


def _slices(comparison: RunComparison, compared: ScorerComparison) -> None:
    moved = comparison.slice_changes(compared)
    if leading := sentences.moved_most(moved):
        show("basics.heading", "By tag", f"{compared.scorer.title}. {leading} {sentences.EXPLORATORY}")
        pages = address.Pages(len(moved), _SLICES_SHOWN, "slices")
        show("comparisons.slice_changes", comparison, moved[pages.shown])
        pages.controls()


def _circumstances(comparison: RunComparison) -> None:
    names = comparison.baseline_name, comparison.candidate_name
    if comparison.spending:
        show("basics.heading", "Cost and time", "Costs are the models' list prices, in US dollars.")
        show("spending.side_by_side", comparison)
    differing = comparison.setting_changes
    show("basics.heading", "Settings that differ", "" if differing else "None: both runs were set up alike.")
    if differing:
        show("basics.facts", ("Setting", *names), differing, "Settings that differ")
