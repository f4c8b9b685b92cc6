"""Traces that a real ADK agent sent over OTLP to a real MLflow server."""

import subprocess
import sys
from pathlib import Path

import pytest

from scoring.core.cases import ToolCall
from scoring.core.errors import InputError
from scoring.core.outcomes import Reply
from scoring.core.steps import AGENT, MODEL, TOOL, AgentFailure
from scoring.formats.traces.from_spans import CAPTURE_SETTING, read_trace
from scoring.tracking.sources import trace_rows

CAPTURED = ["captured", "thoughts-marked", "older"]
UNCAPTURED = ["uncaptured", "older-uncaptured"]


@pytest.fixture(scope="module")
def traces(server_url):
    """By telemetry mode, which is also their experiment's name: a trip, a chat's two turns, a receipt, a crash."""
    from mlflow import MlflowClient

    client = MlflowClient(server_url)
    ids = {mode: client.create_experiment(mode) for mode in CAPTURED + UNCAPTURED}
    agent = [sys.executable, Path(__file__).with_name("traced_agent.py"), server_url]
    subprocess.run(agent + [f"{mode}={ids[mode]}" for mode in ids], check=True)
    return {mode: client.search_traces(locations=[ids[mode]], order_by=["timestamp ASC"]) for mode in ids}


@pytest.mark.parametrize("mode", CAPTURED)
def test_parallel_calls_a_transfer_and_an_answer_without_its_thought(traces, mode):
    question, outcome = read_trace(traces[mode][0])

    assert question == "Plan a trip to 東京"
    calls = [
        ToolCall("weather", {"city": "東京"}, {"sky": "clear in 東京"}),
        ToolCall("clock", {}, {"result": "09:00"}),
        ToolCall("transfer_to_agent", {"agent_name": "booker"}, {"result": None}),
        ToolCall("book", {"city": "東京"}, {"booked": True}),
    ]
    assert outcome.replies == [Reply("Booked: 東京.", calls, ["booker"])]
    assert (outcome.effort.model, outcome.effort.input_tokens, outcome.effort.output_tokens, outcome.failure) == (
        "scripted",
        40,
        12,
        None,
    )
    assert outcome.effort.seconds > 0
    told = [(agent.name, agent.instructions.splitlines()[0]) for agent in outcome.agents]
    assert told == [("desk", "Help travellers."), ("booker", "Book flights.")]


@pytest.mark.parametrize("mode", CAPTURED + UNCAPTURED)
def test_each_request_is_one_step_with_its_author_and_its_tokens(traces, mode):
    [turn] = read_trace(traces[mode][0])[1].root.steps

    assert [(step.kind, step.model or step.name, step.author, step.input_tokens) for step in turn.walk()] == [
        (AGENT, "desk", "", None),
        (MODEL, "scripted", "desk", 10),
        (TOOL, "weather", "desk", None),
        (TOOL, "clock", "desk", None),
        (MODEL, "scripted", "desk", 10),
        (TOOL, "transfer_to_agent", "desk", None),
        (AGENT, "booker", "desk", None),
        (MODEL, "scripted", "booker", 10),
        (TOOL, "book", "booker", None),
        (MODEL, "scripted", "booker", 10),
    ]
    assert len(turn.steps) == 6


@pytest.mark.parametrize("mode", CAPTURED)
def test_tools_are_gemini_declarations(traces, mode):
    from google.genai.types import FunctionDeclaration

    booker = read_trace(traces[mode][0])[1].agents[1]

    assert {FunctionDeclaration(**tool).name for tool in booker.tools} == {"book", "transfer_to_agent"}


@pytest.mark.parametrize("mode", CAPTURED)
def test_a_tool_that_skips_summarization_is_in_the_trajectory(traces, mode):
    assert read_trace(traces[mode][3])[1].replies == [Reply(None, [ToolCall("receipt", {"order": 7}, {"total": 12})])]


@pytest.mark.parametrize("mode", UNCAPTURED)
def test_arguments_that_were_not_captured_are_unknown(traces, mode):
    question, outcome = read_trace(traces[mode][0])

    assert question is None
    names = ["weather", "clock", "transfer_to_agent", "book"]
    assert outcome.replies == [Reply(None, [ToolCall(name, args_captured=False) for name in names], ["booker"])]


@pytest.mark.parametrize("mode", UNCAPTURED)
def test_traces_without_content_are_refused_with_the_setting(traces, server, mode):
    with pytest.raises(InputError, match=CAPTURE_SETTING):
        list(trace_rows(mode))


@pytest.mark.parametrize("mode", CAPTURED)
def test_a_session_is_one_conversation_and_a_crash_is_kept(traces, server, mode):
    _, chat, _, crash = trace_rows(mode)

    assert [turn.input for turn in chat.case.turns] == ["Hello", "Weather in Oslo?"]
    assert [reply.answer for reply in chat.outcome.replies] == ["Hello there.", "It is clear."]
    assert (chat.case.id, chat.outcome.effort.input_tokens) == ("", 30)
    [raised] = [step for step in crash.outcome.root.steps[0].walk() if step.error]
    assert (raised.kind, raised.author, raised.raised_at.split(",")[0]) == (MODEL, "desk", "traced_agent.py")
    assert crash.outcome.failure == AgentFailure("crash", f"RuntimeError: The model is away ({raised.raised_at})")
    assert chat.outcome.root.source == "spans"


def test_two_experiments_give_the_same_cases(traces, server):
    one, other = ([row.case for row in trace_rows(mode, "trace.status = 'OK'")] for mode in ("captured", "older"))

    assert len(one) == 3
    assert one == other
