"""Any number of runs ranked on their shared cases, with a map of where they disagree."""

import streamlit as st

from dashboard.pages.compare.choices import run_labels
from dashboard.views import charts
from dashboard.widgets import address
from dashboard.widgets.page import chart, go, panel, show
from scoring.core.runs import Run
from scoring.core.text import counted, shorten
from scoring.services import datasets, leaderboards
from scoring.services.history import distinct_labels
from scoring.services.leaderboards import Leaderboard
from scoring.services.results import scores_of
from scoring.wording.figures import scorer_labels

_RUNS_AT_FIRST = 6
_CASES_IN_MAP = 40


def leaderboard(found: list[Run]) -> None:
    """Draw the ranking of the runs that the person chooses from these."""
    chosen = _chosen_runs(found)
    if len(chosen) < 2:
        show("basics.empty", "Choose at least two runs", "They can be from any experiments, if they share cases.")
        return
    # The oldest run's settings and pass mark hold for all, as a baseline's do.
    scorers = {scorer.name: scorer for run in reversed(chosen) for scorer in run.spec.scorers}
    scorer = scorers[address.choice("Check", "scorer", scorer_labels(list(scorers.values())), width=340)]
    board = leaderboards.leaderboard(chosen, scorer)
    if board.left_out:
        names = ", ".join(chosen[index].spec.version for index in board.left_out)
        show("basics.notice", "warn", "Not ranked:", f"{names}. They lack this check, or have other settings for it.")
    if not board.standings:
        show("basics.empty", "These runs share no scored cases", "Remove the runs that used other datasets.")
        return
    basis = (
        f"On the {counted(len(board.positions), 'case')} scored in every run, at a pass mark of {scorer.threshold:g}."
    )
    show("basics.heading", "Ranking", f"{basis} A range of ranks means that these cases cannot tell those runs apart.")
    show("comparisons.leaderboard", board, chosen, scorer)
    _heat_map(board, chosen)


def _chosen_runs(found: list[Run]) -> list[Run]:
    """Oldest first."""
    labels = run_labels(found)
    finished = [run for run in found if run.status == "finished"]
    usual = [run.id for run in finished if run.dataset.same_as(finished[0].dataset)][:_RUNS_AT_FIRST]
    asked = [run_id for run_id in address.get("runs").split(",") if run_id in labels]
    ids = list(dict.fromkeys(asked)) if address.get("runs") else usual
    keywords = address.bound("runs", ids, lambda chosen: ",".join(chosen) or "none")
    st.multiselect("Runs", list(labels), format_func=lambda run_id: labels[run_id], **keywords)
    return [run for run in reversed(found) if run.id in ids]


@st.fragment
def _heat_map(board: Leaderboard, chosen: list[Run]) -> None:
    disputed = board.disputed()
    if not len(disputed):
        show("basics.notice", "plain", "These runs pass and fail exactly the same cases.")
        return
    show(
        "basics.heading",
        "Case by case",
        f"The {counted(len(disputed), 'case')} on which the runs disagree. Click one to open it.",
    )
    pages = address.Pages(len(disputed), _CASES_IN_MAP)
    shown = disputed[pages.shown]
    positions = board.positions[shown].tolist()
    cases = datasets.cases_at(chosen[board.reference].dataset, positions)
    names = [f"{shorten(case.turns[0].question, 48)} #{at + 1}" for at, case in zip(positions, cases, strict=True)]
    versions = distinct_labels(chosen)
    shares = {versions[index]: values[shown].tolist() for index, values in board.shares.items()}
    with panel("heat_map"):
        event = chart(charts.heat_map(names, shares), "Which cases each version passed and failed", on_select="rerun")
    if picked := event.selection.get(charts.PICKED):
        run = chosen[versions.index(picked[0]["Version"])]
        position = scores_of(run).cases.position_of(cases[int(picked[0]["row"])].id)
        go("case", run=run.id, case=str((position or 0) + 1))
    pages.controls()
