"""One turn as an MLflow trace in memory, for custom scorers that ask for one."""

from uuid import uuid4

from mlflow.entities import Span, Trace, TraceData, TraceInfo, TraceLocation, TraceState
from msgspec import structs

from scoring.core.cases import Turn
from scoring.core.outcomes import Reply
from scoring.formats.traces.to_spans import SpanTree


def turn_trace(turn: Turn, reply: Reply) -> Trace:
    """Build a trace of a root span over the retrieval and the tool calls. Their times only keep them in order."""
    tree = SpanTree(f"tr-{uuid4().hex}", start_ns=1)
    root = tree.add(None, "agent", "AGENT", turn.input, reply.output)
    if passages := reply.retrieved or turn.context:
        tree.add(root, "retrieval", "RETRIEVER", turn.question, [{"page_content": passages}])
    tree.add_steps(root, structs.replace(reply, retrieved=None))
    info = TraceInfo(tree.trace_id, TraceLocation.from_experiment_id("0"), 0, TraceState.OK)
    return Trace(info, TraceData([Span.from_dict(span) for span in tree.spans]))
