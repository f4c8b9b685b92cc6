"""A run's cases: filtered, searched and paged."""

from itertools import groupby
from typing import Any

import numpy as np
import streamlit as st

from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.core.tables import Array
from scoring.core.text import counted, shorten
from scoring.services.case_views import case_result
from scoring.services.results import CaseFilter, RunResults
from scoring.services.run_parts import Route
from scoring.wording import blame
from scoring.wording.figures import scorer_labels

_CASES_A_PAGE = 20
_STATUSES = {
    "all": "All cases",
    "failed": "Failed",
    "passed": "Passed",
    "flaky": "Flaky",
    "agent_error": "Agent errors",
    "error": "Could not be scored",
    "skipped": "Skipped",
}
FILTERS = ("status", "scorer", "cause", "route", "tag", "search", "page")


def tag_id(tag: str, value: str) -> str:
    """Name a tag and its value in the address."""
    return f"{tag}={value}"


def filtered(results: RunResults) -> Array:
    """Find the positions of the cases that the address asks for."""
    tags = {tag_id(*pair): pair for pair in results.tags}
    status = address.get("status") if address.get("status") in _STATUSES else "all"
    scorer = address.get("scorer") if results.scores.scorer(address.get("scorer")) else ""
    wanted = CaseFilter(status, scorer, address.get("cause"), tags.get(address.get("tag")))
    positions = results.matching(wanted, address.get("search").strip())
    return positions[np.isin(positions, route.positions)] if (route := _chosen_route(results)) else positions


def _chosen_route(results: RunResults) -> Route | None:
    wanted = address.get("route")
    return next((route for route in results.parts.routes if route.id == wanted), None) if wanted else None


@st.fragment
def case_table(results: RunResults) -> None:
    """Draw the filters, and one page of the cases that pass them."""
    positions = filtered(results)
    show(
        "basics.heading",
        "Cases",
        f"{len(positions):,} of {counted(results.run.dataset.facts.cases, 'case')}, failures first",
        id="cases",
    )
    _filters(results)
    if not len(positions):
        everything = address.here("run", "cases", **dict.fromkeys(FILTERS))
        show("basics.empty", "No case matches", "Try other filters or search words.", "Show all cases", everything)
        return
    pages = address.Pages(len(positions), _CASES_A_PAGE)
    rows = []
    for position, repeats in groupby(results.attempts(positions[pages.shown].tolist()), lambda a: a.position):
        attempts = list(repeats)
        standings = [case_result(attempts, scorer) for scorer in results.scorers]
        rows.append({"case": attempts[0].case, "href": address.here("case", case=position + 1), "standings": standings})
    show("cases.listing", rows, results.scorers)
    pages.controls()


def _filters(results: RunResults) -> None:
    quiet: dict[str, Any] = {"label_visibility": "collapsed", "width": 200}
    with st.container(horizontal=True):
        address.search("Search questions, answers and tool calls")
        address.choice("Result", "status", _STATUSES, **quiet)
        address.choice(
            "Check", "scorer", {"": "Any check", **scorer_labels(results.scorers)}, resets=("page", "cause"), **quiet
        )
        if tags := {tag_id(*pair): shorten(": ".join(pair), 60) for pair in results.tags}:
            address.choice("Tag", "tag", {"": "Any tag", **tags}, **quiet)
    if cause := address.get("cause"):
        show("basics.narrowed", f"Only the cases that {cause}.", address.here("run", "cases", cause=None, scorer=None))
    if route := _chosen_route(results):
        show("basics.narrowed", blame.only_route(route), address.here("run", "cases", route=None))
