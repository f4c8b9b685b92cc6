"""Events and spans as steps, and what is derived from those."""

import json

from hypothesis import given
from hypothesis import strategies as st

from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.outcomes import Effort, Outcome, Row, reply_in
from scoring.core.steps import AGENT, MODEL, TOOL, Step
from scoring.formats.adk.events import TurnEvents
from scoring.formats.rows import to_record, to_row
from scoring.formats.traces.from_spans import read_trace
from scoring.store.encoding import read_outcome, to_json


def said(author, part, model, tokens, **more):
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 1}
    return {
        "author": author,
        "content": {"role": "model", "parts": [part]},
        "modelVersion": model,
        "usageMetadata": usage,
    } | more


def answered(author, name, response, **more):
    return {
        "author": author,
        "content": {"role": "user", "parts": [{"functionResponse": {"name": name, "response": response}}]},
    } | more


def handed_over_turn():
    events = TurnEvents(1.0)
    for event in [
        said("root", {"functionCall": {"name": "transfer_to_agent", "args": {"agent_name": "billing"}}}, "pro", 100),
        answered("root", "transfer_to_agent", {}, actions={"transferToAgent": "billing"}),
        said("billing", {"functionCall": {"name": "refund", "args": {"order": 7}}}, "lite", 20),
        answered("billing", "refund", {"ok": True}),
        said("billing", {"text": "Refunded."}, "lite", 30),
    ]:
        events.add(event, 2.0)
    return events.turn


def trace(*spans, tokens=None):
    """Each span is its id, its parent's, its type, its start and its output."""
    documents = [
        {
            "span_id": span_id,
            "parent_span_id": parent,
            "name": span_id,
            "start_time_unix_nano": start,
            "attributes": {"mlflow.spanType": json.dumps(kind), "mlflow.spanOutputs": json.dumps(output)},
        }
        for span_id, parent, kind, start, output in spans
    ]
    return {"info": {"trace_metadata": {"mlflow.trace.tokenUsage": json.dumps(tokens)}}, "data": {"spans": documents}}


def test_events_become_a_tree_from_which_the_reply_and_the_effort_follow():
    turn = handed_over_turn()
    assert [(step.kind, step.name, step.author) for step in turn.walk()] == [
        (AGENT, "root", ""),
        (MODEL, "", "root"),
        (TOOL, "transfer_to_agent", "root"),
        (AGENT, "billing", "root"),
        (MODEL, "", "billing"),
        (TOOL, "refund", "billing"),
        (MODEL, "", "billing"),
    ]
    assert len(turn.steps) == 3 and all(step.started_at and step.seconds is not None for step in turn.walk())
    reply = reply_in(turn)
    assert (reply.answer, reply.transfers, reply.tool_calls[1]) == (
        "Refunded.",
        ["billing"],
        ToolCall("refund", {"order": 7}, {"ok": True}),
    )
    assert Outcome(Step(steps=[turn])).effort == Effort(None, 150, 3, "pro, lite")


def test_a_file_keeps_the_events_that_a_stream_would_pass_over():
    events = TurnEvents()
    events.add(said("root", {"functionCall": {"name": "look"}}, "pro", 5, error=None, partial=True))
    assert [step.kind for step in events.turn.steps] == [MODEL, TOOL]


def test_steps_are_stored_whole_and_exported_until_their_answer_is_edited():
    outcome = Outcome(Step(steps=[handed_over_turn()]))
    outcome.root.steps[0].steps[1].state_change = {"cart": []}
    assert read_outcome(to_json(outcome)) == outcome
    record = to_record(Row(Case("a", [Turn("Refund 7")]), outcome))
    assert to_row(record, "").outcome == outcome
    edited = to_row(record | {"outputs": "No."}, "").outcome
    assert edited.replies[0].answer == "No." and all(step.kind is not MODEL for step in edited.root.walk())


def test_a_span_goes_under_its_parent_even_if_it_is_listed_first():
    spans = ("inner", "outer", "RETRIEVER", 2, "dropped"), ("outer", "root", "RETRIEVER", 2, "kept")
    _, outcome = read_trace(
        trace(("root", None, "AGENT", 1, "Yes"), *spans, tokens={"input_tokens": 12.0, "output_tokens": "?"})
    )
    assert outcome.replies[0].retrieved == "kept"
    assert read_outcome(to_json(outcome)).effort == Effort(None, 12, None)


@given(st.lists(st.integers(0, 80), min_size=1, max_size=80) | st.just([0, *range(299)]))
def test_every_tool_span_is_a_call_in_order_of_time_however_the_spans_are_nested(parents):
    spans = [(f"s{n}", f"s{parent}" if n else None, "TOOL", n + 1, n) for n, parent in enumerate(parents)]
    _, outcome = read_trace(trace(*spans))
    assert [call.result for call in read_outcome(to_json(outcome)).replies[0].tool_calls] == list(range(len(parents)))
