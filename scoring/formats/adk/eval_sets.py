"""ADK's eval sets, test files and results, old and new.

ADK's own models are not used here: they are slow to import, and refuse files that earlier versions wrote.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from scoring.core.cases import Case, Setup, Turn
from scoring.core.errors import InputError, within
from scoring.core.outcomes import Row, outcome_of
from scoring.core.steps import AgentFailure
from scoring.core.text import counted, quoted
from scoring.formats.adk.fields import child, get, objects
from scoring.formats.adk.invocations import read_outcome, read_turn
from scoring.formats.rows import as_id, json_row, to_row
from scoring.formats.setups import read_events, read_setup, read_user
from scoring.formats.tables.records import listing
from scoring.formats.values import as_object

# ADK lets a case have fields of its own. Under this one, our exports keep what ADK has no place for.
OWN_FIELD = "scoredeck_rows"
# ADK's sessions must name a user. Our exports name this one where the case names none.
ANY_USER = "scoredeck_any_user"
# Whom ADK plays a case as, if it names no user.
_ADK_DEFAULT_USER = "test_user_id"
_OLD_TURN_FIELDS = {"query", "reference", "expected_tool_use", "expected_intermediate_agent_responses"}
# Browsers number a repeated download, as in "trips.test (1).json".
_ADK_NAME = re.compile(r"\.(test|evalset)( ?\(\d+\))?\.json$")


@dataclass
class AdkFile:
    rows: list[Row]
    # What the file holds that is not read.
    notes: list[str] = field(default_factory=list)


def read_adk(document: Any, name: str) -> AdkFile | None:
    """Read a JSON document in one of ADK's forms as rows. Return None if it is in none of them."""
    if isinstance(document, dict):
        if get(document, "eval_cases") is not None:
            return _eval_set(objects(document, "eval_cases"))
        if get(document, "eval_case_results") is not None:
            return AdkFile(_results(objects(document, "eval_case_results")))
        if next(iter(document), None) in ("criteria", "metrics") and "inputs" not in document:
            raise InputError("This is a file of evaluation settings, and holds no cases. Choose the eval set instead.")
    if not (isinstance(document, list) and document and all(isinstance(item, dict) for item in document)):
        return None
    fields = {key for item in document for key in item}
    if fields >= {"name", "data"} and isinstance(document[0].get("data"), list):
        return AdkFile([_old_case(item, f"case {number}") for number, item in enumerate(document, 1)])
    adk_name = _ADK_NAME.search(name)
    if "query" in fields and (adk_name or ("expected_tool_use" in fields and fields <= _OLD_TURN_FIELDS)):
        return AdkFile([_old_case({"data": document}, "case 1")])
    if adk_name and "inputs" not in fields and "turns" not in fields:
        raise InputError(
            f"This is named like an ADK file, but is a list in a form of its own, with {listing(list(document[0]))}. "
            "ADK's lists have “query”, or “name” and “data”. To read it as a table, rename it to end in plain .json."
        )
    return None


def _case(case_id: Any, turns: list[Turn], state: Any, setup: Setup | None) -> Case:
    if not turns:
        raise InputError("The conversation has no turns. Add one, or remove the case.")
    return Case(as_id(case_id), turns, state=as_object(state, "state"), setup=setup)


def _session_setup(session: dict[str, Any]) -> Setup | None:
    with within("session_input"):
        user = read_user(get(session, "user_id"))
        return Setup("" if user == ANY_USER else user, read_events(session.get("events"))).or_none()


def _old_case(item: dict[str, Any], place: str) -> Row:
    with within(place):
        turns = [
            {
                "inputs": turn.get("query"),
                "expectations": {key: value for key, value in turn.items() if key not in _OLD_TURN_FIELDS}
                | {"expected_response": turn.get("reference"), "expected_tool_calls": turn.get("expected_tool_use")},
            }
            for turn in objects(item, "data")
        ]
        session = as_object(item.get("initial_session"), "initial_session")
        # The oldest files have {"initial_state": {"session": {...}}}.
        state = session.get("state") or as_object(item.get("initial_state"), "initial_state").get("session")
    return json_row({"id": item.get("name"), "turns": turns, "state": state, "user_id": get(session, "user_id")}, place)


def _eval_set(cases: list[dict[str, Any]]) -> AdkFile:
    if not cases:
        raise InputError("The eval set is empty: it has no cases. Add some, then import it again.")
    found = AdkFile([])
    scenarios, pinned = [], []
    for number, item in enumerate(cases, 1):
        label = str(get(item, "eval_id") or number)
        if get(item, "conversation_scenario") and not item.get("conversation"):
            scenarios.append(label)
            continue
        place = f"case {number}"
        with within(f"{place} ({quoted(label)})"):
            found.rows += _eval_case_rows(item, place)
            if get(child(item, "session_input"), "session_id"):
                pinned.append(label)
    simulated = "conversation scenarios, which need a simulated user and have no fixed questions"
    if not found.rows:
        raise InputError(f"The eval set has only {simulated}. Run it with “adk eval” and import the result file.")
    if scenarios:
        found.notes.append(f"Left out {counted(len(scenarios), 'case')} with {simulated}: {listing(scenarios)}.")
    if pinned:
        found.notes.append(f"Every try gets a new session, so the session_id of {listing(pinned)} is not used.")
    return found


