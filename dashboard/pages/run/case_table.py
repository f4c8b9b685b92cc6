"""A run's cases: filtered, searched and paged."""

from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import streamlit as st

from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.analysis.case_filter import STATUSES, CaseFilter, matching
from scoring.analysis.rates import tag_values
from scoring.core.tables import Array, RunScores
from scoring.core.text import counted, shorten
from scoring.services.case_views import standing
from scoring.store import results, runs
from scoring.store.runs import Run
from scoring.wording.figures import scorer_labels

_CASES_A_PAGE = 20
FILTERS = ("status", "scorer", "cause", "tag", "search", "page")


def tag_id(tag: str, value: str) -> str:
    return f"{tag}={value}"


def filtered(run: Run, scores: RunScores) -> Array:
    """The positions that the address asks for."""
    tags = {tag_id(*pair): pair for pair in tag_values(scores.cases)}
    status = address.get("status") if address.get("status") in STATUSES else "all"
    scorer = address.get("scorer") if scores.scorer(address.get("scorer")) else ""
    positions = matching(scores, CaseFilter(status, scorer, address.get("cause"), tags.get(address.get("tag"))))
    if text := address.get("search").strip():
        return positions[np.isin(positions, _holding(run.id, run.revision, text))]
    return positions


@st.fragment
def case_table(run: Run, scores: RunScores) -> None:
    positions = filtered(run, scores)
    show(
        "basics.heading",
        "Cases",
        f"{len(positions):,} of {counted(len(scores.cases), 'case')}, failures first",
        id="cases",
    )
    _filters(scores)
    if not len(positions):
        everything = address.here("run", "cases", **dict.fromkeys(FILTERS))
        show("basics.empty", "No case matches", "Try other filters or search words.", "Show all cases", everything)
        return
    pages = address.Pages(len(positions), _CASES_A_PAGE)
    rows = []
    for position, repeats in groupby(results.attempts(run, positions[pages.shown].tolist()), lambda a: a.position):
        attempts = list(repeats)
        standings = [standing(attempts, scorer) for scorer in scores.scorers]
        rows.append({"case": attempts[0].case, "href": address.here("case", case=position + 1), "standings": standings})
    show("cases.listing", rows, scores.scorers)
    pages.controls()


def _filters(scores: RunScores) -> None:
    quiet: dict[str, Any] = {"label_visibility": "collapsed", "width": 200}
    with st.container(horizontal=True):
        address.search("Search questions, answers and tool calls")
        address.choice("Result", "status", STATUSES, **quiet)
        address.choice(
            "Check", "scorer", {"": "Any check", **scorer_labels(scores.scorers)}, resets=("page", "cause"), **quiet
        )
        if tags := {tag_id(*pair): shorten(": ".join(pair), 60) for pair in tag_values(scores.cases)}:
            address.choice("Tag", "tag", {"": "Any tag", **tags}, **quiet)
    if cause := address.get("cause"):
        show("basics.narrowed", f"Only the cases that {cause}.", address.here("run", "cases", cause=None, scorer=None))


@lru_cache(maxsize=32)
def _holding(run_id: str, _revision: int, text: str) -> Array:
    return np.array(results.search(runs.get(run_id), text), int)
