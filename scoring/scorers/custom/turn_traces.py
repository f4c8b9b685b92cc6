"""One turn as an MLflow trace in memory, for custom scorers that ask for one."""

import json
from uuid import uuid4

from mlflow.entities import Span, Trace, TraceData, TraceInfo, TraceLocation, TraceState
from msgspec import structs

from scoring.core.cases import Case, Turn
from scoring.core.outcomes import Outcome
from scoring.core.steps import RETRIEVAL, Step
from scoring.formats.traces.spans import USAGE
from scoring.formats.traces.to_spans import COST, first_moment, spans_of, usage_and_cost

_TOTALS = {USAGE: "mlflow.trace.tokenUsage", COST: "mlflow.trace.cost"}


def turn_trace(case: Case, outcome: Outcome, number: int) -> Trace:
    """Build the trace of a turn, counting from 0, with a span for each of its steps."""
    turns, root = outcome.turns or case.turns, outcome.root
    steps = _with_retrieval(root.steps[number] if number < len(root.steps) else Step(), turns[number])
    # The totals of a conversation are no single turn's.
    whole = structs.replace(root, steps=[steps]) if len(turns) == 1 else Step(steps=[steps], source=root.source)
    trace_id, start_ns = f"tr-{uuid4().hex}", round((first_moment(whole) or 0) * 1e9) or 1
    spans = [
        Span.from_dict(s) for s in spans_of(trace_id, steps.name or "agent", whole, [turns[number].input], start_ns)
    ]
    seconds = steps.seconds if whole.seconds is None else whole.seconds
    info = TraceInfo(
        trace_id,
        TraceLocation.from_experiment_id("0"),
        start_ns // 1_000_000,
        TraceState.ERROR if whole.error else TraceState.OK,
        execution_duration=None if seconds is None else round(seconds * 1000),
        trace_metadata={_TOTALS[key]: json.dumps(total) for key, total in usage_and_cost(whole).items()},
    )
    return Trace(info, TraceData(spans))


def _with_retrieval(steps: Step, turn: Turn) -> Step:
    """MLflow's retrieval scorers read the question and the passages from a retriever's span."""
    inner = [
        structs.replace(step, input=turn.question) if step.kind is RETRIEVAL and step.input is None else step
        for step in steps.steps
    ]
    if turn.context and not any(step.kind is RETRIEVAL and step.output for step in steps.walk()):
        inner.insert(0, Step(RETRIEVAL, "", turn.question, turn.context))
    return structs.replace(steps, steps=inner)
