"""Any number of runs ranked on their shared cases, against their cost, with a map of where they disagree."""

import streamlit as st

from dashboard.pages.compare.choices import run_labels
from dashboard.views import charts
from dashboard.views.cost_chart import quality_against_cost
from dashboard.widgets import address
from dashboard.widgets.page import chart, folded, go, held, panel, show
from scoring.core.runs import Run
from scoring.core.text import counted, shorten
from scoring.services import datasets, leaderboards
from scoring.services.history import distinct_labels
from scoring.services.leaderboards import MOST_RUNS, Costs, Leaderboard
from scoring.wording import figures, rankings, spending

_RUNS_A_PAGE = 20
_CASES_IN_MAP = 40
_CELLS_IN_MAP = 1000
_RUNS_THAT_FIT = 6


def leaderboard(found: list[Run]) -> None:
    """Draw the ranking of the runs that the person chooses from these, which are newest first."""
    chosen, by_hand = _chosen_runs(found)
    if len(chosen) < 2:
        show("basics.empty", "Choose at least two runs", "They can be from any experiments, if they share cases.")
        return
    checks, labels = leaderboards.checks(chosen), distinct_labels(chosen)
    titles = {key: check.title for key, check in checks.items()}
    scorer = checks[address.choice("Check", "scorer", titles, resets=("page", "ranks"), width=420)]
    board = leaderboards.leaderboard(chosen, scorer, by_hand=by_hand)
    if reasons := rankings.not_ranked(board, labels):
        show("basics.notice", "warn", "Not ranked.", "\n".join(reasons))
    if len(board.standings) < 2:
        only = rankings.named([labels[standing.run] for standing in board.standings])
        lead = f"There is nothing to rank {only} against" if only else "This check scored no case in these runs"
        show("basics.empty", lead, "Choose another check, or runs that were scored with it on the same cases.")
        return
    costs = leaderboards.costs(board, chosen)
    _ranking(board, chosen, labels, costs)
    _quality_against_cost(board, chosen, labels, costs)
    _case_map(board, chosen, labels)


def _chosen_runs(found: list[Run]) -> tuple[list[Run], bool]:
    """Oldest first, and whether they are others than the usual ones."""
    labels, experiment = run_labels(found), address.get("experiment")
    if not (offered := [run for run in found if run.spec.experiment == experiment]):
        latest = next((run for run in found if run.status == "finished"), found[0])
        offered, experiment = [run for run in found if run.dataset.same_as(latest.dataset)], ""
    usual = [run.id for run in offered if run.status == "finished"]
    asked = list(dict.fromkeys(run_id for run_id in address.get("runs").split(",") if run_id in labels))
    wanted = asked if address.get("runs") else usual
    ids = wanted[:MOST_RUNS]
    by_hand = set(ids) != set(usual[:MOST_RUNS])
    too_few = held("board_began_empty", len(ids) < 2, while_shown="board_runs")
    if expander := folded("Choose the runs", "board_runs", expanded=too_few):
        keywords = address.bound("runs", ids, lambda chosen: ",".join(chosen) or "none", ("page", "ranks"))
        expander.multiselect("Runs", list(labels), format_func=labels.get, max_selections=MOST_RUNS, **keywords)
    source = "chosen by hand" if by_hand else f"in “{experiment}”" if experiment else "on the latest run's dataset"
    unfinished = 0 if by_hand else len(offered) - len(usual)
    without = f" Left out: {unfinished:,} that did not run to the end." * bool(unfinished)
    show("basics.small", f"{counted(len(ids), 'run')} {source}.{without}")
    if over := len(wanted) - len(ids):
        which = counted(over, "more run" if address.get("runs") else "older run")
        advice = f"Left out: {which}, among which may be the best. Choose the runs to rank any of them."
        show("basics.notice", "warn", f"A leaderboard holds up to {MOST_RUNS} runs.", advice)
    return [run for run in reversed(found) if run.id in ids], by_hand


@st.fragment
def _ranking(board: Leaderboard, chosen: list[Run], labels: list[str], costs: Costs) -> None:
    headline, _ = rankings.best([board], labels)
    basis = f"On the {counted(board.cases, 'case')} scored in every run, at a pass mark of {board.scorer.threshold:g}."
    ranges = " Among many runs some lead by luck, so each has the range of ranks that it could hold."
    ranged = any(standing.best_rank < standing.worst_rank for standing in board.standings)
    show("basics.heading", headline, basis + ranges * ranged)
    pages = address.Pages(len(board.standings), _RUNS_A_PAGE, "ranks")
    cases, unit = spending.cost_unit(costs.per_case.values())
    words = {run: figures.dollars(cost * cases) for run, cost in costs.per_case.items()}
    unbeaten = costs.unbeaten if len(words) > 1 else ()
    show("rankings.leaderboard", board.standings[pages.shown], chosen, labels, board.scorer, unit, words, unbeaten)
    pages.controls()


def _quality_against_cost(board: Leaderboard, chosen: list[Run], labels: list[str], costs: Costs) -> None:
    unknown = [labels[standing.run] for standing in board.standings if standing.run not in costs.per_case]
    missing = f"Not drawn, as the cost is unknown: {rankings.named(unknown, 12)}." if unknown else ""
    if len(costs.per_case) < 2:
        show("basics.heading", "Quality against cost", f"This needs two runs whose cost is known. {missing}")
        return
    about = (
        "Higher and further left is better. ◆ marks the runs that no other beats on both, by their measured figures."
    )
    show("basics.heading", "Quality against cost", f"{about} Click a point to open its run.")
    with panel("quality_against_cost"):
        spec = quality_against_cost(board, costs, labels, [run.id for run in chosen])
        event = chart(spec, "Each version's pass rate against its cost", on_select="rerun")
        if missing:
            show("basics.small", missing)
    if picked := event.selection.get(charts.PICKED):
        go("run", run=picked[0]["run"])


@st.fragment
def _case_map(board: Leaderboard, chosen: list[Run], labels: list[str]) -> None:
    disputed, order = board.disputed(), [standing.run for standing in board.standings]
    if not len(disputed):
        lead = f"The {len(order)} ranked runs do equally well on each of the cases that they share."
        show("basics.notice", "plain", lead)
        return
    about = f"The {counted(len(disputed), 'case')} on which the runs disagree, with the best run first."
    about += " Scroll sideways for any that do not fit." * (len(order) > _RUNS_THAT_FIT)
    show("basics.heading", "Case by case", f"{about} ✓ passed, ≈ flaky, ✕ failed. Click one to open it.")
    pages = address.Pages(len(disputed), min(_CASES_IN_MAP, _CELLS_IN_MAP // len(order)))
    shown, short = disputed[pages.shown].tolist(), charts.short_labels(labels)
    cases = datasets.cases_at(chosen[order[0]].dataset, board.positions[order[0]][shown].tolist())
    rows = [
        (shorten(case.turns[0].question, 200), [(int(board.positions[r][at]), board.shares[r][at]) for r in order])
        for at, case in zip(shown, cases, strict=True)
    ]
    show("rankings.case_map", [(labels[run], short[run], chosen[run].id) for run in order], rows)
    pages.controls()
