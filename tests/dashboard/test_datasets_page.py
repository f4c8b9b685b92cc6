"""Importing and editing datasets, in Chromium."""

import json

import openpyxl
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from scoring.core.actors import COMMAND_LINE
from scoring.core.cases import Case, Setup, ToolCall, Turn
from scoring.core.outcomes import Row
from scoring.formats.files import read_rows
from scoring.services import editing
from scoring.store import contents, datasets, runs, saving
from scoring.store.encoding import to_json
from tests.support.agents import call, write_agent
from tests.support.dashboard import choose, settled, visit
from tests.support.experiments import create_dataset, ensure_experiment
from tests.support.shared_dashboard import HOSTILE, fill, press, shared_dashboard, shows


@pytest.fixture(scope="module")
def visitor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("datasets")
    orders = {f"Weather in {city}?": f"{call('lookup', city='Oslo')} | say It is sunny." for city in ("Oslo", "Rome")}
    with shared_dashboard(folder / "home", "--agents", write_agent(folder / "weather", answers=orders)) as opened:
        yield opened


@pytest.fixture
def page(visitor):
    with visitor() as opened:
        yield opened


def upload(page, *paths):
    page.locator("input[type=file]").set_input_files(paths)
    settled(page)


def cases_of(name):
    return [row.case for row in contents.rows(datasets.latest(name))]


def pick(page, label, option):
    page.get_by_role("combobox", name=label).last.click()
    press(page, option, "option")


