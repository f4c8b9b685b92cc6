"""Any tracer's spans as steps, and steps as spans and back."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.entities import Span
from mlflow.tracing.utils import aggregate_cost_from_spans, aggregate_usage_from_spans
from msgspec import structs

from scoring.core.prices import step_cost
from scoring.core.spending import spending_of
from scoring.core.steps import AGENT, CODE, MODEL, RETRIEVAL, TOOL, AgentFailure, Step
from scoring.formats.traces.from_spans import read_trace
from scoring.formats.traces.to_spans import first_moment, span_id, spans_of
from tests.told_steps import LITE, PRO, START, crashed, nested

TRACE = "tr-" + "a" * 32
RAISED = """Traceback (most recent call last):
  File "/app/old.py", line 3, in look
KeyError: 1

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/app/.venv/lib/python3.12/site-packages/mlflow/tracing/fluent.py", line 9, in wrapper
  File "C:\\app\\tools.py", line 12, in refund
  File "/usr/lib/python3.12/json/decoder.py", line 353, in raw_decode
ValueError: No"""


def span(name, kind=None, *children, tokens=None, error=None, **attributes):
    usage = tokens and dict(zip(("input_tokens", "output_tokens", "cache_read_input_tokens"), tokens, strict=False))
    return name, {"mlflow.spanType": kind, "mlflow.chat.tokenUsage": usage} | attributes, error, children


def documents(tree, parent=None, found=None):
    found = [] if found is None else found
    name, attributes, error, children = tree
    own, attributes = span_id(TRACE, len(found)), attributes | {"mlflow.traceRequestId": TRACE}
    raised = {"name": "exception", "time_unix_nano": 1, "attributes": {"exception.stacktrace": RAISED}}
    found.append(
        {
            "trace_id": TRACE,
            "span_id": own,
            "parent_span_id": parent,
            "name": name,
            "start_time_unix_nano": len(found) + 1,
            "status": {"code": "STATUS_CODE_ERROR", "message": error} if error else {"code": "STATUS_CODE_OK"},
            "events": [raised] if error else [],
            "attributes": {key: json.dumps(value) for key, value in attributes.items() if value is not None},
        }
    )
    for child in children:
        documents(child, own, found)
    return found


def read(spans, **info):
    return read_trace({"info": info, "data": {"spans": spans}})[1]


def outline(step):
    return (step.name, *map(outline, step.steps)) if step.steps else step.name


def test_nodes_and_chains_that_group_steps_are_kept_and_wrappers_are_not():
    node = span("plan", "CHAIN", span("sequence", "CHAIN", span("m1", "LLM")), metadata={"langgraph_node": "plan"})
    chain = span("act", "CHAIN", span("format", "PARSER"), span("m2", "LLM"), span("t1", "TOOL"))
    [turn] = read(documents(span("root", None, span("wrapper", "CHAIN", node, chain)))).root.steps

    assert outline(turn) == ("root", ("plan", "m1"), ("act", "m2", "t1"))
    assert [step.author for step in turn.walk() if step.kind is MODEL] == ["plan", "agent"]


def test_a_chain_within_a_tool_hides_no_call_from_the_checks_and_an_agent_does():
    chain = span("chain", "WORKFLOW", span("a", "TOOL"), span("b", "TOOL"))
    tool = span("outer", "TOOL", chain, span("helper", "AGENT", span("hidden", "TOOL")))

    assert [call.name for call in read(documents(span("root", None, tool))).replies[0].tool_calls] == [
        "outer",
        "a",
        "b",
    ]


def test_an_error_is_on_the_step_that_raised_it_with_its_place_in_the_users_code():
    error = "ValueError: No"
    tool = span("refund", "TOOL", span("helper", None, error=error), error=error)
    caught = span("parse", "PARSER", error="KeyError: 2")
    billing = span("billing", "AGENT", caught, tool, error=error)
    outcome = read(documents(span("shop", "AGENT", billing, error=error)), state="ERROR")

    failed = [step for step in outcome.root.steps[0].walk() if step.error]
    assert [(step.name, step.author, step.error.message) for step in failed] == [
        ("parse", "billing", "KeyError: 2"),
        ("refund", "billing", error),
    ]
    assert (failed[1].raised_at, failed[1].traceback) == ("tools.py, line 12", RAISED)
    assert outcome.failure == AgentFailure("crash", "ValueError: No (tools.py, line 12)")


def test_a_request_that_two_libraries_traced_is_one_step_priced_by_its_own_model():
    def request(model):
        sdk = span("sdk", "CHAT_MODEL", tokens=(100, 10, 40), **{"mlflow.llm.model": model})
        return span("framework", "CHAT_MODEL", sdk, tokens=(100, 10, 40))

    root = read(documents(span("root", "AGENT", request(PRO), request(LITE), tokens=(200, 20, 80)))).root

    counted = [step for step in root.walk() if step.input_tokens is not None]
    assert [(step.kind, step.model, step.input_tokens, step.cached_tokens) for step in counted] == [
        (MODEL, PRO, 100, 40),
        (MODEL, LITE, 100, 40),
    ]
    assert outline(root.steps[0]) == ("root", "sdk", "sdk")


KINDS = st.sampled_from([None, "AGENT", "CHAIN", "LLM", "TOOL", "RETRIEVER", "EMBEDDING", "WORKFLOW"])
USAGE = st.none() | st.tuples(st.integers(0, 50), st.integers(0, 50))
SPANS = st.recursive(
    st.builds(span, st.just("s"), KINDS, tokens=USAGE),
    lambda inner: st.builds(
        lambda kind, children, tokens: span("s", kind, *children, tokens=tokens),
        KINDS,
        st.lists(inner, max_size=4),
        USAGE,
    ),
    max_leaves=12,
)


@given(SPANS)
def test_the_steps_tokens_add_up_to_mlflows_totals(tree):
    spans = documents(tree)
    theirs, ours = aggregate_usage_from_spans(list(map(Span.from_dict, spans))) or {}, read(spans).effort

    assert (ours.input_tokens, ours.output_tokens) == (theirs.get("input_tokens"), theirs.get("output_tokens"))


WORDS = st.text(max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | WORDS | st.sampled_from(["7", "null", '{"a": 1}']),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)
COUNTS = st.none() | st.integers(0, 9999)
FIELDS = {
    "name": WORDS,
    "seconds": st.none() | st.floats(0, 99),
    "started_at": st.none() | st.floats(START, START + 99),
    "input_tokens": COUNTS,
    "output_tokens": COUNTS,
    "cached_tokens": COUNTS,
    "model": st.sampled_from([None, PRO, LITE, "unlisted"]),
    "error": st.none() | st.builds(AgentFailure, st.sampled_from(["crash", "timeout", "outage"]), WORDS),
    "author": WORDS,
    "handed_over": st.booleans(),
    "side_by_side": st.booleans(),
    "state_change": st.none() | st.dictionaries(WORDS, VALUES, max_size=2),
    "raised_at": WORDS,
    "traceback": WORDS,
    "approval": st.sampled_from([None, "waiting", "approved", "denied"]),
    "retries": st.integers(0, 2),
    "values_cut": st.booleans(),
}


def steps(inner):
    return st.builds(
        Step,
        kind=st.sampled_from([AGENT, MODEL, TOOL, RETRIEVAL, CODE]),
        input=VALUES,
        output=VALUES,
        steps=inner,
        **FIELDS,
    )


STEPS = st.recursive(steps(st.just([])), lambda inner: steps(st.lists(inner, max_size=3)), max_leaves=5)
TURNS = st.builds(Step, output=VALUES, steps=st.lists(STEPS, max_size=3), **FIELDS)
CONVERSATIONS = st.builds(
    Step,
    steps=st.lists(TURNS, min_size=1, max_size=2),
    source=st.sampled_from(["", "plugin", "events", "spans"]),
    steps_cut=st.integers(0, 2),
    **FIELDS,
)


def written(whole):
    spans = spans_of(TRACE, "case", whole, ["Hi"] * len(whole.steps), round((first_moment(whole) or START) * 1e9))
    return [Span.from_dict(one) for one in spans]


@given(CONVERSATIONS)
def test_spans_read_back_as_the_same_steps_and_mlflow_counts_each_token_once(whole):
    spans = written(whole)
    root = read([one.to_dict() for one in spans]).root

    # A trace is read as one turn, which holds those of a conversation.
    assert (root if len(whole.steps) == 1 else structs.replace(root, steps=root.steps[0].steps)) == whole
    usage, effort = aggregate_usage_from_spans(spans) or {}, spending_of(whole)
    assert usage.get("input_tokens", 0) == (effort.input_tokens or 0)
    assert usage.get("output_tokens", 0) == (effort.output_tokens or 0)


@pytest.mark.parametrize("row", [crashed(), nested()], ids=lambda row: row.case.id)
def test_mlflows_own_attributes_tell_the_tree_its_times_its_cost_and_its_error(row):
    whole = row.outcome.root
    spans, sent = written(whole), list(whole.steps[0].walk())

    parents = {id(inner): spans[n].span_id for n, step in enumerate(sent) for inner in step.steps}
    kinds = {AGENT: "AGENT", MODEL: "CHAT_MODEL", TOOL: "TOOL", RETRIEVAL: "RETRIEVER", CODE: "CODE"}
    for found, step in zip(spans, sent, strict=True):
        assert (found.parent_id, found.span_type) == (parents.get(id(step)), kinds[step.kind])
        assert found.get_attribute("mlflow.llm.model") == step.model
        assert found.start_time_ns / 1e9 == pytest.approx(step.started_at, rel=0, abs=1e-5)
        assert (found.end_time_ns - found.start_time_ns) / 1e9 == pytest.approx(step.seconds)
        if step.error:
            assert (found.status.status_code, found.status.description) == ("ERROR", step.error.message)
            assert found.events[0].attributes["exception.stacktrace"] == step.traceback
    assert (spans[0].status.status_code == "ERROR") == bool(whole.error)
    assert aggregate_cost_from_spans(spans)["total_cost"] == pytest.approx(sum(step_cost(step) or 0 for step in sent))
