"""What an agent did, as the spans of an MLflow trace: the inverse of `from_spans`."""

import json
from typing import Any

from scoring.core.identity import digest
from scoring.core.outcomes import Reply


def span_id(trace_id: str, number: int) -> str:
    """Return the id of a trace's span, counting from 0 in the order in which they were added."""
    return f"{digest((trace_id, number)):016x}"


class SpanTree:
    """The spans of one trace, as the dicts that MLflow's `Span.from_dict` reads."""

    # The times of single steps are not recorded. This gap only keeps them in order.
    STEP_NS = 1000

    def __init__(self, trace_id: str, start_ns: int) -> None:
        self.trace_id = trace_id
        self.start_ns = start_ns
        self.spans: list[dict[str, Any]] = []

    def add(self, parent: dict[str, Any] | None, name: str, kind: str, inputs: Any, outputs: Any) -> dict[str, Any]:
        """Add a span beneath the parent, or the root span, and return it."""
        start = self.start_ns + len(self.spans) * self.STEP_NS
        attributes = {"traceRequestId": self.trace_id, "spanType": kind, "spanInputs": inputs, "spanOutputs": outputs}
        span = {
            "trace_id": self.trace_id,
            "span_id": span_id(self.trace_id, len(self.spans)),
            "parent_span_id": parent and parent["span_id"],
            "name": name,
            "start_time_unix_nano": start,
            "end_time_unix_nano": start,
            "status": {"code": "STATUS_CODE_OK"},
            "attributes": {
                f"mlflow.{key}": _attribute(value) for key, value in attributes.items() if value is not None
            },
        }
        self.spans.append(span)
        return span

    def add_steps(self, parent: dict[str, Any], reply: Reply) -> None:
        """Add spans for the passages that a reply retrieved and the tools that it called."""
        if reply.retrieved:
            self.add(parent, "retrieval", "RETRIEVER", None, [{"page_content": reply.retrieved}])
        for call in reply.tool_calls:
            self.add(parent, call.name, "TOOL", call.args if call.args_captured else None, call.result)


def _attribute(value: Any) -> str:
    """Return the value as JSON. A server cannot carry whole numbers beyond 64 bits, so those become text."""
    carried = json.loads(
        json.dumps(value, default=str), parse_int=lambda digits: n if abs(n := int(digits)) < 2**63 else digits
    )
    return json.dumps(carried, ensure_ascii=False)
