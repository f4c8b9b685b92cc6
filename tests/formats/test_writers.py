import json

import openpyxl
import pytest
from google.adk.evaluation.eval_case import get_all_tool_calls
from google.adk.evaluation.local_eval_sets_manager import load_eval_set_from_file
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome, Reply, Row, outcome_of
from scoring.formats.tables import sheets
from scoring.formats.writers import write_dataset, write_template
from tests.formats import strategies
from tests.formats.samples import contents, read

SUFFIXES = [".jsonl", ".csv", ".xlsx", ".evalset.json"]
FLIGHT = ToolCall("fly", {"to": "東京"})
TRIP = Row(
    Case("trip", [Turn({"query": "Hello"}, "Hi", [], "Be brief."), Turn("Fly", None, [FLIGHT])], {"a": "b"}, {"n": 1}),
    outcome_of([Reply("Hi")]),
)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=40)
@given(rows=st.lists(strategies.rows(), min_size=1, max_size=3, unique_by=lambda row: row.case.id))
def test_any_rows_read_back_equal(tmp_path_factory, suffix, rows):
    # XlsxWriter cannot put both in one cell; docs/datasets.md says so.
    assume(suffix != ".xlsx" or not ("_x005F_x0041_" in ascii(rows) and "\\uffff" in ascii(rows)))
    path = tmp_path_factory.mktemp("export") / f"cases{suffix}"
    write_dataset(iter(rows), path, "Cases")
    assert contents(read(path)) == contents(rows)
    if suffix == ".evalset.json":
        assert len(load_eval_set_from_file(str(path), "cases").eval_cases) == len(rows)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_repeats_read_back_with_their_own_expectations(tmp_path, suffix):
    case = Case("a", [Turn("Q1", extra={"reward": 1}), Turn("Q2")])
    second = [Turn("Q1", extra={"reward": 0}), Turn("Q2")]
    path = tmp_path / f"cases{suffix}"
    write_dataset(
        [Row(case, outcome_of([Reply("x")])), Row(case, Outcome(outcome_of([Reply("y")]).root, turns=second))],
        path,
        "Cases",
    )
    assert contents(read(path)) == [(case, outcome_of([Reply("x")])), (Case("a", second), outcome_of([Reply("y")]))]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("text", strategies.AWKWARD)
def test_awkward_text_reads_back(tmp_path, suffix, text):
    rows = [Row(Case(text, [Turn(text, text, [ToolCall("f", {"a": text})])], {text: text}))]
    write_dataset(rows, tmp_path / f"cases{suffix}", "Cases")
    assert contents(read(tmp_path / f"cases{suffix}")) == contents(rows)


def test_adk_sees_questions_answers_calls_and_state(tmp_path):
    path = tmp_path / "trips.evalset.json"
    write_dataset([TRIP], path, "旅 trips!")
    loaded = load_eval_set_from_file(str(path), "unused")
    [case] = loaded.eval_cases
    assert (loaded.eval_set_id, case.eval_id, case.session_input.state) == ("trips", "trip", {"n": 1})
    assert [turn.user_content.parts[0].text for turn in case.conversation] == ["Hello", "Fly"]
    assert case.conversation[0].final_response.parts[0].text == "Hi"
    assert [call.args for call in get_all_tool_calls(case.conversation[1].intermediate_data)] == [{"to": "東京"}]


def test_edits_made_in_adk_count(tmp_path):
    path = tmp_path / "trips.evalset.json"
    write_dataset([TRIP], path, "Trips")
    document = json.loads(path.read_bytes())
    first, second = document["eval_cases"][0]["conversation"]
    first["final_response"]["parts"][0]["text"] = "Welcome"
    path.write_text(json.dumps(document))
    [row] = read(path)
    assert (row.case.turns[0], row.outcome) == (Turn({"query": "Hello"}, "Welcome", [], "Be brief."), TRIP.outcome)

    second["user_content"]["parts"][0]["text"] = "Sail"
    path.write_text(json.dumps(document))
    [row] = read(path)
    assert ([turn.question for turn in row.case.turns], row.case.tags, row.outcome) == (
        ["Hello", "Sail"],
        {"a": "b"},
        None,
    )


def test_edits_made_in_excel_count(tmp_path):
    path = tmp_path / "trips.xlsx"
    write_dataset([TRIP], path, "Trips")
    book = openpyxl.load_workbook(path)
    assert (book.active["C1"].value, book.active["C2"].value) == ("question", "Hello")
    book.active["C2"] = "Good day"
    book.save(path)
    assert read(path)[0].case.turns[0] == Turn("Good day", "Hi", [], "Be brief.")


def test_rows_and_text_beyond_excels_limits_read_back(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "EXCEL_ROWS", 4)
    rows = [Row(Case(f"c{n}", [Turn({"query": f"{n} " + "long 😀 " * 9000 * (n % 2)})])) for n in range(8)]
    write_dataset(rows, tmp_path / "big.xlsx", "Big")
    assert contents(read(tmp_path / "big.xlsx")) == contents(rows)


@pytest.mark.parametrize("name", ["template.csv", "template.xlsx"])
def test_the_template_is_a_dataset(tmp_path, name):
    write_template(tmp_path / name)
    rows = read(tmp_path / name)
    assert [(row.case.id, len(row.case.turns)) for row in rows] == [("returns", 1), ("weather", 1), ("booking", 2)]
    assert rows[1].case.turns[0].expected_tool_calls == [ToolCall("get_weather", {"city": "Oslo"})]
    assert rows[1].case.tags == {"topic": "weather"}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_export_leaves_the_old_file(tmp_path, suffix):
    def failing():
        yield TRIP
        raise InputError("No more.")

    path = tmp_path / f"cases{suffix}"
    path.write_text("old")
    with pytest.raises(InputError, match="No more"):
        write_dataset(failing(), path, "Cases")
    assert (path.read_text(), [file for file in tmp_path.rglob("*") if file.is_file()]) == ("old", [path])


@pytest.mark.parametrize(("name", "cause"), [("cases.pdf", "must end in"), ("no/cases.xlsx", "could not be written")])
def test_a_wrong_destination_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_dataset([TRIP], tmp_path / name, "Cases")
