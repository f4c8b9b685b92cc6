"""The spans of an MLflow trace as a tree, and what one span says."""

import json
import re
from pathlib import PureWindowsPath
from typing import Any

from msgspec import Struct

from scoring.core.redaction import redact
from scoring.core.text import readable

INPUTS = "mlflow.spanInputs"
OUTPUTS = "mlflow.spanOutputs"
KIND = "mlflow.spanType"
MODEL_NAME = "mlflow.llm.model"
USAGE = "mlflow.chat.tokenUsage"
AGENT_NAME = "gen_ai.agent.name"
# A step's fields, and MLflow's names for them within `USAGE`.
TOKENS = {"input_tokens": "input_tokens", "output_tokens": "output_tokens", "cached_tokens": "cache_read_input_tokens"}

# Spans that lie deeper are kept, higher up.
_MAX_DEPTH = 60
_MAX_ANCESTORS = 200
_LONGEST_TRACEBACK = 8000
# ADK adds this span around parallel calls, each of which has its own.
_MERGED_TOOLS = "(merged tools)"
_FRAME = re.compile(r'^[ |]*File "(.+)", line (\d+)', re.MULTILINE)
_LIBRARY = re.compile(r"(?:site|dist)-packages|[/\\]lib[/\\](?:python3|asyncio|concurrent|contextlib)|^<frozen", re.I)


class Span(Struct, eq=False):
    name: str
    attributes: dict[str, Any] = {}
    # Empty unless it ended in an error.
    error: str = ""
    traceback: str = ""
    parent: Span | None = None
    children: list[Span] = []
    within_tool: bool = False
    started_at: float | None = None
    seconds: float | None = None

    def get(self, key: str) -> Any:
        """Return an attribute, decoded if it is JSON text."""
        return decoded(self.attributes.get(key))

    @property
    def kind(self) -> Any:
        """MLflow's type for the span, such as TOOL."""
        return self.get(KIND)

    @property
    def is_model(self) -> bool:
        return self.kind in ("LLM", "CHAT_MODEL")

    @property
    def is_tool(self) -> bool:
        return bool(self.kind == "TOOL" and self.get("gen_ai.tool.name") != _MERGED_TOOLS)

    @property
    def agent(self) -> str:
        """The name of the agent that the span, or else its parent, belongs to."""
        return str(self.get(AGENT_NAME) or (self.parent and self.parent.get(AGENT_NAME)) or "agent")

    @property
    def raised_at(self) -> str:
        """The last place in its traceback that is in no library, as "tools.py, line 12"."""
        # Tracebacks of the errors that led to this one come first.
        own = self.traceback.rpartition("Traceback (most recent call last):")[2]
        frames = [(file, line) for file, line in _FRAME.findall(own) if not _LIBRARY.search(file)]
        return f"{PureWindowsPath(frames[-1][0]).name}, line {frames[-1][1]}" if frames else ""


def decoded(value: Any) -> Any:
    """Decode an attribute. MLflow keeps them as JSON text, apart from some that other tracers wrote."""
    try:
        return json.loads(value) if isinstance(value, str | bytes) else value
    except ValueError, RecursionError:
        return value


def tokens_in(usage: Any) -> dict[str, int]:
    """Read MLflow's token usage, by a step's names for the counts."""
    counts = {ours: usage.get(theirs) for ours, theirs in TOKENS.items()} if isinstance(usage, dict) else {}
    return {name: int(count) for name, count in counts.items() if isinstance(count, int | float) and 0 <= count < 2**31}


def read_spans(documents: list[dict[str, Any]]) -> tuple[list[Span], list[Span]]:
    """Read all spans, and those within no other, as they started. The second name of each field is MLflow 2's."""
    documents = sorted(documents, key=lambda span: int(span.get("start_time_unix_nano", span.get("start_time")) or 0))
    by_id = {document.get("span_id") or document["context"]["span_id"]: document for document in documents}
    spans = {span_id: _span(document) for span_id, document in by_id.items()}
    lost_parent = Span("")
    for span, document in zip(spans.values(), by_id.values(), strict=True):
        if parent_id := document.get("parent_span_id") or document.get("parent_id"):
            # A parent that never arrived must not make its child pass for the root.
            span.parent = spans.get(parent_id, lost_parent)
            span.within_tool = span.parent.within_tool or span.parent.kind == "TOOL"
    outermost: list[Span] = []
    for span in spans.values():
        above = [ancestor for ancestor in _ancestors(span) if ancestor is not lost_parent][-_MAX_DEPTH:]
        (above[0].children if above else outermost).append(span)
    return list(spans.values()), outermost


def _span(document: dict[str, Any]) -> Span:
    span, status = Span(document["name"], document.get("attributes") or {}), document.get("status") or {}
    if started := document.get("start_time_unix_nano", document.get("start_time")):
        ended = document.get("end_time_unix_nano", document.get("end_time"))
        span.started_at, span.seconds = int(started) / 1e9, (int(ended) - int(started)) / 1e9 if ended else None
    message = status.get("message") or document.get("status_message")
    if message or "ERROR" in str(status.get("code", document.get("status_code"))):
        events = [event for event in document.get("events") or [] if event.get("name") == "exception"]
        raised = events[-1].get("attributes") or {} if events else {}
        told = ": ".join(filter(None, (readable(raised.get(f"exception.{key}")) for key in ("type", "message"))))
        span.error = redact(readable(message) or told or "The step ended in an error.")
        span.traceback = redact(readable(raised.get("exception.stacktrace")))[-_LONGEST_TRACEBACK:]
    return span


def _ancestors(span: Span) -> list[Span]:
    """The nearest first. None for a span whose line of parents does not end, as in a loop."""
    found: list[Span] = []
    while span.parent and len(found) < _MAX_ANCESTORS:
        found.append(span := span.parent)
    return [] if span.parent else found
