"""What an agent was asked and what it did, according to an MLflow trace."""

import json
from typing import Any

from msgspec import Struct

from scoring.core.errors import InputError
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.core.redaction import redact
from scoring.core.steps import AGENT, MODEL, RETRIEVAL, TOOL, AgentFailure, Step
from scoring.core.text import readable

CAPTURE_SETTING = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"

_INPUTS = "mlflow.spanInputs"
_OUTPUTS = "mlflow.spanOutputs"
_AGENT = "gen_ai.agent.name"
# ADK adds this span around parallel calls, each of which has its own.
_MERGED_TOOLS = "(merged tools)"
# ADK shows an agent what other agents did in user messages that start like this.
_OTHER_AGENTS = "For context:"
# ADK's older schema writes `{}` for content that it was told not to capture.
_OLDER_ARGUMENTS = "gcp.vertex.agent.tool_call_args"


# Steps that lie deeper are kept, higher up.
_MAX_DEPTH = 40
_MAX_ANCESTORS = 200


class _Span(Struct, eq=False):
    name: str
    attributes: dict[str, Any]
    error: str
    parent: "_Span | None" = None
    within_tool: bool = False
    started_at: float | None = None
    seconds: float | None = None

    def get(self, key: str) -> Any:
        """Return an attribute, decoded if it is JSON text."""
        return _decoded(self.attributes.get(key))

    @property
    def kind(self) -> Any:
        """Return MLflow's type for the span, such as TOOL."""
        return self.get("mlflow.spanType")

    @property
    def agent(self) -> str:
        """Return the name of the agent that the span, or else its parent, belongs to."""
        return str(self.get(_AGENT) or (self.parent and self.parent.get(_AGENT)) or "agent")


def read_trace(trace: Any) -> tuple[Any, Outcome]:
    """Read a Trace, its dict or its JSON as its input (`None` if that was not captured) and a one-turn outcome."""
    document = trace.to_dict() if hasattr(trace, "to_dict") else _decoded(trace)
    try:
        return _read(document["info"], _spans(document["data"]["spans"]))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            "The trace is not in MLflow's form. Give an MLflow Trace, or what its to_dict() or to_json() returns."
        ) from error


def _read(info: dict[str, Any], spans: list[_Span]) -> tuple[Any, Outcome]:
    root = next((span for span in spans if span.parent is None), _Span("", {}, ""))
    models = [span for span in spans if span.kind in ("LLM", "CHAT_MODEL")]
    # A model beneath a tool talks to that tool, not to the user.
    user_facing_models = [span for span in models if not span.within_tool]
    tools = [span for span in spans if span.kind == "TOOL" and span.get("gen_ai.tool.name") != _MERGED_TOOLS]
    has_content = any(span.get(_INPUTS) for span in models)

    question = root.get(_INPUTS)
    if question is None:
        question = next(filter(None, map(_question, user_facing_models)), None)
    answer = root.get(_OUTPUTS)
    turn = Step(AGENT, root.name, seconds=root.seconds, started_at=root.started_at)
    turn.output = _answer(user_facing_models, tools) if answer is None else answer
    turn.steps = _steps(spans, has_content)
    metadata = info.get("trace_metadata") or info.get("request_metadata") or {}
    tokens = _decoded(metadata.get("mlflow.trace.tokenUsage")) or {}
    milliseconds = info.get("execution_duration_ms", info.get("execution_time_ms"))
    whole = Step(
        steps=[turn],
        error=_failure(spans) if info.get("state", info.get("status")) == "ERROR" else None,
        seconds=None if milliseconds is None else milliseconds / 1000,
        # MLflow's totals, since spans within spans may each report the same tokens.
        input_tokens=_count(tokens.get("input_tokens")),
        output_tokens=_count(tokens.get("output_tokens")),
    )
    return question, Outcome(whole, _profiles(user_facing_models))


def _count(tokens: Any) -> int | None:
    return int(tokens) if isinstance(tokens, int | float) and 0 <= tokens < 2**31 else None


def _steps(spans: list[_Span], has_content: bool) -> list[Step]:
    """The children of a span that is no step, such as a chain, take its place."""
    top: list[Step] = []
    steps = {span: step for span in spans if (step := _step(span, has_content))}
    handed_over = _transfer_targets(spans)
    for span, step in steps.items():
        step.started_at, step.seconds = span.started_at, span.seconds
        step.error = AgentFailure("crash", redact(span.error)) if span.error else None
        if span in handed_over:
            step.name, step.handed_over = span.agent, True
        above = [steps[ancestor] for ancestor in _ancestors(span) if ancestor in steps][-_MAX_DEPTH:]
        (above[0].steps if above else top).append(step)
    return top


def _ancestors(span: _Span) -> list[_Span]:
    """The nearest first. None for a span whose line of parents does not end, as in a loop."""
    found: list[_Span] = []
    while span.parent and len(found) < _MAX_ANCESTORS:
        found.append(span := span.parent)
    return [] if span.parent else found


def _step(span: _Span, has_content: bool) -> Step | None:
    match span.kind:
        case "TOOL" if span.get("gen_ai.tool.name") != _MERGED_TOOLS:
            return _tool_step(span, has_content)
        case "LLM" | "CHAT_MODEL":
            model = span.get("mlflow.llm.model")
            return Step(MODEL, span.name, model=str(model) if model else None, author=span.agent)
        case "RETRIEVER":
            found = _decoded(span.get(_OUTPUTS))
            passages = map(_passage, found if isinstance(found, list) else [found])
            return Step(RETRIEVAL, span.name, output="\n\n".join(filter(None, passages)), author=span.agent)
        case "AGENT" if span.parent:
            return Step(AGENT, str(span.get(_AGENT) or span.name))
    return None


