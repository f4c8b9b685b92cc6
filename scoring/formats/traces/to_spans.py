"""A transcript as the spans of an MLflow trace, and such spans as the same transcript again."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from scoring.core.identity import digest
from scoring.core.prices import step_cost
from scoring.core.steps import AGENT, CODE, MODEL, RETRIEVAL, TOOL, AgentFailure, Step
from scoring.formats.steps import read_step, step_fields
from scoring.formats.traces.spans import INPUTS, KIND, MODEL_NAME, OUTPUTS, TOKENS, USAGE, Span

# What MLflow has no attribute for: the fields of a span's step, and on the root span those of the conversation.
STEP = "scoredeck.step"
CONVERSATION = "scoredeck.conversation"
COST = "mlflow.llm.cost"

_KINDS = {AGENT: "AGENT", MODEL: "CHAT_MODEL", TOOL: "TOOL", RETRIEVAL: "RETRIEVER", CODE: "CODE"}
# Between steps whose times were not recorded. It only keeps them in order.
_GAP_NS = 1000


def span_id(trace_id: str, number: int) -> str:
    """Return the id of a trace's span, counting from 0, each before those within it."""
    return f"{digest((trace_id, number)):016x}"


def spans_of(trace_id: str, name: str, whole: Step, questions: Sequence[Any], start_ns: int) -> list[dict[str, Any]]:
    """Write a conversation as the dicts that MLflow's `Span.from_dict` reads, moved in time to begin at `start_ns`.

    A single turn is the root span. Several are spans within it, one for each question.
    """
    tree = _SpanTree(trace_id, start_ns, first_moment(whole))
    if len(questions) == 1:
        turn = whole.steps[0] if whole.steps else Step()
        root = tree.add(None, turn, name, questions[0], turn.output, whole)
    else:
        answers = [turn.output for turn in whole.steps] + [None] * (len(questions) - len(whole.steps))
        root = tree.add(None, Step(), name, {"turns": list(questions)}, {"turns": answers}, whole)
        for number, (question, turn) in enumerate(zip(questions, whole.steps, strict=False), 1):
            span = tree.add(root, turn, f"turn {number}", question, turn.output)
            root["end_time_unix_nano"] = max(root["end_time_unix_nano"], span["end_time_unix_nano"])
    root["attributes"][CONVERSATION] = _attribute({"fields": _own_fields(whole), "turns": len(questions)})
    return tree.spans


def first_moment(whole: Step) -> float | None:
    """Find when a conversation began, in seconds since 1970."""
    return min((step.started_at for step in whole.walk() if step.started_at is not None), default=None)


def read_back(root: Span) -> Step:
    """Read what `spans_of` wrote. A trace is one turn, so a conversation's turns are steps within that."""
    turn, conversation = _step_in(root), root.get(CONVERSATION)
    # Their questions are the case's.
    for step in (turn, *(turn.steps if conversation["turns"] > 1 else ())):
        step.input = None
    return structs.replace(read_step(conversation["fields"]), steps=[turn])


def _step_in(span: Span) -> Step:
    step = read_step(span.get(STEP)["fields"])
    step.input, step.output = span.get(INPUTS), span.get(OUTPUTS)
    if step.kind is RETRIEVAL and step.output:
        step.output = step.output[0]["page_content"]
    # Branches that ran side by side are not in the order in which they started.
    children = sorted(
        (child for child in span.children if STEP in child.attributes), key=lambda c: c.get(STEP)["place"]
    )
    step.steps = list(map(_step_in, children))
    return step


