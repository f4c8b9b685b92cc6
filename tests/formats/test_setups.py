"""A case's user, earlier events and approval: how they are read, and what they do to its identity."""

import json

import pytest
from google.adk.evaluation import eval_case
from google.adk.evaluation.eval_metrics import EvalMetricResultPerInvocation, EvalStatus
from google.adk.evaluation.eval_result import EvalCaseResult, EvalSetResult
from google.adk.evaluation.eval_set import EvalSet
from google.adk.evaluation.local_eval_sets_manager import load_eval_set_from_file
from google.adk.events import Event, EventActions
from google.adk.sessions import Session
from google.genai import types
from msgspec.structs import replace

from scoring.core import identity
from scoring.core.cases import Case, Setup, Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import Row
from scoring.formats.files import preview
from scoring.formats.rows import to_row
from scoring.formats.writers import write_dataset
from scoring.services import sources
from scoring.services.merging import Merge
from tests.formats.samples import read, refusal, saved

ASKING = eval_case.Invocation(invocation_id="now", user_content=types.UserContent("Who am I?"))
PLAIN = Case("a", [Turn("Pay", "Paid.")], state={"n": 1})
SAID = {"author": "user", "content": {"parts": [{"text": "Hi"}]}}


def earlier(city="Oslo"):
    """With new ids and times on every call."""
    call = types.ModelContent(types.Part.from_function_call(name="move", args={"id": city}))
    return [
        Event(author="user", content=types.UserContent("I am Alice.")),
        Event(author="agent", content=call, actions=EventActions(state_delta={"moved": True})),
    ]


def eval_set(events, **fields):
    session = eval_case.SessionInput(app_name="app", user_id="alice", events=events, **fields)
    case = eval_case.EvalCase(eval_id="who", conversation=[ASKING], session_input=session)
    return EvalSet(eval_set_id="s", eval_cases=[case])


def pairing(case):
    return identity.expectations_digest(case, identity.input_digest(case))


@pytest.mark.parametrize("camel_case", [False, True])
def test_an_eval_sets_user_and_events_are_read_and_go_back_to_adk(tmp_path, camel_case):
    written = eval_set(events := earlier())
    [row] = read(saved(tmp_path, "a.evalset.json", written.model_dump_json(by_alias=camel_case)))
    assert row.case.setup == Setup("alice", [event.model_dump(mode="json", by_alias=camel_case) for event in events])
    write_dataset([row], path := tmp_path / "b.evalset.json", "app")
    [back] = load_eval_set_from_file(str(path), "app").eval_cases
    assert back.session_input.model_dump() == written.eval_cases[0].session_input.model_dump()


def test_a_result_pairs_with_its_eval_set_unless_the_events_differ(tmp_path):
    def asked(events):
        return read(saved(tmp_path, "a.evalset.json", eval_set(events).model_dump_json(exclude_none=True)))[0].case

    events = [*earlier(), Event(invocation_id="now", author="user", content=ASKING.user_content)]
    result = EvalCaseResult(
        eval_id="who",
        final_eval_status=EvalStatus.PASSED,
        overall_eval_metric_results=[],
        eval_metric_result_per_invocation=[EvalMetricResultPerInvocation(actual_invocation=ASKING)],
        session_id="s",
        session_details=Session(id="s", app_name="app", user_id="alice", events=events),
        user_id="alice",
    )
    text = EvalSetResult(eval_set_result_id="r", eval_set_id="s", eval_case_results=[result])
    [row] = read(saved(tmp_path, "r.evalset_result.json", text.model_dump_json(by_alias=True)))
    assert (row.case.setup.user_id, len(row.case.setup.events)) == ("alice", 2)
    assert pairing(row.case) == pairing(asked(earlier())) != pairing(asked(earlier("Rome")))


def test_a_fixed_session_id_is_not_dropped_silently(tmp_path):
    [note] = preview(saved(tmp_path, "a.evalset.json", eval_set(None, session_id="s1").model_dump_json())).notes
    assert "session_id of “who”" in note