def _decoded(value: Any) -> Any:
    """MLflow keeps attributes as JSON text, apart from some that other tracers wrote."""
    try:
        return json.loads(value) if isinstance(value, str | bytes) else value
    except (ValueError, RecursionError):
        return value


def _spans(documents: list[dict[str, Any]]) -> list[_Span]:
    """In the order in which they started. The second name of each field is MLflow 2's."""
    documents = sorted(documents, key=lambda span: span.get("start_time_unix_nano", span.get("start_time")) or 0)
    by_id = {
        span.get("span_id") or span["context"]["span_id"]: _Span(
            span["name"],
            span.get("attributes") or {},
            (span.get("status") or {}).get("message") or span.get("status_message") or "",
        )
        for span in documents
    }
    for span, document in zip(by_id.values(), documents, strict=False):
        if started := document.get("start_time_unix_nano", document.get("start_time")):
            ended = document.get("end_time_unix_nano", document.get("end_time"))
            span.started_at, span.seconds = int(started) / 1e9, (int(ended) - int(started)) / 1e9 if ended else None
        if parent_id := document.get("parent_span_id") or document.get("parent_id"):
            # A parent that never arrived must not make its child pass for the root.
            span.parent = by_id.get(parent_id) or _Span("", {}, "")
            span.within_tool = span.parent.within_tool or span.parent.kind == "TOOL"
    return list(by_id.values())


def _messages(content: Any) -> list[dict[str, Any]]:
    """The messages of a model's request or response, in OpenTelemetry's, Gemini's or OpenAI's form."""
    match content:
        case {"contents": list() as found} | {"messages": list() as found} | (list() as found):
            return [message for message in found if isinstance(message, dict)]
        case {"content": dict() as message} | {"choices": [{"message": dict() as message}, *_]}:
            return [message]
    return []


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    return [part for part in message.get("parts") or [] if isinstance(part, dict)]


def _question(span: _Span) -> str | None:
    said = (readable(message) for message in reversed(_messages(span.get(_INPUTS))) if message.get("role") == "user")
    return next((text for text in said if text and not text.startswith(_OTHER_AGENTS)), None)


def _answer(user_facing_models: list[_Span], tools: list[_Span]) -> Any:
    for span in reversed(user_facing_models):
        for message in _messages(span.get(_OUTPUTS))[:1]:
            calls_tools = message.get("tool_calls") or any(
                part.get("type") == "tool_call" or part.get("function_call") for part in _parts(message)
            )
            if not calls_tools and (text := _without_thoughts(message, span)):
                return text
    # The run ended on a tool that skips summarization. ADK shows only these kinds' results as the answer.
    last = next((span for span in reversed(tools) if not span.within_tool), None)
    if last and (last.get("gen_ai.tool.type") in ("AgentTool", "NodeTool", "SetModelResponseTool")):
        return last.get(_OUTPUTS)
    return None


def _without_thoughts(message: dict[str, Any], span: _Span) -> str:
    parts = _parts(message)
    # By default ADK records thoughts as plain text. A model that thought gives its answer last.
    if span.get("gen_ai.usage.reasoning.output_tokens") and parts and all(p.get("type") == "text" for p in parts):
        parts = parts[-1:]
    return readable({"role": "model", "parts": parts} if "parts" in message else message)


def _tool_step(span: _Span, has_content: bool) -> Step:
    name = span.get("gen_ai.tool.name") or span.name
    arguments = next(
        (value for key in (_INPUTS, "gen_ai.tool.call.arguments") if (value := span.get(key)) is not None), None
    )
    if arguments is None and has_content:
        arguments = span.get(_OLDER_ARGUMENTS)
    match arguments := _decoded(arguments):
        case {"call": {"tool_name": name, **call}}:  # Pydantic AI
            arguments = _decoded(call.get("args")) or {}
    if arguments is not None and not isinstance(arguments, dict):
        arguments = {"input": arguments}
    return Step(TOOL, str(name), arguments, span.get(_OUTPUTS), author=span.agent)


def _transfer_targets(spans: list[_Span]) -> set[_Span]:
    """The agent that starts after each transfer, which is known even when arguments were not captured."""
    transfers, handed_over = set(), False
    for span in spans:
        if span.within_tool:
            continue
        if span.get("gen_ai.tool.name") == "transfer_to_agent":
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


def _failure(spans: list[_Span]) -> AgentFailure:
    message = next((span.error for span in spans if span.error), "The trace ended in an error.")
    return AgentFailure("crash", redact(message))


def _profiles(user_facing_models: list[_Span]) -> list[AgentProfile]:
    profiles: dict[str, AgentProfile] = {}
    for span in user_facing_models:
        if span.agent not in profiles and (profile := _profile(span)):
            profiles[span.agent] = profile
    return list(profiles.values())


def _profile(span: _Span) -> AgentProfile | None:
    match request := span.get(_INPUTS):
        case {"config": dict() as config}:
            instructions = readable(config.get("system_instruction"))
            tools = [
                declaration
                for tool in config.get("tools") or []
                if isinstance(tool, dict)
                for declaration in tool.get("function_declarations") or []
            ]
        case _:
            told = [message for message in _messages(request) if message.get("role") in ("system", "developer")]
            told.append({"role": "system", "parts": span.get("gen_ai.system_instructions") or []})
            instructions = "\n".join(filter(None, map(readable, told)))
            tools = [_declaration(tool.get("function", tool)) for tool in _messages(span.get("mlflow.chat.tools"))]
    return AgentProfile(span.agent, instructions, tools) if instructions or tools else None


def _declaration(tool: dict[str, Any]) -> dict[str, Any]:
    names = {"name": "name", "description": "description", "parameters": "parameters_json_schema"}
    return {ours: tool[theirs] for theirs, ours in names.items() if tool.get(theirs)}
