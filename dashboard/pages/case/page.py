"""One case of a run in depth, and how other versions fared on it."""

import numpy as np
import streamlit as st

from dashboard.pages.case.accept_answer import accept_answer
from dashboard.pages.run import thresholds
from dashboard.pages.run.case_table import filtered
from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.core.identity import given_id
from scoring.core.rules import at_marks
from scoring.core.runs import Run
from scoring.core.scores import Attempt
from scoring.core.text import counted, shorten
from scoring.services import case_views, history, reviews, runs
from scoring.services.results import RunResults

_RUNS_IN_HISTORY = 10


def page() -> None:
    """Draw the page."""
    run = runs.get(address.get("run"))
    moved = thresholds.tried(run)
    results = RunResults(run, moved)
    position = address.get_index("case", 1, run.dataset.facts.cases) if address.get("case") else 0
    if position is None:
        back = address.here("run", case=None, repeat=None)
        has = f"{run.spec.version} has {counted(run.dataset.facts.cases, 'case')}."
        show("basics.empty", "There is no such case", has, "List the run's cases", back)
        return
    attempts = list(results.attempts([position]))
    if address.get("repeat") not in ("", *(str(attempt.repeat) for attempt in attempts)):
        has = f"This case was tried {'once' if len(attempts) == 1 else f'{len(attempts):,} times'}."
        show("basics.empty", "There is no such try", has, "Open the case", address.here("case", repeat=None))
        return
    _header(results, attempts[0])
    thresholds.what_if_notice(run, savable=False)
    attempt = _chosen_repeat(attempts, results)
    view = case_views.attempt_view(attempt, results.scorers, case_views.IN_DEPTH)
    show("cases.failure", view, linked=True)
    if attempt.answered:
        show("cases.reasons", view)
    show("cases.conversation", view)
    accept_answer(run, attempt)
    _labels(run, attempt)
    _history(run, attempt, moved)


def _header(results: RunResults, attempt: Attempt) -> None:
    run = results.run
    back = address.here("run", case=None, repeat=None)
    trail = [(run.spec.experiment, url("", experiment=run.spec.experiment)), (run.spec.version, back)]
    # The checks' reasons can fill the screen, so the question is repeated above them.
    question = f"“{shorten(attempt.case.turns[0].question, 140)}”"
    about = " · ".join([question, *(f"{tag}: {value}" for tag, value in attempt.case.tags.items())])
    heading, steps = st.columns([2, 1], vertical_alignment="bottom")
    with heading:
        show(
            "basics.title",
            f"Case {shorten(given_id(attempt.case), 80) or attempt.position + 1}",
            shorten(about, 400),
            trail,
        )
    listed = filtered(results)
    if len(place := np.flatnonzero(listed == attempt.position)):
        index = int(place[0])
        previous, following = (
            address.here("case", case=int(listed[near]) + 1, repeat=None) if 0 <= near < len(listed) else None
            for near in (index - 1, index + 1)
        )
        with steps:
            show(
                "basics.links",
                [("← Previous", previous), (f"{index + 1:,} of {len(listed):,}", None), ("Next →", following)],
            )


def _chosen_repeat(attempts: list[Attempt], results: RunResults) -> Attempt:
    if len(attempts) == 1:
        return attempts[0]

    def label(attempt: Attempt) -> str:
        states = {case_views.case_result([attempt], scorer).state for scorer in results.scorers}
        result = (
            "failed"
            if states & {"failed", "agent_error"}
            else "passed"
            if states - {"skipped"} == {"passed"}
            else "not scored"
            if attempt.answered
            else "not run"
        )
        return f"Try {attempt.repeat + 1} of {len(attempts)}: {result}"

    options = {str(attempt.repeat): label(attempt) for attempt in attempts}
    default = str(case_views.most_telling(attempts, results.scorers).repeat)
    return attempts[
        int(address.choice("Try", "repeat", options, default, resets=(), label_visibility="collapsed", width=260))
    ]


def _labels(run: Run, attempt: Attempt) -> None:
    for label in reviews.labels_of(run):
        if (label.position, label.repeat) == (attempt.position, attempt.repeat):
            verdict = f"{label.reviewer} marked this {'right' if label.is_right else 'wrong'}."
            show("basics.notice", "good" if label.is_right else "bad", verdict, label.comment)


def _history(run: Run, attempt: Attempt, moved: dict[str, float]) -> None:
    siblings = [other for other in runs.listed(run.spec.experiment) if other.id == run.id or other.summary]
    start = max(0, [other.id for other in siblings].index(run.id) - _RUNS_IN_HISTORY // 2)
    found = history.case_history(run, attempt.position, attempt.case.id, siblings[start : start + _RUNS_IN_HISTORY])
    if len(found) < 2:
        return
    rows, marks = [], thresholds.as_parameters(moved)
    for seen in found:
        first, own = seen.attempts[0], {scorer.name: scorer for scorer in at_marks(seen.run.spec.scorers, moved)}
        rows.append(
            {
                "run": seen.run,
                "href": seen.run.id != run.id
                and url("case", run=seen.run.id, case=first.position + 1, threshold=marks),
                "answer": first.outcome.replies[-1].answer if first.outcome.replies else "",
                "differs": seen.differs,
                "standings": [
                    s.name in own and case_views.case_result(seen.attempts, own[s.name]) for s in run.spec.scorers
                ],
            }
        )
    but = ", but for those being tried" * bool(moved)
    show("basics.heading", "This case across versions", f"Each at its own run's settings and pass marks{but}.")
    show("cases.history", rows, run.spec.scorers)
