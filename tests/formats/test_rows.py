import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from google.genai import types
from hypothesis import given, settings

from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import Reply, outcome_of
from scoring.core.steps import AgentFailure
from scoring.formats.rows import mlflow_fields, to_row, to_tool_calls
from tests.formats import strategies

PARIS = ToolCall("fly", {"to": "Paris"})


def turn_of(**expectations):
    return to_row({"inputs": "Q", "expectations": expectations}, "row 1").case.turns[0]


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def test_a_whole_record():
    expectations = {"expected_response": "A", "actual_tool_calls": [{"name": "fly", "args": {"to": "Paris"}}], "n": 1}
    record = {"id": 7, "inputs": {"q": "Q"}, "outputs": {"r": "A"}, "expectations": expectations, "tags": {"n": 2}}
    row = to_row(record, "row 1")
    assert row.case == Case("7", [Turn({"q": "Q"}, "A", extra={"n": 1})], {"n": "2"})
    assert (row.outcome, row.place) == (outcome_of([Reply({"r": "A"}, [PARIS])]), "row 1")
    assert "actual_tool_calls" in expectations


def test_nothing_recorded_is_no_outcome_but_an_empty_answer_is_one():
    assert to_row({"inputs": "Q", "outputs": None, "expectations": None, "latency_seconds": 1}, "").outcome is None
    assert to_row({"inputs": "Q", "outputs": ""}, "").outcome == outcome_of([Reply("")])


def test_references_and_evidence():
    assert turn_of(expected_response=0).expected_response == "0"
    assert turn_of(expected_response={"response": "明天"}).expected_response == "明天"
    assert turn_of(expected_output="A").expected_response == "A"
    assert turn_of(context=["One.", "Two."]) == Turn("Q", context="One.\n\nTwo.")
    assert turn_of(expected_tool_calls=[]).expected_tool_calls == []
    assert turn_of(expected_tool_calls=None).expected_tool_calls is None


def test_ragas_passages_belong_to_the_reply():
    row = to_row({"user_input": "Q", "response": "A", "retrieved_contexts": ["x", "y"], "reference": "R"}, "")
    assert (row.case.turns, row.outcome.replies) == ([Turn("Q", "R")], [Reply("A", retrieved="x\n\ny")])


def test_python_values_become_plain_json():
    inputs = {"n": np.int64(1), "v": np.array([0.5, np.nan]), "day": datetime.date(2026, 1, 2), "t": pd.NaT}
    answer = types.Content(role="model", parts=[types.Part(text="Paris", thought=True), types.Part(text="Lyon")])
    frame = pd.DataFrame([{"id": 1, "inputs": inputs, "outputs": answer}, {"inputs": "Q", "trace": pd.NA}])
    first, second = (to_row(record, "") for record in frame.to_dict("records"))
    assert first.case == Case("1", [Turn({"n": 1, "v": [0.5, None], "day": "2026-01-02", "t": None})])
    assert (type(first.outcome.replies[0].output), first.outcome.replies[0].answer) == (dict, "Lyon")
    assert (second.case, second.outcome) == (Case("", [Turn("Q")]), None)


def test_a_trace_fills_only_what_is_missing(monkeypatch):
    monkeypatch.setattr(
        "scoring.formats.rows.read_trace", lambda _: ("Traced", outcome_of([Reply("Said", [PARIS])], seconds=2.0))
    )
    row = to_row({"trace": {"info": {}}}, "")
    assert (row.case.turns, row.outcome) == ([Turn("Traced")], outcome_of([Reply("Said", [PARIS])], seconds=2.0))
    row = to_row({"trace": {"info": {}}, "inputs": "Q", "outputs": "A", "expectations": {"actual_tool_calls": []}}, "")
    assert (row.case.turns, row.outcome.replies) == ([Turn("Q")], [Reply("A", [])])


def test_a_conversation_that_timed_out():
    turns = [{"inputs": "1"}, {"inputs": "2", "outputs": "B"}, {"inputs": "3"}]
    row = to_row({"turns": turns, "state": {"a": 1}, "agent_error": "Slow", "agent_timed_out": True}, "")
    assert (len(row.case.turns), row.case.state) == (3, {"a": 1})
    assert row.outcome == outcome_of([Reply(), Reply("B")], AgentFailure("timeout", "Slow"))


