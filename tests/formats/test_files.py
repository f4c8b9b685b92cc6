import datetime
import json
import tracemalloc

import openpyxl
import pandas as pd
import pytest

from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.outcomes import Reply, outcome_of
from scoring.formats import files, json_files, text_files
from scoring.formats.files import ENCODINGS, ROLES, ReadOptions, preview, read_rows
from scoring.formats.tables import workbooks
from tests.formats.samples import contents, read, refusal, saved

RECORDS = [
    {"id": "007", "question": "Tea, or 茶?", "expected_response": "NA"},
    {"id": "b", "question": "Two\nlines", "expected_response": "1.50"},
]
CASES = [(Case("007", [Turn("Tea, or 茶?", "NA")]), None), (Case("b", [Turn("Two\nlines", "1.50")]), None)]
CSV = 'id,question,expected_response\n007,"Tea, or 茶?",NA\nb,"Two\nlines",1.50\n'
SEMICOLONS = 'id;question;expected_response\r\n007;Tea, or 茶?;NA\r\nb;"Two\nlines";1.50'
GRID = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]
FRAME = pd.DataFrame(RECORDS)
LINES = FRAME.to_json(orient="records", lines=True)

SAME_CASES = {
    "plain.csv": CSV,
    "mark.CSV": "\ufeff" + CSV,
    "semicolons.csv": SEMICOLONS,
    "stated.csv": "sep=;\r\n" + SEMICOLONS,
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "title.csv": "Cases for March,,\nExported,2026-03-01\n\n" + CSV,
    "gaps.csv": CSV.replace("NA\n", "NA,,\n,,\n\n"),
    "spaces.csv": CSV.replace("id,question,expected_response", " ID , Question ,Expected Response").replace(
        ',"', ', "'
    ),
    "joined.csv": CSV.replace("NA\n", "NA\n\ufeffid,question,expected_response\n"),
    "index.csv": FRAME.to_csv(),
    "plain.xlsx": GRID,
    "offset.xlsx": [[], [None, "Cases"], [], *([None, *row] for row in GRID)],
    "plain.jsonl": LINES,
    "windows.jsonl": "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "array.jsonl": RECORDS,
    "lines.json": LINES,
    "printed.jsonl": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped.json": {"name": "Cases", "cases": RECORDS},
    "lists.json": FRAME.to_dict("list"),
    "by_id.json": FRAME.set_index("id").to_json(orient="index"),
    "nan.json": [record | {"outputs": float("nan")} for record in RECORDS],
    **{f"{form}.json": FRAME.to_json(orient=form) for form in ("records", "columns", "index", "split")},
    "table.json": FRAME.to_json(orient="table", index=False),
}


