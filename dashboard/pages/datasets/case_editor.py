"""The form for one case. Its draft stays in the session until it is saved or discarded."""

from contextlib import suppress

import streamlit as st

from dashboard.pages.datasets import values as values
from dashboard.pages.datasets.drafts import APPROVALS, CHECKS, CallDraft, CaseDraft, SetupDraft, TurnDraft
from dashboard.pages.datasets.news import announce_saved
from dashboard.widgets.page import actor, announce, panel, refusals_shown, show
from scoring.core.cases import Case
from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.text import counted, shorten
from scoring.services import editing
from scoring.services.case_views import IN_BRIEF
from scoring.wording.markdown import literal

_MOST_TURNS_UNFOLDED = 3
_CHECK_ADVICE = {
    "unchecked": "The checks on tool calls pass over this turn.",
    "none": "Calling any tool here is a mistake.",
    "listed": "In the order in which the agent should make them.",
}
_APPROVAL_ADVICE = {
    "wait": "A tool that asks for approval does not run, so a check that expects it fails.",
    "approve": "A tool that asks for approval really runs.",
    "deny": "A tool that asks for approval does not run, and the agent is told so.",
}


def new_case(dataset: Dataset | None, name: str) -> Dataset | None:
    """Draw the form for a new case. Returns the dataset that holds it, once it is saved."""
    slot = f"draft_new_{dataset.name if dataset else ''}"
    draft = _form(slot, None)
    if st.button("Save the case", type="primary", icon=":material/check:"):
        with refusals_shown(), st.spinner("Saving…"):
            return _saved(slot, editing.start(actor(), name, draft.read()), None)
    return None


def stored_case(dataset: Dataset, case: Case, recordings: int) -> Dataset | None:
    """Draw the form for a stored case. Returns the latest version, once the case is saved or deleted."""
    slot = f"draft_{dataset.id}_{case.id}"
    draft = _form(slot, case)
    with st.container():
        answers_still_fit = bool(recordings) and _answers_still_fit(draft, case, recordings)
    conflict: editing.Conflict | None = st.session_state.get(f"conflict{draft.key}")
    with st.container():
        if conflict:
            show("datasets.conflict", str(conflict), conflict.theirs, IN_BRIEF)
    with st.container(horizontal=True):
        saving = st.button("Save mine anyway" if conflict else "Save", type="primary", icon=":material/check:")
        st.button("Discard my changes", on_click=st.session_state.pop, args=(slot, None))
        st.space("stretch")
        with st.popover("Delete", icon=":material/delete:"):
            show("basics.small", "Earlier versions and their runs keep the case.")
            deleting = st.button("Delete this case", type="primary")
    with refusals_shown():
        if deleting:
            with st.spinner("Saving…"):
                return _saved(slot, editing.delete_case(actor(), dataset.name, case), None)
        if saving:
            # What the person overrules is what they were shown, not a still newer change.
            overrule = bool(conflict and editing.same(conflict.theirs, editing.current_case(dataset.name, case.id)))
            try:
                with st.spinner("Saving…"):
                    edit = editing.Edit(case, draft.read(), answers_still_fit, overrule)
                    saved = _saved(slot, editing.change_case(actor(), dataset.name, edit), dataset)
                if recordings and not (answers_still_fit or editing.asks_the_same(case, edit.after)):
                    announce(f"What was recorded for the earlier question stays in version {dataset.version}.")
                return saved
            except editing.Conflict as found:
                st.session_state[f"conflict{draft.key}"] = found
                st.rerun()
    return None


def _saved(slot: str, dataset: Dataset, before: Dataset | None) -> Dataset:
    del st.session_state[slot]
    announce_saved(dataset, before)
    return dataset


