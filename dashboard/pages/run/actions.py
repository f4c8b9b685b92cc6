"""What can be done with a run: share, export, run again, rename, pin, move, score again and delete."""

from collections.abc import Callable, Mapping
from functools import partial
from uuid import uuid4

import streamlit as st

from dashboard.pages.deletion import confirm_deletion
from dashboard.pages.links.share_button import share_button
from dashboard.pages.new_run import scorer_form
from dashboard.pages.run import thresholds
from dashboard.views.urls import url
from dashboard.widgets.page import actor, announce, go, refusals_shown, show
from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.core.shares import Subject
from scoring.core.text import LONGEST_NAME, LONGEST_NOTE, shorten
from scoring.services import deleting, exports, planning, rules, running, runs
from scoring.wording.figures import distinct, superseded

_EXPORTS = {".xlsx": "Excel (.xlsx)", ".csv": "CSV", ".jsonl": "JSON Lines"}


def run_actions(run: Run) -> None:
    """Draw the run's buttons and its menu."""
    pinning = "Unpin as baseline" if run.pinned else "Pin as baseline"
    actions: dict[str, Callable[[], None]] = {
        "Compare with…": lambda: go(
            "compare", candidate=run.id, threshold=thresholds.as_parameters(thresholds.tried(run))
        ),
        "Review cases": lambda: go("review", run=run.id),
        pinning: lambda: _pin(run),
        "Add or change a check": lambda: _rescore(run),
        "Rename or add a note": lambda: _rename(run),
        "Export results": lambda: _export(run, thresholds.tried(run)),
        "Move to another experiment": lambda: _move(run),
        "Delete": lambda: confirm_deletion(deleting.of_run(run), "", experiment=run.spec.experiment),
    }
    with st.container(horizontal=True, width="content"):
        share_button(Subject(run=run.id))
        if st.button("Run again", icon=":material/replay:"):
            go("new", again=run.id)
        chosen = st.menu_button("More", list(actions))
    if chosen:
        actions[chosen]()


def _pin(run: Run) -> None:
    runs.pin(actor(), run, not run.pinned)
    st.rerun()


def _rename(run: Run) -> None:
    # Each opening has fields of its own, or they would still hold a draft that was abandoned.
    key, seen = uuid4().hex, run

    @st.dialog("Rename or add a note")
    def dialog() -> None:
        nonlocal seen
        with st.form(f"rename{key}", border=False):
            version = st.text_input("Version name", run.spec.version, LONGEST_NAME, f"name{key}").strip()
            advice = "What changed in this version?"
            note = st.text_area("Note", run.note, max_chars=LONGEST_NOTE, key=f"note{key}", placeholder=advice).strip()
            if st.form_submit_button("Save", type="primary"):
                # A field that was left alone overrules nobody, even at the second press.
                version = seen.spec.version if version == run.spec.version else version
                with refusals_shown():
                    try:
                        runs.rename(actor(), seen, version, seen.note if note == run.note else note)
                    except runs.RenamedMeanwhile as refusal:
                        seen = refusal.now
                        raise
                    st.rerun()

    dialog()


@st.dialog("Move to another experiment")
def _move(run: Run) -> None:
    kept = f"It keeps its scores, labels and links{', but is no longer a baseline' * run.pinned}."
    show("basics.small", f"{kept} It takes any pass marks that the other experiment has saved.")
    others = [name for name in runs.experiments() if name != run.spec.experiment]
    with st.form("move", border=False):
        chosen = st.selectbox("An experiment that exists", others, None) if others else None
        typed = st.text_input("Or a new one's name" if others else "The new experiment's name", max_chars=LONGEST_NAME)
        if st.form_submit_button("Move", type="primary"):
            with refusals_shown():
                if bool(chosen) == bool(typed.strip()):
                    raise InputError("Either choose an experiment or type a name." if others else "Type a name.")
                moved = runs.move(actor(), run, chosen or typed)
                announce(f"Moved to “{shorten(moved.spec.experiment, 60)}”.")
                st.rerun()


@st.dialog("Export results")
def _export(run: Run, moved: Mapping[str, float]) -> None:
    # A click on a button draws this again, and the download's own failure gives no reason.
    try:
        runs.get(run.id)
    except InputError:
        show("basics.empty", "This run has been deleted", "There is nothing to export.", "Go to the overview", url(""))
        return
    show("basics.small", "One row for each case and check, with its result, score and reason.")
    thresholds.export_notice(run, moved)
    for suffix, label in _EXPORTS.items():
        name = f"scoredeck-{run.id}{suffix}"
        data = partial(exports.in_memory, partial(exports.export_run, run, thresholds=moved), name)
        st.download_button(label, data, name, icon=":material/download:", on_click="ignore", width="stretch")


@st.dialog("Add or change a check", width="medium")
def _rescore(run: Run) -> None:
    show("basics.small", "The stored answers are scored. The agent is not run, and the run changes only at the end.")
    kinds = scorer_form.offered()
    own = next((list(kinds).index(scorer.kind) for scorer in run.spec.scorers if scorer.kind in kinds), 0)
    kind = st.selectbox("The check to add or change", list(kinds), own, distinct(kinds).__getitem__)
    existing = next((scorer for scorer in run.spec.scorers if scorer.kind == kind), None)
    start = scorer_form.start_values(kind, existing, rules.rules_of(run.spec.experiment).pass_marks)
    values = scorer_form.option_form(kind, start, f"rescore_{kind}")
    if not (scorer := scorer_form.built(kind, values)):
        return
    with refusals_shown():
        live, repeats, at_once = bool(run.spec.agent), run.spec.repeats, run.spec.concurrency
        check = planning.preflight(run.dataset, scorer, live=live, repeats=repeats, concurrency=at_once)
        show("rates.preflight", check)
        spec = scorer.spec()
        if any(old.name == spec.name and not old.measures_like(spec) for old in run.spec.scorers):
            advice = "To keep both, give this one another name."
            show("basics.notice", "warn", f"This replaces the run's results for {spec.name}.", advice)
        if run.spec.agent and run.status != "finished":
            show("basics.small", "This run stopped short, so only the cases that it has answered are scored now.")
        if run.rescoring and not run.busy:
            show("basics.notice", "warn", "", superseded(run.rescoring))
        if (
            st.button("Score", type="primary", disabled=bool(check.credentials_problem))
            and not check.credentials_problem
        ):
            running.detach(running.rescore(actor(), run, [scorer]))
            st.rerun()
