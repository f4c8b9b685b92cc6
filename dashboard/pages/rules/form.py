"""The form of an experiment's pass marks and limits. An empty field sets no rule."""

import math
from collections.abc import Sequence
from typing import Any

import streamlit as st
from msgspec import Struct

from dashboard.widgets.page import actor, announce, held, panel, refusals_shown, show
from scoring.core.errors import InputError
from scoring.core.identity import digest
from scoring.core.rules import EVERY_SCORER, Rules
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.services import rules
from scoring.wording.figures import scorer_labels
from scoring.wording.rules import all_runs, exact, listed

_START = "rules_start"


class _Field(Struct):
    rule: str
    label: str
    about: str
    # What is typed is the rule's value times this, and is at most `most`.
    scale: int = 1
    most: float = math.inf


_PASS_MARK = _Field("pass_marks", "Pass mark, from 0 to 1", "The lowest score with which an answer passes.", 1, 1)
_CHECK_LIMITS = (
    _Field("min_pass_rate", "Lowest pass rate, in %", "Don't ship if fewer of the cases pass.", 100, 100),
    _Field(
        "max_drop",
        "Largest fall, in points",
        "Don't ship if the pass rate falls by more, even if that could be luck. From 90% to 85% is 5 points. "
        "It takes the place of holding at a fall of over 10 points.",
        100,
        100,
    ),
)
_SPENDING_LIMITS = (
    _Field("max_cost", "Highest average for a case, in $", "What the agent's models cost for a case, on average."),
    _Field("max_cost_rise", "Largest rise in cost, in %", "Against the baseline. 100 allows twice the cost.", 100),
    _Field("max_seconds", "Longest time, in seconds", "95% of cases must end within this time."),
    _Field("max_time_rise", "Largest rise in time, in %", "Of the typical case, against the baseline.", 100),
)
# By the field's rule and the check's name, which is `None` for a limit on cost or time.
_Typed = dict[tuple[str, str | None], float | None]


def rules_form(experiment: str, found: Sequence[Run]) -> None:
    """Draw the form, and save it. `found` are the experiment's runs, newest first."""
    stored, checks, save_key = rules.rules_of(experiment), rules.checks_of(found), f"save_{digest(experiment):x}"
    start = held(_START, stored, while_shown=save_key)
    with st.form("rules", border=False, enter_to_submit=False):
        typed = _fields(start, checks, f"{digest((experiment, start)):x}")
        show(
            "basics.small",
            f"A saved pass mark changes the pass rates of {all_runs(len(found))} of this experiment, here and in "
            "MLflow, and later runs start from it. Nothing is scored again.",
        )
        saving = st.form_submit_button(f"Save for {all_runs(len(found))}", key=save_key, type="primary")
        with refusals_shown():
            if saving and stored in (start, edited := _as_rules(typed, checks)):
                _save(experiment, edited, start)
        if (stored := rules.rules_of(experiment)) != start:
            _conflict(experiment, stored, typed, checks)


def _fields(start: Rules, checks: Sequence[ScorerSpec], key: str) -> _Typed:
    typed: _Typed = {}

    def draw(field: _Field, name: str | None, empty: str = "No limit") -> None:
        value: Any = getattr(start, field.rule) if name is None else getattr(start, field.rule).get(name)
        own_key = f"{key}_{field.rule}_{name}"
        # Not as the field's `value`, which it would go back to whenever it is emptied.
        st.session_state.setdefault(own_key, None if value is None else round(float(value * field.scale), 10))
        # Bounds are checked on saving: a field that has them keeps showing a number that it did not take.
        typed[field.rule, name] = st.number_input(
            field.label,
            value=None,
            step=0.01 if field.scale == 1 else 1.0,
            format="%g",
            key=own_key,
            help=field.about,
            placeholder=empty,
        )

    show("basics.heading", "Pass marks and limits", "All are optional. Going past a limit is Don't ship.")
    labels, latest = scorer_labels(checks), {check.name: check for check in checks}
    # A rule outlives the last run with its check, and must still be seen to be cleared.
    names = dict.fromkeys([*latest, *start.pass_marks, *start.min_pass_rate, *start.max_drop])
    names.pop(EVERY_SCORER, None)
    if len(names) > 1 or EVERY_SCORER in start.min_pass_rate | start.max_drop:
        names[EVERY_SCORER] = None
    for number, name in enumerate(names):
        with panel(f"check_{number}"):
            check = latest.get(name)
            if name == EVERY_SCORER:
                show("basics.entry", "Every check", "These limits hold wherever a check has none of its own.")
            else:
                show(
                    "basics.entry",
                    labels.get(name, name),
                    check.about if check else "No run has this check now, so a limit on it holds every version.",
                )
            with st.grid(3, min_column_width=200):
                if name != EVERY_SCORER:
                    draw(_PASS_MARK, name, f"Each run's own (latest {exact(check.threshold)})" if check else "")
                for field in _CHECK_LIMITS:
                    draw(field, name, "As for every check" if name and EVERY_SCORER in names else "No limit")
    with panel("spending"):
        show("basics.entry", "Cost and time", "Of the agent, not of the judges.")
        with st.grid(4, min_column_width=200):
            for field in _SPENDING_LIMITS:
                draw(field, None)
    return typed


def _as_rules(typed: _Typed, checks: Sequence[ScorerSpec]) -> Rules:
    fields = {field.rule: field for field in (_PASS_MARK, *_CHECK_LIMITS, *_SPENDING_LIMITS)}
    values: dict[str, Any] = {}
    for (rule, name), number in typed.items():
        if number is None:
            continue
        field = fields[rule]
        if not 0 <= number <= field.most:
            place = "Cost and time" if name is None else scorer_labels(checks).get(name, name) or "Every check"
            allowed = f"from 0 to {field.most}" if field.most < math.inf else "0 or more"
            raise InputError(f"Under “{place}”, “{field.label}” must be {allowed}, not {exact(number)}.")
        value = round(number / field.scale, 12)
        values[rule] = value if name is None else values.get(rule, {}) | {name: value}
    return Rules(**values)


def _conflict(experiment: str, theirs: Rules, typed: _Typed, checks: Sequence[ScorerSpec]) -> None:
    show("basics.notice", "warn", "Yours are not saved.", "Someone else changed the rules meanwhile. They are now:")
    show("rules.listed", listed(theirs, checks) or ["No pass marks and no limits."])
    with st.container(horizontal=True):
        # Under the rules that were shown, so that a press on an outdated list only brings it up to date.
        replacing = st.form_submit_button("Replace them with mine", key=f"replace_{digest(theirs):x}")
        if st.form_submit_button("Keep them, and drop mine"):
            _start_again()
    if replacing:
        with refusals_shown():
            _save(experiment, _as_rules(typed, checks), theirs)


def _save(experiment: str, edited: Rules, shown: Rules) -> None:
    rules.save_rules(actor(), experiment, edited, shown)
    announce("The rules are saved.")
    _start_again()


def _start_again() -> None:
    del st.session_state[_START]
    st.rerun()
