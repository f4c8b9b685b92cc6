"""Editing cases: drafts, versions, and two people at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from msgspec.structs import replace

from dashboard.pages.datasets.drafts import CaseDraft
from scoring.core.actors import COMMAND_LINE
from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import Reply, Row, outcome_of
from scoring.services import editing
from scoring.services.editing import Conflict, Edit
from scoring.store import contents, datasets, saving
from scoring.store.encoding import to_json
from tests.formats import strategies

CASE = Case("a", [Turn("One?", "1"), Turn("Two?", "2", [ToolCall("count", {"to": 1})])], {"topic": "sums"})
OTHER = Case("b", [Turn("Three?")])
ANSWERED = outcome_of([Reply("one"), Reply("two", [ToolCall("count", {"to": 2}, "done")])], seconds=1.5)


@pytest.fixture
def first():
    return saving.add("sums", [Row(CASE, ANSWERED), Row(OTHER)])


def with_turn(case, number, **changes):
    return replace(case, turns=[replace(turn, **changes) if n == number else turn for n, turn in enumerate(case.turns)])


def change(after, **settings):
    return editing.change_case(COMMAND_LINE, "sums", Edit(CASE, after, **settings))


def current():
    return editing.current_case("sums", "a")


@given(strategies.rows())
def test_a_draft_changes_only_what_was_touched(row):
    draft = CaseDraft(row.case)
    assert to_json(draft.read()) == to_json(row.case)
    draft.turns[0].answer = "Another answer."
    assert to_json(draft.read()) == to_json(with_turn(row.case, 0, expected_response="Another answer."))


def test_a_question_is_edited_inside_its_message():
    def message(text):
        return {"role": "user", "parts": [{"text": text}, {"inline_data": {"data": "AAAA"}}]}

    draft = CaseDraft(Case("a", [Turn(message("Old?"))]))
    draft.turns[0].question.text = "New?"
    assert draft.read().turns[0].input == message("New?")


@pytest.mark.parametrize(("typed", "number"), [("2", 2), (" -0.5 ", -0.5), ("2.0", 2.0), ("9" * 30, int("9" * 30))])
def test_numbers_keep_their_type(typed, number):
    draft = CaseDraft(CASE)
    draft.turns[1].calls[0].arguments.items[0].text = typed
    assert repr(draft.read().turns[1].expected_tool_calls[0].args["to"]) == repr(number)


@pytest.mark.parametrize("typed", ["", "1,5", "nan", "1e999", "two"])
def test_what_is_no_number_is_refused_with_its_place(typed):
    draft = CaseDraft(CASE)
    draft.turns[1].calls[0].arguments.items[0].text = typed
    with pytest.raises(InputError, match=r"Turn 2, call 1, .to.: .* is not a number"):
        draft.read()


def test_a_name_that_is_missing_or_there_twice_is_refused():
    draft = CaseDraft(CASE)
    draft.tags.add()
    assert draft.read() == CASE
    draft.tags.items[1].text = "more"
    with pytest.raises(InputError, match="has no name"):
        draft.read()
    draft.tags.items[1].name = "topic "
    with pytest.raises(InputError, match="there twice"):
        draft.read()


def test_a_save_is_a_new_version_and_recorded_answers_survive_it(first):
    own = with_turn(CASE, 1, expected_response="its own")
    saving.add("sums", [Row(CASE, ANSWERED), Row(own, ANSWERED), Row(OTHER)])
    saved = change(with_turn(CASE, 0, expected_response="one"))
    assert [(row.case, row.outcome) for row in contents.rows(saved)] == [
        (with_turn(CASE, 0, expected_response="one"), ANSWERED),
        (with_turn(own, 0, expected_response="one"), ANSWERED),
        (OTHER, None),
    ]
    assert (saved.version, contents.cases_at(first, [0])[0]) == (3, CASE)
    assert change(CASE) == saved


@pytest.mark.parametrize("fit", [False, True])
def test_answers_to_another_question_stay_only_on_request(first, fit):
    assert change(with_turn(CASE, 0, input="Won?"), answers_still_fit=fit).facts.recordings == fit


def test_edits_of_different_fields_are_merged(first):
    change(replace(with_turn(CASE, 0, expected_response="theirs"), tags={}))
    mine = with_turn(CASE, 0, expected_tool_calls=[])
    change(replace(mine, turns=[*mine.turns, Turn("More?")], tags=CASE.tags | {"level": "easy"}))
    assert current() == Case("a", [Turn("One?", "theirs", []), CASE.turns[1], Turn("More?")], {"level": "easy"})


def test_a_conflict_saves_nothing_until_it_is_overruled(first):
    def counting(to):
        return with_turn(CASE, 1, expected_tool_calls=[ToolCall("count", {"to": to})])

    theirs = change(replace(counting(True), tags={}))
    with pytest.raises(Conflict, match="expected tool calls of turn 2"):
        change(counting(1.0))
    assert datasets.latest("sums") == theirs
    change(counting(1.0), overrule=True)
    assert to_json(current()) == to_json(replace(counting(1.0), tags={}))


def test_an_expectation_never_lands_on_a_turn_that_moved(first):
    change(replace(CASE, turns=[CASE.turns[1], Turn("More?")]))
    with pytest.raises(Conflict, match="turns"):
        change(with_turn(CASE, 0, context="About one."))


def test_deleting_and_editing_conflict_in_either_order(first):
    edited = with_turn(CASE, 0, expected_response="one")
    change(edited)
    with pytest.raises(Conflict):
        editing.delete_case(COMMAND_LINE, "sums", CASE)
    assert editing.delete_case(COMMAND_LINE, "sums", edited).facts.cases == 1
    with pytest.raises(Conflict, match="deleted"):
        change(edited)
    with pytest.raises(InputError, match="only case"):
        editing.delete_case(COMMAND_LINE, "sums", OTHER)
    change(edited, overrule=True)
    assert current() == edited
    assert editing.restore(COMMAND_LINE, first).content_hash == first.content_hash


def test_people_saving_at_once_lose_nothing(first):
    def work(number):
        change(replace(CASE, tags=CASE.tags | {f"by {number}": "yes"}))
        editing.add_case(COMMAND_LINE, "sums", Case("", [Turn(f"New {number}?")]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(6)))
    newest = datasets.latest("sums")
    assert (newest.version, newest.facts.cases, newest.facts.recordings, len(current().tags)) == (13, 8, 1, 7)


def test_a_new_case_never_takes_the_place_of_another():
    new = Case("", [Turn("Same?")])
    [row] = contents.rows(editing.start(COMMAND_LINE, "typed", new))
    with pytest.raises(InputError, match="asks the same"):
        editing.start(COMMAND_LINE, "typed", new)
    with pytest.raises(InputError, match="has the id"):
        editing.add_case(COMMAND_LINE, "typed", replace(OTHER, id=row.case.id))
    editing.change_case(COMMAND_LINE, "typed", Edit(row.case, with_turn(row.case, 0, input="Different?")))
    assert editing.add_case(COMMAND_LINE, "typed", new).facts.cases == 2


def test_tags_go_on_the_cases_that_were_seen_though_they_have_moved(first):
    saving.add("sums", [Row(OTHER), Row(CASE)])
    tagged = editing.tag_cases(COMMAND_LINE, first, [1], "urgent", "")
    assert [row.case.tags for row in contents.rows(tagged)] == [{"urgent": "yes"}, CASE.tags]


def test_accepting_an_answer():
    assert editing.accepted(CASE, ANSWERED, tool_calls=False).turns == [
        Turn("One?", "one"),
        Turn("Two?", "two", [ToolCall("count", {"to": 1})]),
    ]
    turns = editing.accepted(CASE, ANSWERED, tool_calls=True).turns
    assert [turn.expected_tool_calls for turn in turns] == [[], [ToolCall("count", {"to": 2})]]
    with pytest.raises(InputError, match="not recorded"):
        editing.accepted(CASE, outcome_of([Reply("x", [ToolCall("count", args_captured=False)])]), tool_calls=True)
