"""Any tracer's spans as steps: which of them are steps, and whose each token and each error is."""

from typing import Any

from scoring.core.cases import TRANSFER
from scoring.core.steps import AGENT, MODEL, RETRIEVAL, TOOL, AgentFailure, Step
from scoring.core.text import readable
from scoring.formats.traces.model_spans import said_by
from scoring.formats.traces.spans import (
    AGENT_NAME,
    INPUTS,
    MODEL_NAME,
    OUTPUTS,
    TOKENS,
    USAGE,
    Span,
    decoded,
    tokens_in,
)

# ADK's older schema writes `{}` for content that it was told not to capture.
_OLDER_ARGUMENTS = "gcp.vertex.agent.tool_call_args"
_NODE_OPERATIONS = ("invoke_node", "invoke_workflow")


class SpanSteps:
    """Makes the steps of one trace. The children of a span that only wraps them take its place."""

    def __init__(self, spans: list[Span]) -> None:
        self._has_content = any(span.is_model and span.get(INPUTS) for span in spans)
        self._handed_over = _transfer_targets(spans)
        # By id, the steps that only group others, which is of no help where they stand alone.
        self._groups: dict[int, Step] = {}

    def within(self, spans: list[Span], author: str, *, in_call: bool = False) -> list[Step]:
        """Make the steps of spans that have one parent. `in_call` if they are within a tool or a retrieval."""
        steps = [step for span in spans for step in self._steps(span, author, in_call)]
        return steps[0].steps if len(steps) == 1 and id(steps[0]) in self._groups else steps

    def _steps(self, span: Span, author: str, in_call: bool) -> list[Step]:
        # Checks take an agent within a tool for that tool's own business, so nothing else may pass for one there.
        is_agent = span.kind == "AGENT" or (not in_call and _is_node(span))
        named = str(span.get(AGENT_NAME) or "")
        name = named if named and span.kind == "AGENT" else span.name
        author = author if is_agent else named or author
        is_call = span.is_tool or span.kind == "RETRIEVER"
        inner = self.within(span.children, name if is_agent else author, in_call=is_call or (in_call and not is_agent))

        step = self._call(span) if is_call else Step(AGENT, name, handed_over=span in self._handed_over)
        step.steps, step.author, step.started_at, step.seconds = inner, author, span.started_at, span.seconds
        has_tokens = take_tokens(step, span)
        take_error(step, span)
        if is_call or is_agent:
            return [step]
        models = [one for one in inner if one.kind is MODEL]
        if (span.is_model or has_tokens) and len(models) == 1:
            _merge(step, models[0], span)
            return inner
        if (span.is_model and not models) or (has_tokens and (in_call or not inner)):
            step.kind, step.output = MODEL, _words(span)
            return [step]
        caught = step.error and not (span.parent and span.parent.error == span.error)
        if in_call:
            return [step] if caught and not inner else inner
        if has_tokens or caught or (step.error and not inner):
            return [step]
        if len(inner) < 2:
            return inner
        # If it gives way, an error of its own goes to the step around it, which that passed through too.
        self._groups[id(step)] = step
        return [step]

    def _call(self, span: Span) -> Step:
        if span.is_tool:
            return _tool_step(span, self._has_content)
        found = decoded(span.get(OUTPUTS))
        passages = map(_passage, found if isinstance(found, list) else [found])
        return Step(RETRIEVAL, span.name, span.get(INPUTS), "\n\n".join(filter(None, passages)))


def take_tokens(step: Step, span: Span) -> bool:
    """Give a step its span's model, and the tokens that no step within it has. Say whether there are any.

    As in MLflow's totals, a span's usage includes that of all spans within it.
    """
    step.model = str(model) if (model := span.get(MODEL_NAME)) else None
    if not (usage := tokens_in(span.get(USAGE))):
        return False
    inner = list(step.walk())[1:]
    own = {name: usage.get(name, 0) - sum(getattr(one, name) or 0 for one in inner) for name in TOKENS}
    if min(own["input_tokens"], own["output_tokens"]) < 0:
        for one in inner:
            one.input_tokens = one.output_tokens = one.cached_tokens = None
    elif any(one.input_tokens is not None or one.output_tokens is not None for one in inner):
        usage = {name: max(own[name], 0) for name in usage} if own["input_tokens"] or own["output_tokens"] else {}
    for name, count in usage.items():
        setattr(step, name, count)
    return bool(usage)


def take_error(step: Step, span: Span) -> None:
    """Give a step its span's error, unless that only passed through on its way from a step within it."""
    if span.error and not any(one.error and one.error.message == span.error for one in step.walk()):
        step.error, step.raised_at, step.traceback = AgentFailure("crash", span.error), span.raised_at, span.traceback


def _merge(outer: Step, model: Step, span: Span) -> None:
    """A framework and the SDK beneath it may each trace the same request."""
    for name in TOKENS:
        if (count := getattr(outer, name)) is not None:
            setattr(model, name, (getattr(model, name) or 0) + count)
    model.model, model.output = model.model or outer.model, model.output or _words(span)
    if outer.error and not model.error:
        model.error, model.raised_at, model.traceback = outer.error, outer.raised_at, outer.traceback


def _words(model: Span) -> str | None:
    return output if isinstance(output := model.get(OUTPUTS), str) else said_by(model)


def _is_node(span: Span) -> bool:
    """Whether it is a named part of a workflow, in MLflow's, OpenTelemetry's or LangGraph's terms."""
    if span.is_model or span.kind in ("TOOL", "RETRIEVER"):
        return False
    metadata = span.get("metadata")
    in_graph = isinstance(metadata, dict) and metadata.get("langgraph_node") == span.name
    return in_graph or span.kind in ("WORKFLOW", "TASK") or span.get("gen_ai.operation.name") in _NODE_OPERATIONS


def _tool_step(span: Span, has_content: bool) -> Step:
    name = span.get("gen_ai.tool.name") or span.name
    arguments = next(
        (value for key in (INPUTS, "gen_ai.tool.call.arguments") if (value := span.get(key)) is not None), None
    )
    if arguments is None and has_content:
        arguments = span.get(_OLDER_ARGUMENTS)
    match arguments := decoded(arguments):
        case {"call": {"tool_name": name, **call}}:  # Pydantic AI
            arguments = decoded(call.get("args")) or {}
    if arguments is not None and not isinstance(arguments, dict):
        arguments = {"input": arguments}
    return Step(TOOL, str(name), arguments, span.get(OUTPUTS))


def _transfer_targets(spans: list[Span]) -> set[Span]:
    """The agent that starts after each transfer, which is known even when arguments were not captured."""
    transfers, handed_over = set(), False
    for span in spans:
        if span.within_tool:
            continue
        if span.get("gen_ai.tool.name") == TRANSFER:
            handed_over = True
        elif handed_over and span.kind == "AGENT":
            transfers.add(span)
            handed_over = False
    return transfers


def _passage(document: Any) -> str:
    match document:
        case {"page_content": text} | {"content": text} | {"text": text}:
            return readable(text)
    return readable(document)