@pytest.mark.parametrize("name", SAME_CASES)
def test_files_as_people_save_them(tmp_path, name):
    assert contents(read(saved(tmp_path, name, SAME_CASES[name]))) == CASES


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"inputs": "a"}\n\n{"outputs": "b"}', "a.jsonl, row 3: The question (inputs) is missing."),
        ("a.jsonl", '{"inputs": "a"}\n{"inputs": "b', "a.jsonl, row 2: This is not valid JSON."),
        ("a.jsonl", '{"inputs": "a"}\n{"inputs": "\\ud83d"}', "row 2, “inputs”: The text holds half of a character"),
        ("a.json", '[\n{"inputs": "a"},\n]', "trailing comma before end of array at line 2, character 16"),
        ("a.json", '["a"]', "row 1: A row must be an object"),
        ("a.json", "[" * 100_000, "nested more than 100 deep"),
        ("a.json", "", "There are no cases"),
        ("a.csv", "question;response;input_tokens\nQ;A;1,200", "input_tokens must be a number"),
        ("a.csv", "question;response;input_tokens\nQ;A;2.000", "input_tokens must be a whole number"),
        ("a.csv", "question\n", "There are no cases"),
        ("a.csv", "question,reference\nHi, there,Hello\n", "row 2: There are more cells than columns"),
        ("a.csv", 'question,reference\na,b\n"Hi,Hello\nc,d\n', "row 3: A cell starts with a double quote"),
        ("a.csv", "question,expected_tool_calls\na,[{oops\n", "row 2, expected_tool_calls: This is not valid JSON"),
        ("a.csv", "question,answer\na,b\n", "“answer” could be the expected answer or the agent's"),
        ("a.csv", "question,question\na,b\n", "“question” and “question (2)” both have the role"),
        ("a.csv", "id,turn,question\na,1,x\nb,2,y\n", "row 3: This is turn 2, but the row above"),
        ("a.csv", "foo,bar\na,b\n", "No column was recognised as the question. The columns are “foo”, “bar”."),
        ("a.csv", "question\n東京".encode("cp932"), "not in the encoding UTF-8. Pick the encoding"),
        ("a.csv", "question\na".encode("utf-16-le"), "not UTF-8 text"),
        ("a.csv", "a," * 5000 + "question\n", "more than 1,000 columns"),
        ("a.xlsx", "question\na", "not a readable Excel workbook"),
        (
            "a.xlsx",
            [["question", "reference"], ["a", "#REF!"]],
            "row 2: The cell in column “reference” shows the error",
        ),
        ("a.xlsx", [["question", "reference"], ["a", "=1+1"]], "“reference” is a formula with no saved result"),
        ("a.pdf", "", "This kind of file cannot be read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_the_cause(tmp_path, name, content, message):
    said = refusal(saved(tmp_path, name, content))
    assert said.startswith(name)
    assert message in said


def test_wrong_paths_and_options(tmp_path):
    path = saved(tmp_path, "a.csv", CSV)
    assert "no such file" in refusal(tmp_path / "b.csv")
    assert "is a folder" in refusal(tmp_path)
    assert "is not an encoding" in refusal(path, encoding="base64")
    assert "no column “Frage”" in refusal(path, columns={"Frage": "input"})
    assert "is not a role" in refusal(path, columns={"id": "nothing"})


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_each_offered_encoding(tmp_path, encoding):
    text = "東京ｶéžЖก한".encode(encoding, errors="ignore").decode(encoding)
    [row] = read(saved(tmp_path, "a.csv", f"question\n{text}".encode(encoding)), encoding=encoding)
    assert row.case.turns[0].input == text != ""


def test_an_upload_is_read_by_its_own_name(tmp_path):
    assert contents(read_rows(saved(tmp_path, "upload", CSV), name="cases.csv")) == CASES


@pytest.mark.parametrize("flattened", [False, True])
def test_an_mlflow_frame_saved_by_pandas(tmp_path, flattened):
    expectations = {"expected_response": "A", "expected_tool_calls": [{"name": "f", "args": {"on": True}}], "why": "x"}
    records = [{"inputs": {"q": "Q", "lang": "en"}, "outputs": "B", "expectations": expectations, "tags": {"a": "b"}}]
    frame = pd.json_normalize(records) if flattened else pd.DataFrame(records)
    turn = Turn({"q": "Q", "lang": "en"}, "A", [ToolCall("f", {"on": True})], extra={"why": "x"})
    assert contents(read(saved(tmp_path, "a.csv", frame.to_csv()))) == [
        (Case("", [turn], {"a": "b"}), outcome_of([Reply("B")]))
    ]


def test_vertex_and_ragas_columns(tmp_path):
    text = 'prompt,response,predicted_trajectory,latency_in_seconds\nQ,A,"[{""tool_name"": ""f""}]",1.5'
    assert read(saved(tmp_path, "a.csv", text))[0].outcome == outcome_of([Reply("A", [ToolCall("f")])], seconds=1.5)
    [row] = read(saved(tmp_path, "b.csv", "question,answer,contexts,ground_truth\nQ,A,\"['x', 'y']\",R"))
    assert (row.case.turns, row.outcome.replies) == ([Turn("Q", "R")], [Reply("A", retrieved="x\n\ny")])


def test_tags_and_other_columns_are_kept(tmp_path):
    [row] = read(saved(tmp_path, "a.csv", 'question,Topic,tags,state,note\n[1],tax,"urgent, team=a",Texas,007'))
    turn = Turn("[1]", extra={"state": "Texas", "note": "007"})
    assert row.case == Case("", [turn], {"Topic": "tax", "urgent": "yes", "team": "a"})


def test_turn_numbers_make_conversations(tmp_path):
    text = "conversation_id,turn,question,response,latency_seconds\na,1,Q1,,\n,2,Q2,A2,1\na,3,Q3,A3,2\nb,1,Q4,,\n"
    first, second = read(saved(tmp_path, "a.csv", text))
    assert (first.case.id, len(first.case.turns), second.case.id) == ("a", 3, "b")
    assert first.outcome == outcome_of([Reply(), Reply("A2"), Reply("A3")], seconds=3.0)


@pytest.mark.parametrize(("cell", "seconds"), [("1.5", 1.5), ("1,5", 1.5), ("n/a", None), ("NaN", None), ("", None)])
def test_latency_as_people_write_it(tmp_path, cell, seconds):
    [row] = read(saved(tmp_path, "a.csv", f"question;response;latency_seconds\nQ;A;{cell}"))
    assert row.outcome.effort.seconds == seconds


def test_a_field_that_first_appears_late_is_read(tmp_path):
    rows = read(saved(tmp_path, "a.json", [{"query": "Q"}] * 300 + [{"query": "Q", "reference": "R"}]))
    assert rows[-1].case.turns == [Turn("Q", "R")]


def test_preview_shows_a_file_that_needs_mapping(tmp_path):
    path = saved(tmp_path, "a.csv", "質問,回答,prompt\n" + "天気は,晴れ,system\n" * 30)
    columns = {"質問": "input", "回答": "expected_response"}
    shown = preview(path, ReadOptions(columns=columns))
    assert (shown.roles, shown.problem) == (columns | {"prompt": "extra"}, None)
    assert shown.rows == [["天気は", "晴れ", "system"]] * 10
    assert read(path, columns=shown.roles)[0].case.turns == [Turn("天気は", "晴れ", extra={"prompt": "system"})]

    shown = preview(saved(tmp_path, "b.csv", "foo,answer\na,b\n"))
    assert (shown.columns, shown.rows) == (["foo", "answer"], [["a", "b"]])
    assert set(shown.roles.values()) <= ROLES.keys()
    assert "No column was recognised" in shown.problem


def test_excel_values_become_the_text_that_was_typed(tmp_path):
    typed = [15, 0.1 + 0.2, 1e-7, True, datetime.datetime(2026, 3, 5), datetime.time(9, 30), "007"]
    rows = read(saved(tmp_path, "a.xlsx", [["question"], *([value] for value in typed)]))
    assert [row.case.turns[0].input for row in rows] == [
        "15",
        "0.3",
        "0.0000001",
        "TRUE",
        "2026-03-05",
        "09:30:00",
        "007",
    ]


def test_sheets_and_merged_cells(tmp_path):
    path = tmp_path / "a.xlsx"
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    cases = book.create_sheet("Cases")
    for row in ([], [None, "topic", "question"], [None, "tax", "Q1"], [None, None, "Q2"], [None, None, "Q3"]):
        cases.append(row)
    cases.merge_cells("B3:B4")
    book.save(path)
    rows = read(path)
    assert [row.case.tags for row in rows] == [{"topic": "tax"}, {"topic": "tax"}, {}]
    assert rows[0].place == "sheet “Cases”, row 3"

    book.copy_worksheet(cases).title = "More"
    book.save(path)
    assert "Several sheets hold cases: “Cases”, “More”" in refusal(path)
    assert "no sheet “Less”" in refusal(path, sheet="Less")
    assert (preview(path).sheets, preview(path).sheet) == (["Sheet", "Cases", "More"], "Cases")
    assert len(read(path, sheet="More")) == 3


def test_a_stray_far_cell_is_refused_before_the_sheet_is_loaded(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "question", "x"
    book.save(tmp_path / "a.xlsx")
    assert "spans more than 30,000,000 cells" in refusal(tmp_path / "a.xlsx")


def test_a_far_cell_that_is_only_formatted_does_no_harm(tmp_path):
    book = openpyxl.load_workbook(saved(tmp_path, "a.xlsx", GRID))
    book.active["XFD1048576"].number_format = "@"
    book.save(tmp_path / "a.xlsx")
    assert contents(read(tmp_path / "a.xlsx")) == CASES


@pytest.mark.parametrize(
    ("module", "limit", "name"),
    [
        (files, "MAX_FILE_BYTES", "plain.csv"),
        (files, "MAX_ROWS", "plain.jsonl"),
        (text_files, "MAX_CELL_CHARACTERS", "plain.csv"),
        (json_files, "MAX_DOCUMENT_BYTES", "records.json"),
        (workbooks, "MAX_UNPACKED_BYTES", "plain.xlsx"),
    ],
)
def test_limits(tmp_path, monkeypatch, module, limit, name):
    monkeypatch.setattr(module, limit, 1)
    assert "limit" in refusal(saved(tmp_path, name, SAME_CASES[name]))


@pytest.mark.parametrize(
    ("name", "start", "line"), [("a.csv", "question\n", "%s\n"), ("a.jsonl", "", '{"inputs": "%s"}\n')]
)
def test_rows_are_streamed(tmp_path, name, start, line):
    path = saved(tmp_path, name, start + line % ("x" * 1000) * 5000)
    tracemalloc.start()
    count = sum(1 for _ in read_rows(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 5000
    assert peak < path.stat().st_size / 4