def test_a_user_edited_in_adk_counts(tmp_path):
    case = replace(PLAIN, tags={"a": "b"}, setup=Setup("alice", approve=False))
    write_dataset([Row(case)], path := tmp_path / "a.evalset.json", "app")
    document = json.loads(path.read_bytes())
    document["eval_cases"][0]["session_input"]["user_id"] = "bob"
    assert read(saved(tmp_path, path.name, document))[0].case == replace(case, setup=Setup("bob", approve=False))


def test_a_sheet_and_python_rows(tmp_path):
    sheet = "id,turn,question,User ID,approve\na,1,Hi,007,\na,2,Pay,,Yes\nb,,Pay,,FALSE\nc,,Pay,,\n"
    setups = [row.case.setup for row in read(saved(tmp_path, "a.csv", sheet))]
    assert setups == [Setup("007", approve=True), Setup(approve=False), None]
    row = to_row({"inputs": "Pay", "user_id": 7.0, "approve": 1.0, "session_setup": {"events": [SAID]}}, "")
    assert row.case == Case("", [Turn("Pay")], setup=Setup("7", [SAID], True))
    assert to_row({"inputs": "Pay", "user_id": float("nan"), "approve": None}, "").case.setup is None


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.csv", "question,approve\nPay,ture\n", "row 2: approve must be yes or no"),
        ("a.csv", "turn,question,user_id\n1,Hi,a\n2,Pay,b\n", "row 3: user_id differs from an earlier turn's"),
        ("a.json", [{"turns": [{"inputs": "Pay", "approve": True}]}], "turn 1: approve holds for the whole"),
        ("a.json", [{"turns": [{"inputs": "Pay", "user_id": "a"}]}], "turn 1: user_id holds for the whole"),
        ("a.json", [{"inputs": "Pay", "session_setup": {"user": "a"}}], "session_setup has “user”"),
        ("a.json", [{"inputs": "Pay", "session_setup": {"events": [{"content": "Hi"}]}}], "event 1: content must"),
    ],
)
def test_a_setup_that_cannot_be_used_is_refused(tmp_path, name, content, problem):
    assert problem in refusal(saved(tmp_path, name, content))


def test_the_digests_of_a_case_without_a_setup_are_those_that_were_stored():
    asked = identity.digest((["Pay"], {"n": 1}))
    assert (identity.input_digest(PLAIN), pairing(PLAIN)) == (asked, identity.digest((asked, [("Paid.", None)])))


def test_any_setup_makes_another_case_and_only_a_user_leaves_it_paired():
    setups = [None, Setup("a"), Setup("b"), Setup(approve=True), Setup(approve=False), Setup(events=[SAID])]
    cases = [replace(PLAIN, setup=setup) for setup in setups]
    assert len(set(map(identity.input_digest, cases))) == 6
    assert [pairing(case) == pairing(PLAIN) for case in cases] == [True] * 3 + [False] * 3
    assert len(set(map(pairing, cases))) == 4
    rows = [{"inputs": "Pay"} | fields for fields in ({}, {"user_id": "a"}, {"user_id": "b"}, {"approve": False})]
    assert sources.from_python(rows, "x").count().cases == 4
    with pytest.raises(InputError, match="different inputs"):
        sources.from_python([row | {"id": "same"} for row in rows[1:3]], "x").count()


def test_beside_a_recorded_answer_the_user_stays_an_expectation_and_tells_no_cases_apart():
    rows = [{"inputs": "Hi", "outputs": "Hello", "User ID": user} for user in ("alice", "bob")]
    case, before = to_row(rows[0], "").case, Case("", [Turn("Hi", extra={"User ID": "alice"})])
    assert (case.turns, case.setup.user_id) == (before.turns, "alice")
    assert identity.input_digest(case) == identity.input_digest(before)
    facts = sources.from_python(rows, "x").count()
    assert (facts.cases, facts.recordings) == (1, 2)


def test_two_peoples_changes_to_a_setup_add_up_or_clash():
    base, mine, theirs = (replace(PLAIN, setup=setup) for setup in (None, Setup("a"), Setup(approve=False)))
    merge = Merge()
    assert (merge.case(base, mine, theirs).setup, merge.clashes) == (Setup("a", approve=False), [])
    assert merge.case(mine, base, mine).setup is None
    merge.case(base, replace(PLAIN, setup=Setup(approve=True)), theirs)
    assert merge.clashes == ["the approval"]
