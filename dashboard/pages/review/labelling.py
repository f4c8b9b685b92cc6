"""Labelling answers one at a time, with nothing on show that a scorer said."""

import streamlit as st

from dashboard.widgets import address
from dashboard.widgets.page import actor, panel, refusals_shown, show
from scoring.core.errors import ScoredeckError
from scoring.core.labels import Label
from scoring.core.outcomes import exchanges
from scoring.core.runs import Run
from scoring.core.text import checked_name, counted, shorten
from scoring.services import case_views, results, reviews
from scoring.services.reviews import QUEUES, RANDOM, Key
from scoring.wording.markdown import literal

_ABOUT = {
    RANDOM: "Stop whenever you like: what you have labelled is a fair sample. About 50 labels give a first idea.",
    "failures": "A check failed each of these. It may have been mistaken, so judge each answer afresh.",
    "split": "A judge's votes differed on each of these, so they are likely to be the hard ones.",
}
_NOTHING = {
    RANDOM: ("There are no answers to review", "The agent gave none in this run. The run's page says why."),
    "failures": ("No answer failed a check", "A random sample shows whether the checks pass too much."),
    "split": ("No judge's votes were split", "Only a judge that votes several times can be. Try a random sample."),
}


class _ReviewProgress:
    """One reviewer's way through one queue. Its methods are the buttons' callbacks."""

    def __init__(self, run: Run, reviewer: str, queue: str) -> None:
        self._run, self._reviewer, self._queue = run, reviewer, queue
        # What was done, in order: a label, or None for a skip.
        self.steps: dict[Key, Label | None] = {}
        self.reopened: Key | None = None
        self.notice: tuple[str, str, str] | None = None

    def comment_key(self, key: Key) -> str:
        return f"comment_{self._run.id}_{self._reviewer}_{key}"

    def label(self, key: Key, is_right: bool) -> None:
        label = Label(*key, self._reviewer, is_right, self._comment(key), self._queue)
        try:
            reviews.give_label(actor(), self._run, label)
            self.steps[key], self.reopened, self.notice = label, None, None
        except ScoredeckError as error:
            self.notice = "bad", "Not saved.", str(error)

    def skip(self, key: Key) -> None:
        if self._comment(key):
            self.notice = "warn", "A comment is saved with a verdict.", "Choose right or wrong, or clear it to skip."
        else:
            self.steps.setdefault(key, None)
            self.reopened, self.notice = None, None

    def undo(self, key: Key) -> None:
        try:
            if label := self.steps.get(key):
                reviews.take_back(actor(), self._run, label)
                st.session_state[self.comment_key(key)] = label.comment
        except ScoredeckError as error:
            self.notice = "bad", "Not undone.", str(error)
            return
        self.steps.pop(key, None)
        self.reopened = key
        self.notice = ("plain", "Your label is taken back.", "") if label else None

    def offer_skipped(self) -> None:
        self.steps = {key: label for key, label in self.steps.items() if label}

    def _comment(self, key: Key) -> str:
        return str(st.session_state.get(self.comment_key(key), "")).strip()


def labelling(run: Run, given: list[Label]) -> None:
    """Draw the reviewer's next answer, and the buttons to label it."""
    reviewer = st.session_state.get("reviewer")
    if not reviewer:
        _ask_name()
        return
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        name = address.tabs("Which answers", "queue", QUEUES)
        leaving = f"Reviewing as **{literal(shorten(reviewer, 30))}**. Not you?"
        st.button(leaving, type="tertiary", on_click=st.session_state.pop, args=("reviewer", None))
    queue = reviews.queue(run, name)
    if not len(queue):
        show("basics.empty", *_NOTHING[name])
        return
    progress = st.session_state.setdefault(f"progress_{run.id}_{name}_{reviewer}", _ReviewProgress(run, reviewer, name))
    mine = {(label.position, label.repeat) for label in given if label.reviewer == reviewer}
    key = progress.reopened or queue.first_except(mine | progress.steps.keys())
    done = len(queue.places(mine))
    if key is None:
        _finished(progress, done, len(queue) - done)
        return
    with panel("verdict"):
        show("review.progress", done, len(queue), _ABOUT[name])
        _controls(progress, key)
        if progress.notice:
            show("basics.notice", *progress.notice)
    [attempt] = results.attempts_at(run, [key])
    view = case_views.attempt_view(attempt, [], case_views.IN_DEPTH, marked=False)
    show("review.answer_alone", view, [turn for turn, _ in exchanges(attempt.case, attempt.outcome)])


def _ask_name() -> None:
    with panel("name"), st.form("name", border=False):
        advice = "You see one answer at a time and say whether it is right. Your labels never change a score."
        show("basics.heading", "Who is reviewing?", advice)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Your name", autocomplete="name", width=320)
            starting = st.form_submit_button("Start", type="primary")
        if starting:
            with refusals_shown():
                st.session_state.reviewer = checked_name(name, "name")
                st.rerun()


def _controls(progress: _ReviewProgress, key: Key) -> None:
    """The widgets are this attempt's own, so that a second key press cannot label one that is not on show yet."""
    advice = "Comment, if any. Then press Tab, and Y or N."
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text_input(
            "Comment",
            key=progress.comment_key(key),
            placeholder=advice,
            label_visibility="collapsed",
            autocomplete="off",
            persist_state="session",
        )
        st.button("Right", f"right{key}", None, progress.label, (key, True), icon=":material/check:", shortcut="Y")
        st.button("Wrong", f"wrong{key}", None, progress.label, (key, False), icon=":material/close:", shortcut="N")
        st.button("Skip", f"skip{key}", None, progress.skip, (key,), type="tertiary", shortcut="S")
        _undo_button(progress)


def _undo_button(progress: _ReviewProgress) -> None:
    last = next(reversed(progress.steps), None)
    st.button("Undo", f"undo{last}", None, progress.undo, (last,), type="tertiary", shortcut="U", disabled=not last)


def _finished(progress: _ReviewProgress, done: int, skipped: int) -> None:
    words = f"You labelled {counted(done, 'answer')}" + (f" and skipped {skipped:,}." if skipped else ".")
    show(
        "basics.empty",
        "That was the last one",
        words,
        "See how the checks agree",
        address.here("review", view="agreement"),
    )
    with st.container(horizontal=True, horizontal_alignment="center", vertical_alignment="center"):
        if skipped:
            st.button("Go through the skipped ones", on_click=progress.offer_skipped)
        _undo_button(progress)