def _form(slot: str, case: Case | None) -> CaseDraft:
    if slot not in st.session_state:
        st.session_state[slot] = CaseDraft(case)
    draft: CaseDraft = st.session_state[slot]
    for number, turn in enumerate(draft.turns, 1):
        with panel(turn.key):
            _turn(draft, turn, number)
    values.add_button("Add a turn to the conversation", draft, lambda: draft.turns.append(TurnDraft()))
    with panel("must_pass", gap="xsmall"):
        draft.must_pass = st.checkbox("Must pass", draft.must_pass, key=f"must_pass{draft.key}")
        show("basics.small", "If this case fails, the decision is “Don't ship”, however well the others do.")
    with panel("tags", gap="xsmall"):
        show("basics.entry", "Tags", "Such as topic and billing. Each tag gets a pass rate of its own.")
        values.items(draft.tags, "tag", typed=False)
        with st.expander("Starting state" if case else "Id and starting state", type="compact"):
            if not case:
                advice = "Leave it empty, and one is made from the question."
                draft.id = st.text_input("Case id", draft.id, key=f"id{draft.key}", placeholder=advice)
            show("basics.small", "What the agent's session already holds when the conversation starts.")
            values.items(draft.state, "value")
        with st.expander("User and approvals", expanded=bool(case and case.setup), type="compact"):
            _setup(draft.setup)
    return draft


def _setup(setup: SetupDraft) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        advice = "A new user for every try"
        setup.user_id = st.text_input("User id", setup.user_id, key=f"user{setup.key}", placeholder=advice, width=303)
        setup.approval = st.segmented_control(
            "If a tool asks for approval",
            list(APPROVALS),
            default=setup.approval,
            required=True,
            format_func=APPROVALS.__getitem__,
            key=f"approval{setup.key}",
        )
    show("basics.small", _APPROVAL_ADVICE[setup.approval])
    if events := setup.stored.events:
        label = f"Begin with the session's {counted(len(events), 'earlier event')}"
        setup.keeps_events = st.checkbox(label, setup.keeps_events, key=f"events{setup.key}")
        show("datasets.earlier_events", events)


def _turn(draft: CaseDraft, turn: TurnDraft, number: int) -> None:
    if len(draft.turns) > 1:
        with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
            show("basics.entry", f"Turn {number}")
            values.remove_button(turn, draft.turns, label="Remove this turn")
        asked = literal(shorten(turn.question.text, 100)) if turn.question else ""
        at_first = turn.is_new or len(draft.turns) <= _MOST_TURNS_UNFOLDED
        if not values.unfolded(turn, asked or "Show", at_first=at_first):
            return
    asking, answering = st.columns(2)
    with asking:
        if turn.question:
            turn.question.text = st.text_area("Question", turn.question.text, key=f"question{turn.key}")
        else:
            show("basics.small", "What the agent is given")
            values.value_fields(turn.input, "Input")
    advice = "Leave it empty if any answer will do."
    turn.answer = answering.text_area("Expected answer", turn.answer, key=f"answer{turn.key}", placeholder=advice)
    _expected_calls(turn)
    with st.expander("Background facts and other expectations", type="compact"):
        advice = "What the judges may take as true."
        turn.context = st.text_area("Background facts", turn.context, key=f"context{turn.key}", placeholder=advice)
        show("basics.small", "Other expectations are read by custom scorers.")
        values.items(turn.extra, "expectation")


def _expected_calls(turn: TurnDraft) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        turn.check = st.segmented_control(
            "Expected tool calls",
            list(CHECKS),
            default=turn.check,
            required=True,
            format_func=CHECKS.__getitem__,
            key=f"check{turn.key}",
        )
        show("basics.small", _CHECK_ADVICE[turn.check])
    if turn.check != "listed":
        return
    for number, call in enumerate(turn.calls, 1):
        with values.nested(call):
            with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
                label, key = f"Tool of call {number}", f"tool{call.key}"
                call.name = st.text_input(label, call.name, key=key, placeholder="Such as get_weather", width=303)
                if len(turn.calls) > 1:
                    values.remove_button(call, turn.calls, label="Remove this call")
            values.items(call.arguments, "argument")
    values.add_button("Add a call", turn, lambda: turn.calls.append(CallDraft()))


def _answers_still_fit(draft: CaseDraft, case: Case, recordings: int) -> bool:
    with suppress(InputError):
        edited = draft.read()
        if not editing.asks_the_same(edited, case):
            lead = f"This case has {counted(recordings, 'recorded answer')} to what it asked before."
            show("basics.notice", "warn", lead, "The new version leaves that out. Earlier versions keep it.")
            keeping = "Keep it: what was recorded still fits"
            return len(edited.turns) == len(case.turns) and st.checkbox(keeping, key=f"fit{draft.key}")
    return False