def test_a_spreadsheet_is_run_on_a_live_agent_and_a_failed_answer_accepted(page, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Question", "Expected answer", "Expected tool calls"])
    for city in ("Oslo", "Rome"):
        book.active.append([f"Weather in {city}?", "Sunny.", json.dumps([{"name": "lookup", "args": {"city": city}}])])
    book.save(tmp_path / "weather.xlsx")
    upload(visit(page, "/new"), tmp_path / "weather.xlsx")
    if page.get_by_text("Upload a file instead").count():
        page.get_by_text("Upload a file instead").click()
    press(page, "Use these cases")
    page.get_by_role("button", name="Run", exact=True).click()
    shows(page, "1 case called lookup with a different city")
    press(page, "Weather in Rome?", "link")
    expect(page.locator(".sd-calls mark, .sd-calls ins")).to_have_text(['"Rome"', '"Oslo"'])

    press(page, "Accept this answer as the expected one").get_by_text("Expect the same tool calls too").click()
    press(settled(page), "Accept")
    shows(page, "Saved as version 2.")
    assert cases_of("weather")[1].turns == [
        Turn("Weather in Rome?", "It is sunny.", [ToolCall("lookup", {"city": "Oslo"})])
    ]
    assert runs.listed()[0].dataset.version == 1
    shows(press(page, "Open the dataset", "link"), "Versions (2)")


def test_the_user_and_the_approval_are_edited_and_the_earlier_events_stay(page):
    said = [{"author": HOSTILE, "content": {"parts": [{"text": HOSTILE}]}}, {"author": "shop"}]
    dataset = saving.add("payments", [Row(Case("pay", [Turn("Pay it")], setup=Setup(HOSTILE, said)))])
    shows(visit(page, f"/datasets?dataset={dataset.id}"), "2 earlier events")
    press(page, "Pay it", "link")
    expect(page.get_by_role("textbox", name="User id")).to_have_value(HOSTILE)
    assert not page.locator(".sd img").count()
    fill(page, "User id", " u7 ")
    press(page, "Deny", "radio")
    shows(press(page, "Save"), "Saved as version 2")
    assert cases_of("payments")[0].setup == Setup("u7", said, False)


def test_a_file_in_another_encoding_with_unknown_columns(page, tmp_path):
    (file := tmp_path / "faq.csv").write_text(f"質問,{HOSTILE}\n東京は?,{HOSTILE}\n", "cp932")
    saving.add(HOSTILE, [Row(Case("old", [Turn("Old?")]))])
    upload(visit(page, "/datasets?add=file"), file)
    shows(page, "The text is not in the encoding UTF-8")
    choose(page, "Encoding", "Japanese")
    shows(page, "No column was recognised as the question")
    choose(page, "img src", "Tag")
    choose(page, "質問", "Question")
    fill(page, "Dataset name", HOSTILE)
    page.keyboard.press("Tab")
    shows(page, "This becomes version 2")
    shows(press(page, "Use these cases"), "Saved as version 2")
    assert [(case.turns, case.tags) for case in cases_of(HOSTILE)] == [([Turn("東京は?")], {HOSTILE: HOSTILE})]

    for label in ("Excel (.xlsx)", "ADK eval set", "JSON Lines"):
        if not page.get_by_role("button", name=label).is_visible():
            press(page, "Export")
        with page.expect_download() as download:
            page.get_by_role("button", name=label).click()
        exported = read_rows(download.value.path(), name=download.value.suggested_filename)
        assert [row.case for row in exported] == cases_of(HOSTILE)
    page.keyboard.press("Escape")
    shows(press(page, "東京は?", "link"), HOSTILE)
    shows(visit(page, "/datasets"), HOSTILE)


def test_an_adk_config_fills_in_the_checks(page, tmp_path):
    (cases := tmp_path / "adk.test.json").write_text(json.dumps([{"query": "Hello?", "reference": "Hello."}]))
    (config := tmp_path / "test_config.json").write_text(
        json.dumps({"criteria": {"response_match_score": 0.8, "x": 1}})
    )
    upload(visit(page, "/datasets?add=file"), cases, config)
    shows(page, "x was not used")
    press(press(page, "Use these cases"), "New run")
    page.get_by_text("Pass mark and settings").click()
    expect(page.get_by_role("slider").or_(page.get_by_role("spinbutton", name="Pass mark")).first).to_have_value("0.8")


def test_a_conversation_with_nested_arguments_is_typed_without_json(page):
    fill(visit(page, "/datasets?add=typed"), "Dataset name", "typed")
    shows(press(page, "Save the case"), "Fill in the question.")
    fill(page, "Question", HOSTILE)
    press(press(page, "No calls expected", "radio"), "Add a turn to the conversation")
    fill(page, "Question", "At 7.")
    fill(press(page, "These calls", "radio"), "Tool of call 1", "book")
    fill(press(page, "Add an argument"), "Argument name", "code")
    fill(page, "Argument value", "007")
    fill(press(page, "Add an argument"), "Argument name", "party")
    pick(page, "Argument kind", "Group")
    fill(press(page, "Add a field"), "Field name", "adults")
    pick(page, "Field kind", "Number")
    fill(page, "Field value", "2")
    fill(press(page, "Add a tag"), "Tag name", "urgent")
    shows(press(page, "Save the case"), "Saved as version 1")
    booking = ToolCall("book", {"code": "007", "party": {"adults": 2}})
    [case] = cases_of("typed")
    assert (case.turns, case.tags) == ([Turn(HOSTILE, None, []), Turn("At 7.", None, [booking])], {"urgent": "yes"})


def test_search_edit_conflict_tag_and_delete(page):
    args = {"a\nb": " x\r\ny ", "return": "a\rb", "n": [1.0, 10**20, None, False], "": {}}
    odd = Case("odd", [Turn({"query": "Odd\r\none?"}, "Before.", [ToolCall("t", args)], " ")], {"k": ""}, args)
    first = saving.add("many", [*(Row(Case(f"c{n}", [Turn(f"Number {n}?")])) for n in range(30)), Row(odd)])
    shows(visit(page, f"/datasets?dataset={first.id}&page=2"), "21 to 31 of 31")
    press(page, "Odd one?", "link")
    theirs = replace(odd, turns=[replace(odd.turns[0], expected_response="Theirs.")])
    editing.change_case(COMMAND_LINE, "many", editing.Edit(odd, theirs))
    for field in page.get_by_role("textbox").all():
        field.focus()
    fill(page, "Expected answer", "Mine.")
    shows(press(page, "Save"), "Someone else has also changed the expected answer.")
    expect(page.get_by_role("textbox", name="Expected answer")).to_have_value("Mine.")
    press(page, "Save mine anyway")
    assert to_json(cases_of("many")[-1]) == to_json(theirs).replace("Theirs.", "Mine.")

    fill(page, "Search questions, expectations and tags", "2 number")
    page.keyboard.press("Enter")
    fill(press(page, "Tag 12 cases"), "Tag name", "twenties")
    press(page, "Save")
    assert sum("twenties" in case.tags for case in cases_of("many")) == 12
    press(press(press(page, "Number 2?", "link"), "Delete"), "Delete this case")
    shows(page, "Tag 11 cases")
    press(visit(page, f"/datasets?dataset={first.id}"), "Make this the latest")
    assert datasets.latest("many").content_hash == first.content_hash


def test_from_mlflow(page):
    ensure_experiment("traced")
    records = [{"inputs": {"question": "Kept in MLflow?"}, "expectations": {"expected_response": "Yes."}}]
    create_dataset("golden", records)
    shows(press(visit(page, "/datasets?add=mlflow"), "Use these cases"), "Kept in MLflow?")

    choose(visit(page, "/datasets?add=traces"), "Experiment", "traced")
    fill(page, "Filter, if any", "tags.version = 'v2'")
    shows(press(page, "Use these cases"), "has no finished traces that match the filter")
