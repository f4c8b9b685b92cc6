"""What an agent was asked and what it did, according to an MLflow trace."""

from typing import Any

from msgspec import structs

from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome
from scoring.core.steps import AGENT, AgentFailure, Step
from scoring.formats.traces.model_spans import profiles_of, question_in, said_by
from scoring.formats.traces.span_steps import SpanSteps, take_error, take_tokens
from scoring.formats.traces.spans import AGENT_NAME, INPUTS, OUTPUTS, Span, decoded, read_spans, tokens_in
from scoring.formats.traces.to_spans import CONVERSATION, read_back

CAPTURE_SETTING = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"


def read_trace(trace: Any) -> tuple[Any, Outcome]:
    """Read a Trace, its dict or its JSON as its input (`None` if that was not captured) and a one-turn outcome."""
    document = trace.to_dict() if hasattr(trace, "to_dict") else decoded(trace)
    try:
        return _read(document["info"], *read_spans(document["data"]["spans"]))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            "The trace is not in MLflow's form. Give an MLflow Trace, or what its to_dict() or to_json() returns."
        ) from error


def _read(info: dict[str, Any], spans: list[Span], outermost: list[Span]) -> tuple[Any, Outcome]:
    root = next((span for span in spans if span.parent is None), Span(""))
    if CONVERSATION in root.attributes:
        return root.get(INPUTS), Outcome(read_back(root))
    # A model beneath a tool talks to that tool, not to the user.
    models = [span for span in spans if span.is_model and not span.within_tool]
    question = root.get(INPUTS)
    if question is None:
        question = next(filter(None, map(question_in, models)), None)

    milliseconds = info.get("execution_duration_ms", info.get("execution_time_ms"))
    seconds = None if milliseconds is None else milliseconds / 1000
    whole = Step(steps=[_turn(root, spans, outermost)], seconds=seconds, started_at=root.started_at, source="spans")
    turn = whole.steps[0]
    turn.output = _answer(models, spans) if root.get(OUTPUTS) is None else root.get(OUTPUTS)
    if not _is_step(root):
        take_tokens(whole, root)
    if not any(step.input_tokens is not None or step.output_tokens is not None for step in whole.walk()):
        metadata = info.get("trace_metadata") or info.get("request_metadata") or {}
        whole = structs.replace(whole, **tokens_in(decoded(metadata.get("mlflow.trace.tokenUsage"))))
    if info.get("state", info.get("status")) == "ERROR":
        whole.error = _failure(turn, spans)
    return question, Outcome(whole, profiles_of(models))


def _is_step(root: Span) -> bool:
    """Any other root span is the turn itself."""
    return root.is_model or root.is_tool or root.kind == "RETRIEVER"


def _turn(root: Span, spans: list[Span], outermost: list[Span]) -> Step:
    top = [one for span in outermost for one in (span.children if span is root and not _is_step(root) else [span])]
    author = str(root.get(AGENT_NAME) or root.name) if root.kind == "AGENT" else ""
    steps = SpanSteps(spans).within(top, author or "agent")
    turn = Step(AGENT, author or root.name, steps=steps, seconds=root.seconds, started_at=root.started_at)
    # ADK's root span holds its first agent, and beside that the ones that took over.
    if steps and not author and top[0].kind == "AGENT" and top[0].get(AGENT_NAME):
        first, later = steps[0], steps[1:]
        if all(step.handed_over for step in later) and first.input_tokens is None and first.output_tokens is None:
            turn = structs.replace(first, steps=first.steps + later, author="", seconds=root.seconds)
            turn.started_at = root.started_at
            for before, step in zip(steps, later, strict=False):
                step.author = before.name
    take_error(turn, root)
    return turn


def _answer(models: list[Span], spans: list[Span]) -> Any:
    if said := next(filter(None, map(said_by, reversed(models))), None):
        return said
    # The run ended on a tool that skips summarization. ADK shows only these kinds' results as the answer.
    last = next((span for span in reversed(spans) if span.is_tool and not span.within_tool), None)
    if last and (last.get("gen_ai.tool.type") in ("AgentTool", "NodeTool", "SetModelResponseTool")):
        return last.get(OUTPUTS)
    return None


def _failure(turn: Step, spans: list[Span]) -> AgentFailure:
    message = next((span.error for span in spans if span.error), "The trace ended in an error.")
    places = [step.raised_at for step in turn.walk() if step.error and step.error.message == message]
    return AgentFailure("crash", f"{message} ({places[-1]})" if places and places[-1] else message)
