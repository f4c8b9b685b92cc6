"""Records what a Python function does in one call: its MLflow trace, and the steps of any ADK Runner.

The hooks are in place only while a function is being evaluated, and act only within its calls. So the
caller's own tracing goes on as before, and no trace of an evaluated call reaches any MLflow store.
"""

import asyncio
import functools
import threading
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, aclosing, contextmanager
from typing import Any

import mlflow
from google.adk.runners import Runner
from mlflow.entities import MlflowExperimentLocation, Trace
from mlflow.tracing.processor.mlflow_v3 import MlflowV3SpanProcessor
from mlflow.tracing.provider import mlflow_runtime_context, provider
from mlflow.tracing.trace_manager import InMemoryTraceManager
from opentelemetry import context
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import NoOpTracer

from scoring.agents.conversation import Conversation
from scoring.agents.host.descriptions import describe_agents
from scoring.agents.host.recorder import encode_note, recorded_events
from scoring.agents.thread_context import CarriedValue, carried_into_threads
from scoring.core.outcomes import AgentProfile
from scoring.formats.adk.notes import TurnNotes
from scoring.formats.adk.profiles import profiles_in
from scoring.formats.traces.from_spans import read_trace
from scoring.formats.values import parse_json

# What ADK's own spans, which repeat its events, are marked with.
_ADK_ATTRIBUTES = "gcp.vertex.agent."


class Recording:
    """Adds to one turn of a conversation from the agent's threads. It is made and stopped on the run's event loop."""

    def __init__(self, conversation: Conversation, turn: TurnNotes, profiles: dict[str, list[AgentProfile]]) -> None:
        # By the name of the root agent, and shared between calls: listing tools may start an MCP server.
        self.profiles = profiles
        self.trace: Trace | None = None
        self.stopped: Future[None] = Future()
        self._conversation, self._turn = conversation, turn
        self._run_loop = asyncio.get_running_loop()
        self._trace_id = ""
        self._lock = threading.Lock()

    def tell(self, note: bytes) -> None:
        """Take one of the plugin's notes."""
        with self._lock:
            if not self.stopped.done():
                self._conversation.add_note(self._turn, parse_json(note.decode()))

    async def ask_to_retry(self, note: bytes) -> bool:
        """Take the note of a model call that failed. Waits, and then says whether to send the call again."""
        with self._lock:
            if self.stopped.done():
                return False
            waiting = self._conversation.wait_to_retry(parse_json(note.decode()))
            answer = asyncio.run_coroutine_threadsafe(waiting, self._run_loop)
            self.stopped.add_done_callback(lambda _: answer.cancel())
        await asyncio.wait([asyncio.wrap_future(answer)])
        return not answer.cancelled() and answer.result()

    @contextmanager
    def during(self) -> Iterator[None]:
        """Record what runs within, here and in the threads and pools that it uses."""
        token = _recording.set(self)
        try:
            # Naming an experiment keeps MLflow from looking one up in a store.
            with hooks, mlflow.start_span("call", trace_destination=MlflowExperimentLocation("0")) as span:
                self._trace_id = span.trace_id
                yield
            if self.trace is None:
                raise RuntimeError("MLflow did not record the call. Unset OTEL_SDK_DISABLED, if it is set.")
        finally:
            context.detach(token)

    def stop(self) -> None:
        """Add the call's own spans, so far, to the turn. Whatever a call that has timed out still does is left out."""
        with self._lock:
            self.stopped.set_result(None)
        outcome = self._conversation.outcome
        agents = [profile for profiles in list(self.profiles.values()) for profile in profiles]
        if self._turn.has_run:
            outcome.root.source = "plugin"
        if (trace := self._trace_so_far()) and len(spans := trace.data.spans) > 1:
            spans[:] = [span for span in spans if not any(key.startswith(_ADK_ATTRIBUTES) for key in span.attributes)]
            _, traced = read_trace(trace)
            self._turn.add_traced(traced.root)
            agents = traced.agents + agents
        outcome.agents = agents or outcome.agents

    def _trace_so_far(self) -> Trace | None:
        with InMemoryTraceManager.get_instance().get_trace(self._trace_id) as unfinished:  # type: ignore[no-untyped-call]
            return self.trace or (unfinished.to_mlflow_trace() if unfinished else None)


_recording = CarriedValue("recording")
_within_runner = CarriedValue("within_runner")
# By default MLflow keeps its active span in a context of its own, which no thread would inherit.
_mlflow_context = CarriedValue("mlflow_context")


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


def _get_tracer(_original: Callable[..., Any], module: str) -> Any:
    # A Runner's events already tell of its tools and models. Their spans would count them twice.
    return NoOpTracer() if _within_runner.get() else _tracers.get_tracer(module)


def _get_mlflow_context(_original: Callable[..., Any]) -> Any:
    return _mlflow_context.get() or context.Context()


def _set_mlflow_context(_original: Callable[..., Any], value: context.Context) -> Any:
    return _mlflow_context.set(value)


def _restore_mlflow_context(_original: Callable[..., Any], token: Any) -> None:
    # MLflow expects the ValueError for a token of another thread, which `context.detach` would log instead.
    token.var.reset(token)


async def _run_async(run_async: Callable[..., Any], runner: Runner, **request: Any) -> AsyncGenerator[Any]:
    nested, recording = _within_runner.get(), _recording.get()
    if not nested and runner.agent.name not in recording.profiles:
        described = parse_json(encode_note("done", agents=await describe_agents(runner.agent)).decode())
        recording.profiles[runner.agent.name] = profiles_in(described["agents"])
    async with aclosing(recorded_events(recording, run_async, runner, bool(nested), **request)) as events:
        while True:
            _within_runner.set(True)
            try:
                event = await anext(events, None)
            finally:
                # Restoring the whole context would drop the spans that ADK keeps open between events.
                _within_runner.set(nested)
            if event is None:
                return
            yield event


class _Hooks:
    """In place for as long as anyone is within, which includes calls that have timed out and still run."""

    _PLACES: tuple[tuple[Any, str, Callable[..., Any]], ...] = (
        (provider, "get_or_init_tracer", _get_tracer),
        (mlflow_runtime_context, "get_current", _get_mlflow_context),
        (mlflow_runtime_context, "attach", _set_mlflow_context),
        (mlflow_runtime_context, "detach", _restore_mlflow_context),
        (Runner, "run_async", _run_async),
    )

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._undo.enter_context(carried_into_threads(_recording))
                for owner, name, hook in self._PLACES:
                    original = getattr(owner, name)
                    self._undo.callback(setattr, owner, name, original)
                    setattr(owner, name, _while_recording(hook, original))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._undo.close()


def _while_recording(hook: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs) if _recording.get_or_inherit() else original(*args, **kwargs)

    return hooked


hooks = _Hooks()
