"""One experiment: its latest decision, its best version, trends for each scorer and for cost and time, and its runs."""

import streamlit as st

from dashboard.pages.compare.decision import lead_with
from dashboard.pages.deletion import confirm_deletion
from dashboard.pages.links.share_button import share_button
from dashboard.views import charts
from dashboard.views.spending_trends import about_trends, trend_cards
from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import chart, go, panel, show
from scoring.core.runs import Run
from scoring.core.shares import Subject
from scoring.services import deleting, history, leads, runs
from scoring.services.best_versions import best_version
from scoring.services.history import Trend, UsagePoint
from scoring.wording import spending

_RUNS_A_PAGE = 10


def page() -> None:
    """Draw the page."""
    experiments = runs.experiments()
    if not experiments:
        advice = (
            "Upload your test cases, choose what to check, and press Run. "
            "To look around first, start Scoredeck with `scoredeck demo`."
        )
        show("basics.empty", "Is your agent's new version better?", advice, "Start your first run", url("new"))
        return
    heading, tools = st.columns([1, 1], vertical_alignment="bottom")
    with tools, st.container(horizontal=True, horizontal_alignment="right"):
        names = {name: name for name in experiments}
        experiment = address.choice(
            "Experiment",
            "experiment",
            names,
            address.first_default("experiment", experiments[0]),
            label_visibility="collapsed",
        )
        found = runs.listed(experiment)
        if any(run.concluded for run in found):
            share_button(Subject(experiment=experiment))
        if st.button("New run", icon=":material/play_arrow:", type="primary"):
            go("new", experiment=experiment)
    board = url("compare", view="board", experiment=experiment)
    with heading:
        ways = [("Leaderboard", board)] * (len(found) > 1) + [("Rules", url("rules", experiment=experiment))]
        show("rankings.experiment_title", experiment, len(found), ways)

    if active := [run for run in found if run.active]:
        _going([run.id for run in active])
    trends = history.trends(found)
    if latest := leads.latest(found):
        lead_with(leads.decision_on(latest, found))
    show("rankings.best_version", best_version(found), board)
    if trends:
        _trends(trends, more=len(found) > history.RECENT_RUNS)
    _usage_trends(history.usage_trend(found))
    _runs(found)
    if st.button("Delete this experiment", type="tertiary", icon=":material/delete:"):
        confirm_deletion(deleting.of_experiment(experiment), "")


@st.fragment(run_every=2)
def _going(run_ids: list[str]) -> None:
    active = [runs.get(run_id) for run_id in run_ids]
    if not all(run.active for run in active):
        st.rerun()
    show("rates.going", active)


def _trends(trends: list[Trend], *, more: bool) -> None:
    recent = f"The last {history.RECENT_RUNS} runs. " if more else ""
    show(
        "basics.heading", "Pass rates by version", f"{recent}Bars show the likely range. Click a point to open its run."
    )
    grid = st.grid(2 if len(trends) in (2, 4) else min(3, len(trends)), min_column_width=320)
    for number, trend in enumerate(trends):
        with grid, panel(f"trend_{number}", height="stretch"):
            show("rates.trend_heading", trend)
            description = f"{trend.scorer.title}: pass rate by version"
            event = chart(charts.trend(trend), description, on_select="rerun", key=f"trend_{number}")
            show("rates.trend_setups", trend)
        if picked := event.selection.get(charts.PICKED):
            go("run", run=picked[0]["run"])


def _usage_trends(points: list[UsagePoint]) -> None:
    if not (cards := trend_cards(points)):
        return
    show("basics.heading", "Cost and time by version", about_trends(points))
    grid = st.grid(len(cards), min_column_width=320)
    for number, card in enumerate(cards):
        with grid, panel(f"usage_{number}", height="stretch"):
            show("spending.trend_heading", card.tile, card.version)
            event = chart(card.chart, card.description, on_select="rerun", key=f"usage_{number}")
        if picked := event.selection.get(charts.PICKED):
            go("run", run=picked[0]["run"], view="cost")


@st.fragment
def _runs(found: list[Run]) -> None:
    show("basics.heading", "Runs")
    pages = address.Pages(len(found), _RUNS_A_PAGE)
    shown = found[pages.shown]
    show("rates.runs", shown, history.scorers_in(shown), spending.run_cells([run.agent_usage for run in shown]))
    pages.controls()
