"""What can be done with a run: share, export, run again, rename, pin, score again and delete."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from dashboard.pages.links.share_button import share_button
from dashboard.pages.new_run import scorer_form
from dashboard.widgets.page import go, refusals_shown, show
from scoring.core import settings
from scoring.core.text import LONGEST_NAME
from scoring.services import exports, planning, running
from scoring.store import runs
from scoring.store.runs import LONGEST_NOTE, Run
from scoring.store.shares import Subject

_EXPORTS = {".xlsx": "Excel (.xlsx)", ".csv": "CSV", ".jsonl": "JSON Lines"}


def run_actions(run: Run) -> None:
    pinning = "Unpin as baseline" if run.pinned else "Pin as baseline"
    actions: dict[str, Callable[[], None]] = {
        "Compare with…": lambda: go("compare", candidate=run.id),
        "Review cases": lambda: go("review", run=run.id),
        pinning: lambda: _pin(run),
        "Add or change a check": lambda: _rescore(run),
        "Rename or add a note": lambda: _describe(run),
        "Export results": lambda: _export(run),
        "Delete": lambda: _delete(run),
    }
    with st.container(horizontal=True, width="content"):
        share_button(Subject(run=run.id))
        if st.button("Run again", icon=":material/replay:"):
            go("new", again=run.id)
        chosen = st.menu_button("More", list(actions))
    if chosen:
        actions[chosen]()


def _pin(run: Run) -> None:
    runs.pin(run, not run.pinned)
    st.rerun()


@st.dialog("Rename or add a note")
def _describe(run: Run) -> None:
    with st.form("describe", border=False):
        version = st.text_input("Version name", run.spec.version, max_chars=LONGEST_NAME)
        note = st.text_area("Note", run.note, max_chars=LONGEST_NOTE, placeholder="What changed in this version?")
        if st.form_submit_button("Save", type="primary"):
            with refusals_shown():
                runs.rename(run, version, note.strip())
                st.rerun()


@st.dialog("Export results")
def _export(run: Run) -> None:
    show("basics.small", "One row for each case and check, with its result, score and reason.")
    for suffix, label in _EXPORTS.items():
        data, name = partial(_exported, run, suffix), f"scoredeck-{run.id}{suffix}"
        st.download_button(label, data, name, icon=":material/download:", on_click="ignore", width="stretch")


def _exported(run: Run, suffix: str) -> bytes:
    with tempfile.TemporaryDirectory(dir=settings.home()) as folder:
        path = Path(folder, f"results{suffix}")
        exports.export(run, path)
        return path.read_bytes()


@st.dialog("Delete this run?")
def _delete(run: Run) -> None:
    lost = "Its results and review labels are deleted for good, and its links stop working."
    show("basics.entry", run.spec.version, f"{lost} Its dataset, and its copy in MLflow, stay.")
    if st.button("Delete the run", type="primary", icon=":material/delete:"):
        with refusals_shown():
            runs.remove(run)
            go("", experiment=run.spec.experiment)


@st.dialog("Add or change a check", width="medium")
def _rescore(run: Run) -> None:
    show("basics.small", "The stored answers are scored again. The agent is not run.")
    kinds = scorer_form.offered()
    own = next((list(kinds).index(scorer.kind) for scorer in run.spec.scorers if scorer.kind in kinds), 0)
    kind = st.selectbox("The check to add or change", list(kinds), own, lambda kind: kinds[kind])
    existing = next((scorer for scorer in run.spec.scorers if scorer.kind == kind), None)
    values = scorer_form.option_form(kind, scorer_form.start_values(existing), f"rescore_{kind}")
    if not (scorer := scorer_form.built(kind, values)):
        return
    with refusals_shown():
        show(
            "rates.preflight",
            planning.preflight(run.dataset, scorer, live=bool(run.spec.agent), repeats=run.spec.repeats),
        )
        spec = scorer.spec()
        if any(old.name == spec.name and not old.measures_like(spec) for old in run.spec.scorers):
            advice = "To keep both, give this one another name."
            show("basics.notice", "warn", f"This replaces the run's results for {spec.name}.", advice)
        if st.button("Score", type="primary"):
            running.detach(running.rescore(run, [scorer]))
            st.rerun()
