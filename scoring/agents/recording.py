"""Records what a Python function does in one call: its MLflow trace, and the events of any ADK Runner.

The hooks are in place only while a call is under way, and act only within that call's context. So the
caller's own tracing goes on as before, and no trace of an evaluated call reaches any MLflow store.
"""

import contextvars
import functools
import threading
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager, suppress
from typing import Any

import mlflow
from google.adk.runners import Runner
from google.adk.utils.agent_info import get_agents_dict
from mlflow.entities import MlflowExperimentLocation, Trace
from mlflow.tracing.processor.mlflow_v3 import MlflowV3SpanProcessor
from mlflow.tracing.provider import provider
from mlflow.tracing.trace_manager import InMemoryTraceManager
from msgspec import structs
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import NoOpTracer

from scoring.core.outcomes import AgentProfile, Outcome
from scoring.core.steps import Step
from scoring.formats.adk.events import TurnEvents
from scoring.formats.adk.profiles import profiles_in
from scoring.formats.traces.from_spans import read_trace
from scoring.formats.values import plain

# What ADK's own spans, which repeat its events, are marked with.
_ADK_ATTRIBUTES = "gcp.vertex.agent."


class Recording:
    def __init__(self, profiles: dict[str, list[AgentProfile]]) -> None:
        # By the name of the root agent, and shared between calls: listing tools may start an MCP server.
        self.profiles = profiles
        self.events = TurnEvents(live=True)
        self.trace: Trace | None = None

    @contextmanager
    def during(self) -> Iterator[None]:
        token = _recording.set(self)
        try:
            # Naming an experiment keeps MLflow from looking one up in a store.
            with _hooks, mlflow.start_span("call", trace_destination=MlflowExperimentLocation("0")):
                yield
            if self.trace is None:
                raise RuntimeError("MLflow did not record the call. Unset OTEL_SDK_DISABLED, if it is set.")
        finally:
            _recording.reset(token)

    def outcome(self) -> Outcome:
        """Join the Runners' events and the function's own spans, so far, as one turn without the function's result."""
        turn = structs.replace(self.events.turn, output=None, steps=list(self.events.turn.steps))
        agents = [profile for profiles in list(self.profiles.values()) for profile in profiles]
        if self.trace:
            spans = self.trace.data.spans
            spans[:] = [span for span in spans if not any(key.startswith(_ADK_ATTRIBUTES) for key in span.attributes)]
            _, traced = read_trace(self.trace)
            turn.steps = sorted(turn.steps + traced.root.steps[0].steps, key=lambda step: step.started_at or 0)
            turn.seconds, agents = traced.root.seconds, traced.agents + agents
            turn.input_tokens, turn.output_tokens = traced.root.input_tokens, traced.root.output_tokens
        return Outcome(Step(steps=[turn]), agents)


_recording: contextvars.ContextVar[Recording | None] = contextvars.ContextVar("recording", default=None)
_within_runner = contextvars.ContextVar("within_runner", default=False)


class _IntoRecording(SpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        traces = InMemoryTraceManager.get_instance()  # type: ignore[no-untyped-call]
        for span in spans:
            held = traces.pop_trace(span.context.trace_id) if span.parent is None else None
            if held and (recording := _recording.get()):
                # The call's own root is the last to end.
                recording.trace = held.trace
        return SpanExportResult.SUCCESS


_tracers = TracerProvider(sampler=ALWAYS_ON, shutdown_on_exit=False)
_tracers.add_span_processor(MlflowV3SpanProcessor(_IntoRecording(), export_metrics=False))


def _get_tracer(_original: Callable[..., Any], _provider: Any, module: str) -> Any:
    # A Runner's events already tell of its tools and models. Their spans would count them twice.
    return NoOpTracer() if _within_runner.get() else _tracers.get_tracer(module)


def _submit(submit: Callable[..., Any], pool: Any, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    # The work belongs to this call. The pool's threads, which outlive it, do not.
    return contextvars.Context().run(submit, pool, contextvars.copy_context().run, work, *args, **kwargs)


def _start(start: Callable[..., Any], thread: Any) -> None:
    thread.run = functools.partial(contextvars.copy_context().run, thread.run)
    start(thread)


async def _run_async(run_async: Callable[..., Any], runner: Runner, **request: Any) -> AsyncGenerator[Any, None]:
    # An agent that is used as a tool has a Runner of its own, whose calls are that tool's business.
    recording = None if _within_runner.get() else _recording.get()
    if recording and runner.agent.name not in recording.profiles:
        # Some toolsets cannot list their tools outside a turn. That is no fault of the agent's.
        with suppress(Exception):
            agents = await get_agents_dict(runner.agent)
            recording.profiles[runner.agent.name] = profiles_in({name: _as_sent(info) for name, info in agents.items()})
    async with aclosing(run_async(runner, **request)) as events:
        while True:
            token = _within_runner.set(True)
            try:
                event = await anext(events, None)
            finally:
                _within_runner.reset(token)
            if event is None:
                return
            if recording:
                recording.events.add(_as_sent(event))
            yield event


def _as_sent(model: Any) -> Any:
    return plain(model.model_dump(by_alias=True, exclude_none=True))


class _Hooks:
    """Counts the calls under way, including those that have timed out and still run."""

    _PLACES: tuple[tuple[Any, str, Callable[..., Any]], ...] = (
        (type(provider), "get_or_init_tracer", _get_tracer),
        (Runner, "run_async", _run_async),
        (ThreadPoolExecutor, "submit", _submit),
        (threading.Thread, "start", _start),
    )

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._originals: list[Callable[..., Any]] = []

    def __enter__(self) -> None:
        with self._lock:
            self._calls += 1
            if self._calls == 1:
                self._originals = [getattr(owner, name) for owner, name, _ in self._PLACES]
                for (owner, name, hook), original in zip(self._PLACES, self._originals, strict=True):
                    setattr(owner, name, _while_recording(hook, original))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if self._calls == 0:
                for (owner, name, _hook), original in zip(self._PLACES, self._originals, strict=True):
                    setattr(owner, name, original)


def _while_recording(hook: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs) if _recording.get() else original(*args, **kwargs)

    return hooked


_hooks = _Hooks()
