"""Traces of plain Python functions. Those of a real ADK agent need a server, and are tested with tracking."""

import json
import os
import subprocess
import sys

import pytest

from scoring.core.cases import ToolCall
from scoring.core.errors import InputError
from scoring.core.outcomes import AgentProfile, Reply
from scoring.core.steps import AgentFailure
from scoring.formats.rows import to_row
from scoring.formats.traces.from_spans import read_trace

TRACED = """
import contextlib
import mlflow

@mlflow.trace(span_type="TOOL")
def weather(city, days=1):
    return {"sky": "clear"}

@mlflow.trace(span_type="TOOL")
def clock():
    return "0900"

@mlflow.trace(span_type="RETRIEVER")
def index(query):
    return [{"page_content": text} for text in ("Oslo is cold.", "Oslo has trams.", "Rome is warm.")]

@mlflow.trace(span_type="RETRIEVER")
def search(query):
    return index(query)[:2]

@mlflow.trace(span_type="CHAT_MODEL")
def chat(messages):
    span = mlflow.get_current_active_span()
    span.set_attribute("mlflow.chat.tokenUsage", {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9})
    return {"choices": [{"message": {"role": "assistant", "content": "A draft"}}]}

@mlflow.trace
def agent(question):
    if question == "break":
        raise ValueError("No such city")
    weather("東京", days=2), clock(), search(question)
    with mlflow.start_span("silent", "TOOL"):
        chat([{"role": "system", "content": "You are a tool."}])
    chat([{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}])
    return "42"

for question in ("Weather?", "break"):
    with contextlib.suppress(ValueError):
        agent(question)
    print(mlflow.get_trace(mlflow.get_last_active_trace_id(), flush=True).to_json())
"""
RAISING = '        raise ValueError("No such city")'


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{folder / 'mlflow.db'}"}
    done = subprocess.run([sys.executable, "-c", TRACED], cwd=folder, env=environment, capture_output=True, check=True)
    return done.stdout.decode().splitlines()


def test_a_traced_function(traces):
    question, outcome = read_trace(traces[0])

    assert question == {"question": "Weather?"}
    calls = [
        ToolCall("weather", {"city": "東京", "days": 2}, {"sky": "clear"}),
        ToolCall("clock", {}, "0900"),
        ToolCall("silent", args_captured=False),
    ]
    assert outcome.replies == [Reply("42", calls, retrieved="Oslo is cold.\n\nOslo has trams.")]
    assert (outcome.effort.input_tokens, outcome.effort.output_tokens, outcome.failure) == (14, 4, None)
    assert outcome.agents == [AgentProfile("agent", "Be brief.")]


@pytest.mark.parametrize(("columns", "tokens"), [({"actual_tool_calls": []}, (14, 4)), ({"input_tokens": 20}, (20, 4))])
def test_columns_beside_a_trace_neither_lose_nor_double_its_tokens(traces, columns, tokens):
    effort = to_row({"trace": traces[0], **columns}, "").outcome.effort

    assert (effort.input_tokens, effort.output_tokens) == tokens


def test_a_trace_its_dict_and_its_json_read_alike(traces):
    from mlflow.entities import Trace

    assert read_trace(Trace.from_json(traces[0])) == read_trace(json.loads(traces[0])) == read_trace(traces[0])


def test_a_trace_in_error_is_a_failure(traces):
    question, outcome = read_trace(traces[1])

    place = f"<string>, line {TRACED.splitlines().index(RAISING) + 1}"
    assert question == {"question": "break"}
    assert outcome.failure == AgentFailure("crash", f"ValueError: No such city ({place})")
    [turn] = outcome.root.steps
    assert (turn.error.message, turn.raised_at) == ("ValueError: No such city", place)
    assert turn.traceback.strip().endswith("ValueError: No such city")


def test_a_tool_is_not_taken_for_a_missing_root(traces):
    trace = json.loads(traces[0])
    trace["data"]["spans"] = [span for span in trace["data"]["spans"] if span["name"] != "agent"]
    question, outcome = read_trace(trace)

    assert (question, outcome.replies[0].answer) == ("Weather?", "A draft")


@pytest.mark.parametrize("value", [None, 7, "tr-123", "{", {}, {"info": {}, "data": {"spans": [1]}}], ids=repr)
def test_other_things_are_refused(value):
    with pytest.raises(InputError, match="not in MLflow's form"):
        read_trace(value)