def eval_case(item: dict[str, Any]) -> Case:
    """Read one of ADK's eval cases without the rows that our exports add."""
    turns = []
    for number, invocation in enumerate(objects(item, "conversation"), 1):
        with within(f"turn {number}"):
            turns.append(read_turn(invocation, objects(item, "rubrics")))
    session = child(item, "session_input")
    setup = _session_setup(session)
    # ADK has no field for it, but lets a case have fields of its own.
    if answer := read_setup({"approve": item.get("approve")}):
        setup = replace(setup or answer, approve=answer.approve)
    return _case(get(item, "eval_id"), turns, session.get("state"), setup)


def _eval_case_rows(item: dict[str, Any], place: str) -> list[Row]:
    case = eval_case(item)
    if saved := [to_row(record, OWN_FIELD) for record in objects(item, OWN_FIELD)]:
        return [replace(row, place=place) for row in _with_adk_edits(case, saved)]
    recorded = objects(item, "actual_conversation")
    return [Row(case, read_outcome(recorded[: len(case.turns)]) if recorded else None, place)]


def _with_adk_edits(case: Case, saved: list[Row]) -> list[Row]:
    """Our exported rows, with whatever was edited in ADK since."""
    first = saved[0].case
    if case.setup and first.setup and case.setup.user_id == first.setup.user_id:
        case.setup.user_recorded = first.setup.user_recorded
    if [turn.question for turn in case.turns] != [turn.question for turn in first.turns]:
        # The recorded answers were to other questions.
        unchanged = {turn.question: turn for turn in first.turns}
        turns = [_merge_edits(old, old, new) if (old := unchanged.get(new.question)) else new for new in case.turns]
        return [Row(replace(case, turns=turns, tags=first.tags))]
    rows = []
    for row in saved:
        turns = [_merge_edits(*versions) for versions in zip(row.case.turns, first.turns, case.turns, strict=False)]
        state = row.case.state if case.state == first.state else case.state
        rows.append(replace(row, case=Case(first.id and case.id, turns, row.case.tags, state, case.setup)))
    return rows


def _merge_edits(turn: Turn, exported: Turn, now: Turn) -> Turn:
    if now.expected_response != exported.expected_response:
        turn = replace(turn, expected_response=now.expected_response)
    if _names_and_arguments(now) != _names_and_arguments(exported):
        turn = replace(turn, expected_tool_calls=now.expected_tool_calls)
    return replace(turn, extra=turn.extra | now.extra)


def _names_and_arguments(turn: Turn) -> list[tuple[str, Any]] | None:
    calls = turn.expected_tool_calls
    return None if calls is None else [(call.name, call.args) for call in calls]


def _results(results: list[dict[str, Any]]) -> list[Row]:
    rows = []
    for number, result in enumerate(results, 1):
        place = f"result {number}"
        with within(place):
            pairs = objects(result, "eval_metric_result_per_invocation")
            actual = [as_object(get(pair, "actual_invocation"), "actual_invocation") for pair in pairs]
            turns = [
                _expected_turn(as_object(get(pair, "expected_invocation"), "expected_invocation"), invocation)
                for pair, invocation in zip(pairs, actual, strict=True)
            ]
            case_id, setup = get(result, "eval_id"), _recorded_setup(result, actual)
            if turns:
                rows.append(Row(_case(case_id, turns, None, setup), read_outcome(actual), place))
            else:
                # Leaving a crashed case out would flatter the agent.
                failure = AgentFailure("crash", "ADK recorded no answer for this case: the agent or its model failed.")
                unknown = Turn(f"(ADK did not record the question of case {case_id}.)")
                rows.append(Row(_case(case_id, [unknown], None, setup), outcome_of(failure=failure), place))
    answered = {row.case.id: row.case for row in rows if row.outcome and not row.outcome.failure and row.case.id}
    for row in rows:
        if row.outcome and row.outcome.failure:
            row.case = answered.get(row.case.id, row.case)
    return rows


def _recorded_setup(result: dict[str, Any], invocations: list[dict[str, Any]]) -> Setup | None:
    """The events of a result's session that come before its first turn are those that it began with."""
    events = objects(child(result, "session_details"), "events")
    first = get(invocations[0], "invocation_id") if invocations else None
    begins = next((number for number, event in enumerate(events) if first and get(event, "invocation_id") == first), 0)
    user = read_user(get(result, "user_id"))
    user = "" if user in (_ADK_DEFAULT_USER, ANY_USER) else user
    return Setup(user, read_events(events[:begins]), user_recorded=bool(user)).or_none()


def _expected_turn(expected: dict[str, Any], actual: dict[str, Any]) -> Turn:
    # A simulated user's turns have no expectations.
    return read_turn(expected, []) if expected else Turn(read_turn(actual, []).input)