@pytest.mark.parametrize(
    "value",
    [
        [{"name": "fly", "args": {"to": "Paris"}}],
        [{"name": "fly", "arguments": '{"to": "Paris"}'}],
        [{"tool_name": "fly", "tool_input": {"to": "Paris"}}],
        [{"id": "1", "type": "function", "function": {"name": "fly", "arguments": '{"to": "Paris"}'}}],
        [{"functionCall": {"name": "fly", "args": {"to": "Paris"}}}],
        [{"type": "tool_use", "name": "fly", "input": {"to": "Paris"}}],
        [types.FunctionCall(name="fly", args={"to": "Paris"})],
        {"tool_calls": [{"name": "fly", "parameters": {"to": "Paris"}}]},
        [PARIS],
        '{"name": "fly", "args": {"to": "Paris"}}',
        "[{'name': 'fly', 'args': {'to': 'Paris'}}]",
    ],
)
def test_shapes_of_tool_calls(value):
    assert to_tool_calls(value, "calls") == [PARIS]


def test_bare_names_and_results():
    assert to_tool_calls("search, book", "calls") == [ToolCall("search"), ToolCall("book")]
    assert to_tool_calls([{"name": "f", "arguments": "", "result": 0}], "calls") == [ToolCall("f", {}, 0)]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"inputs": None}, "row 4: The question (inputs) is missing."),
        ({"expectations": "yes"}, "row 4: expectations must be an object"),
        ({"actual_tool_calls": [{"args": {}}]}, "row 4, actual_tool_calls, call 1: The tool has no name."),
        ({"actual_tool_calls": [{"name": "f", "argz": {"a": 1}}]}, "call 1: “argz” is not understood."),
        ({"actual_tool_calls": [{"name": "f", "args": "{oops"}]}, "call 1, args: This is not valid JSON."),
        ({"expected_tool_calls": "none"}, "expected_tool_calls, call 1: “none” is not a tool call."),
        ({"id": "a\0"}, "row 4: id holds a NUL"),
        ({"id": "a" * 501}, "id is longer than 500"),
        ({"tags": {"a": "\0"}}, "tags holds a NUL"),
        ({"outputs": "cut \ud83d"}, "row 4, “outputs”: The text holds half of a character"),
        ({"outputs": nested(101)}, "nested more than 100 deep"),
        ({"outputs": nested(5000)}, "nested more than 100 deep"),
        ({"outputs": "A", "latency_seconds": "fast"}, "latency_seconds must be a number"),
        ({"inputs": None, "turns": [{"inputs": "a"}, {}]}, "row 4, turn 2: The question"),
        ({"inputs": None, "turns": [{"inputs": "a"}], "outputs": "A"}, "outputs stands beside turns"),
        ({"trace": "oops"}, "row 4, trace: "),
    ],
)
def test_errors_name_the_place_and_field(fields, message):
    with pytest.raises(InputError) as raised:
        to_row({"inputs": "Q"} | fields, "row 4")
    assert message in str(raised.value)


@settings(max_examples=50)
@given(strategies.turns, strategies.replies)
def test_mlflow_fields_is_the_inverse(turn, reply):
    row = to_row(mlflow_fields(turn, reply), "")
    assert (row.case.turns, row.outcome.replies) == ([turn], [Reply(reply.output, reply.tool_calls)])
    assert to_row(mlflow_fields(turn, None), "").outcome is None


def test_reading_files_imports_nothing_heavy():
    heavy = "{'mlflow', 'pandas', 'numpy', 'google.adk', 'pydantic'}"
    code = f"import sys, scoring.formats.files, scoring.formats.writers; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("cell", "failed"), [("FALSE", False), ("no", False), ("0", False), ("None", False), ("TRUE", True), ("500", True)]
)
def test_a_cell_that_says_there_was_no_agent_error_fails_nothing(cell, failed):
    assert bool(to_row({"inputs": "q", "outputs": "a", "agent_error": cell}, "").outcome.failure) == failed