class _SpanTree:
    def __init__(self, trace_id: str, start_ns: int, began_at: float | None) -> None:
        self._trace_id, self._start_ns, self._began_at = trace_id, start_ns, began_at
        self.spans: list[dict[str, Any]] = []

    def add(
        self, parent: dict[str, Any] | None, step: Step, name: str, inputs: Any, outputs: Any, whole: Step | None = None
    ) -> dict[str, Any]:
        """Add a step's span and those within it. The root span stands for the `whole` conversation too."""
        start, counted = self._start_of(step) if parent else self._start_ns, whole or step
        attributes = {
            "mlflow.traceRequestId": self._trace_id,
            KIND: _KINDS[step.kind],
            INPUTS: inputs,
            OUTPUTS: outputs,
            MODEL_NAME: counted.model or step.model,
            STEP: {"fields": _own_fields(step), "place": len(self.spans)},
        }
        if _has_tokens(step) or _has_tokens(counted):
            # MLflow looks no deeper than the first span that has any, so they include those within it.
            attributes |= usage_and_cost(counted)
        span: dict[str, Any] = {
            "trace_id": self._trace_id,
            "span_id": span_id(self._trace_id, len(self.spans)),
            "parent_span_id": parent and parent["span_id"],
            "name": name,
            "start_time_unix_nano": start,
            "status": {"code": "STATUS_CODE_OK"},
            "attributes": {key: _attribute(value) for key, value in attributes.items() if value is not None},
        }
        self.spans.append(span)
        ends = [start + round(max(counted.seconds or step.seconds or 0, 0) * 1e9)]
        for inner in step.steps:
            found = [{"page_content": inner.output}] if inner.kind is RETRIEVAL and inner.output else inner.output
            added = self.add(span, inner, inner.name or inner.model or inner.kind.name.lower(), inner.input, found)
            ends.append(added["end_time_unix_nano"])
        span["end_time_unix_nano"] = ends[0] if parent and step.seconds is not None else max(ends)
        if error := counted.error or step.error:
            span["status"] = {"code": "STATUS_CODE_ERROR", "message": error.message}
            span["events"] = [_exception(error, step.traceback, span["end_time_unix_nano"])]
        return span

    def _start_of(self, step: Step) -> int:
        if step.started_at is None or self._began_at is None:
            return int(self.spans[-1]["start_time_unix_nano"]) + _GAP_NS
        return self._start_ns + round((step.started_at - self._began_at) * 1e9)


def _own_fields(step: Step) -> dict[str, Any]:
    return step_fields(structs.replace(step, input=None, output=None, steps=[]))


def _has_tokens(step: Step) -> bool:
    return step.input_tokens is not None or step.output_tokens is not None


def usage_and_cost(whole: Step) -> dict[str, Any]:
    """Write the tokens and the cost of a step and all within it as attributes. A cost is whole, or left out."""
    if not (steps := [step for step in whole.walk() if _has_tokens(step)]):
        return {}
    usage = {
        theirs: sum(counts)
        for ours, theirs in TOKENS.items()
        if (counts := [count for step in steps if (count := getattr(step, ours)) is not None])
    }
    usage["total_tokens"] = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
    costs = [cost for step in steps if (cost := step_cost(step)) is not None]
    if len(costs) < len(steps):
        return {USAGE: usage}
    reading = sum(step_cost(structs.replace(step, output_tokens=0)) or 0 for step in steps)
    dollars = {"input_cost": reading, "output_cost": sum(costs) - reading, "total_cost": sum(costs)}
    return {USAGE: usage, COST: dollars}


def _exception(error: AgentFailure, traceback: str, at_ns: int) -> dict[str, Any]:
    name, colon, message = error.message.partition(": ")
    if not (colon and name.isidentifier()):
        name, message = error.kind, error.message
    attributes = {"exception.type": name, "exception.message": message, "exception.stacktrace": traceback}
    return {"name": "exception", "time_unix_nano": at_ns, "attributes": attributes}


def _attribute(value: Any) -> str:
    """Return the value as JSON. A server cannot carry whole numbers beyond 64 bits, so those become text."""
    carried = json.loads(
        json.dumps(value, default=str), parse_int=lambda digits: n if abs(n := int(digits)) < 2**63 else digits
    )
    return json.dumps(carried, ensure_ascii=False)
