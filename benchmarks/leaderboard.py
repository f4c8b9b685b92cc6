"""Seconds for a full leaderboard and for Overview, each the first time; and how often noise is called a slide."""

import random
import time

import numpy as np

from benchmarks.harness import fresh_home, timed
from scoredeck import evaluate
from scoring.analysis.leaderboard import rank
from scoring.analysis.slides import slide
from scoring.core.spec import ScorerSpec
from scoring.core.spending_table import SpendingTable
from scoring.core.tables import CaseIndex, Results, RunScores
from tests.support.browser import chromium
from tests.support.dashboard import dashboard, signed_in, visit
from tests.support.stored import row

_CHECK = ScorerSpec("ToolTrajectory", "ToolTrajectory", 1)
_COLD = """
import time
from scoring.services import best_versions, leaderboards, runs
runs.experiments()
start = time.perf_counter()
found = runs.listed()
{}
print(round(time.perf_counter() - start, 2))
"""
_BOARD = "leaderboards.costs(leaderboards.leaderboard(found, *leaderboards.checks(found).values()), found)"


def store_runs(runs, cases, tries):
    """Versions of unlike quality and cost, on cases of unlike difficulty."""
    draw = random.Random(0)
    ease = [draw.betavariate(2, 1) for _ in range(cases)]
    for number in range(runs):
        skill = draw.uniform(-0.1, 0.1)
        spent = {"agent_model": "gemini-2.5-flash", "input_tokens": int(draw.uniform(3, 20) * 2000 ** (1 + skill))}
        rows = [row(c, draw.random() < ease[c] + skill, **spent) for c in range(cases) for _ in range(tries)]
        evaluate(rows, ["ToolTrajectory"], "many", f"v{number + 1}", publish=False)


def drawn_run(draw, chances, tries):
    """The scores of an agent that passes each case with its chance."""
    ids, size = np.arange(len(chances)), len(chances) * tries
    values, zeros = (draw.random(size) < np.repeat(chances, tries)).astype(float), np.zeros(size, int)
    results = Results(np.repeat(ids, tries), zeros, zeros, values, zeros, [[]])
    cases = CaseIndex(ids, ids, ids, ids * 0, [{}])
    return RunScores([_CHECK], cases, {_CHECK.name: results}, SpendingTable(ids[:0], {}, [], []))


def proven(versions, cases, tries, trials, step=0.0):
    """The shares of experiments with a proven slide, and with a best version that is proven to lead any other.

    Each version passes every case `step` less often than the one before.
    """
    draw, slides, leads = np.random.default_rng([versions, cases, tries]), 0, 0
    for _ in range(trials):
        chances = draw.uniform(0.5, 1, cases)
        board = rank([drawn_run(draw, chances - step * number, tries) for number in range(versions)], _CHECK)
        slides += bool((found := slide(board)) and found.proven)
        leads += bool(board.standings[0].clearly_behind)
    return slides / trials, leads / trials


def _pages():
    figures = {}
    with chromium() as browser:
        for name, path, last in (("leaderboard", "/compare?view=board", ".sd-map"), ("Overview", "/", ".sd-table")):
            with dashboard() as served, signed_in(browser, served.url) as page:
                visit(page, "/datasets")
                start = time.perf_counter()
                page.goto(path, wait_until="commit")
                page.locator(last).wait_for()
                figures[f"{name} page"] = round(time.perf_counter() - start, 2)
    return figures


def measure():
    figures = {}
    for runs, cases, tries in ((100, 200, 10), (10, 100_000, 1)):
        with fresh_home():
            timed("-c", f"from benchmarks.leaderboard import store_runs; store_runs({runs}, {cases}, {tries})")
            figures[f"{runs} runs of {cases:,} cases with {tries} tries"] = {
                "leaderboard": timed("-c", _COLD.format(_BOARD)).json,
                "best version": timed("-c", _COLD.format("assert best_versions.best_version(found)")).json,
                **_pages(),
            }
    shapes = [(versions, cases, tries) for versions in (3, 10, 30) for cases in (5, 60, 200) for tries in (1, 5)]
    slides, leads = np.max([proven(*shape, trials=500) for shape in shapes], axis=0)
    return figures | {
        "equal versions, at worst": {"proven slide": slides, "proven lead": leads},
        "six versions that each lose 4 points, on 200 cases: proven slide": proven(6, 200, 1, 500, step=0.04)[0],
    }
