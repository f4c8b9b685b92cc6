"""One turn as an MLflow trace in memory, for custom scorers that ask for one."""

import json
from typing import Any
from uuid import uuid4

from mlflow.entities import Span, Trace, TraceData, TraceInfo, TraceLocation, TraceState

from scoring.cases import Reply, Turn


def turn_trace(turn: Turn, reply: Reply) -> Trace:
    """A root span over the retrieval and the tool calls. Their times only keep them in order."""
    steps: list[tuple[str, str, Any, Any]] = [("agent", "AGENT", turn.input, reply.output)]
    if passages := reply.retrieved or turn.context:
        steps.append(("retrieval", "RETRIEVER", turn.question, [{"page_content": passages}]))
    steps += [(call.name, "TOOL", call.args if call.args_captured else None, call.result) for call in reply.tool_calls]
    trace_id = f"tr-{uuid4().hex}"
    spans = [
        Span.from_dict(
            {
                "trace_id": trace_id,
                "span_id": f"{number:016x}",
                "parent_span_id": f"{1:016x}" if number > 1 else None,
                "name": name,
                "start_time_unix_nano": number,
                "end_time_unix_nano": number,
                "status": {"code": "STATUS_CODE_OK"},
                "attributes": _attributes(traceRequestId=trace_id, spanType=kind, spanInputs=given, spanOutputs=made),
            }
        )
        for number, (name, kind, given, made) in enumerate(steps, 1)
    ]
    return Trace(TraceInfo(trace_id, TraceLocation.from_experiment_id("0"), 0, TraceState.OK), TraceData(spans))


def _attributes(**values: Any) -> dict[str, str]:
    return {f"mlflow.{key}": json.dumps(value, ensure_ascii=False, default=str) for key, value in values.items()}
