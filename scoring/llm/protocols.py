"""Requests, replies and refusals of Gemini, OpenAI-compatible servers and Vertex AI's evaluation service."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
from msgspec import Struct

from scoring.core.redaction import redact
from scoring.core.text import shorten
from scoring.llm.endpoints import Endpoint
from scoring.llm.failures import JudgeError, JudgeStopped, Throttled, Unavailable

# A service that asks for a longer wait has run out for the hour or the day.
LONGEST_WAIT = 120.0
# The statuses that ADK retries, less 429.
RETRIED_STATUSES = frozenset({408, 500, 502, 503, 504, 529})
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)|invalid_api_key")
_NO_MODEL = re.compile(r"model_not_found|unexpected model name|invalid model", re.IGNORECASE)
_NO_QUOTA = re.compile(r"insufficient_quota|PerDay")
_THINKING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')


class Answer(Struct):
    text: str
    version: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    # Why the text cannot be used. Such a reply is still paid for.
    problem: str = ""


def prompt_request(endpoint: Endpoint, prompt: str) -> bytes:
    """Encode a prompt as the endpoint's request body."""
    if endpoint.protocol == "openai":
        return msgspec.json.encode({"model": endpoint.model, "messages": [{"role": "user", "content": prompt}]})
    return msgspec.json.encode({"contents": [{"parts": [{"text": prompt}], "role": "user"}], "generationConfig": {}})


def safety_request(endpoint: Endpoint, question: str, answer: str) -> bytes:
    """Encode a question and its answer as the request body that ADK's safety_v1 sends."""
    asked, answered = {"parts": [{"text": question}]}, {"parts": [{"text": answer}]}
    events = [{"author": "user", "content": asked}, {"author": "model", "content": answered}]
    instance = {
        "prompt": {"contents": {"contents": [asked]}},
        "response": {"contents": {"contents": [answered]}},
        "agent_eval_data": {"turns": [{"turn_index": 0, "turn_id": "turn_0", "events": events}]},
    }
    metric = {"predefined_metric_spec": {"metric_spec_name": endpoint.model, "metric_spec_parameters": None}}
    return msgspec.json.encode({"metrics": [metric], "instance": instance})


def key_headers(endpoint: Endpoint) -> dict[str, str]:
    """Return the header that carries the endpoint's API key, if it has one."""
    if not endpoint.key:
        return {}
    if endpoint.protocol == "openai":
        return {"Authorization": f"Bearer {endpoint.key}"}
    return {"x-goog-api-key": endpoint.key}


def read_answer(endpoint: Endpoint, body: bytes) -> Answer:
    """Decode a reply's body. Raises `Unavailable` if it is not a model's reply."""
    reader = {"gemini": _gemini_answer, "openai": _openai_answer, "safety": _safety_answer}[endpoint.protocol]
    try:
        return reader(msgspec.json.decode(body))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Unavailable(f"What {endpoint!r} sent is not a model's reply. Check the base URL.") from error


def _gemini_answer(reply: dict[str, Any]) -> Answer:
    if not reply.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
        raise LookupError
    candidate = (reply.get("candidates") or [{}])[0]
    parts = candidate.get("content", {}).get("parts", [])
    text = "\n".join(part["text"] for part in parts if part.get("text") and not part.get("thought"))
    usage = reply.get("usageMetadata", {})
    written = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
    reason = reply.get("promptFeedback", {}).get("blockReason") or candidate.get("finishReason", "STOP")
    problem = _problem(text, "" if reason == "STOP" else reason)
    return Answer(text, reply.get("modelVersion", ""), usage.get("promptTokenCount", 0), written, problem)


def _openai_answer(reply: dict[str, Any]) -> Answer:
    choice = (reply["choices"] or [{}])[0]
    message = choice.get("message") or {}
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part["text"] for part in content if part.get("type") == "text")
    # Local reasoning models think aloud first, and a verdict that they only consider must not be read as theirs.
    text = _THINKING.sub("", content)
    reason = "refusal" if message.get("refusal") else choice.get("finish_reason")
    usage = reply.get("usage") or {}
    problem = _problem(text, reason if reason in ("refusal", "length", "content_filter") else "")
    tokens = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    return Answer(text, reply.get("model") or "", *tokens, problem)


def _safety_answer(reply: dict[str, Any]) -> Answer:
    result = reply["metricResults"][0]
    error = result.get("error", {})
    problem = f"Vertex AI could not score this: {error.get('message', error)}" if error else ""
    return Answer(msgspec.json.encode(result).decode(), problem=problem)


def _problem(text: str, reason: str) -> str:
    if reason in ("MAX_TOKENS", "length"):
        return "The judge's reply was cut off at its length limit."
    if reason:
        return f"The judge's service blocked the request or its reply ({reason})."
    return "" if text.strip() else "The judge's reply was empty."


def refusal(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: bytes) -> JudgeError:
    """Turn a status other than 200 into its error: try again, give up on this request, or give up on all."""
    text = body[:20_000].decode(errors="replace")
    said = f"{endpoint!r} answered HTTP {status}: {_message(text)}"
    wait = _retry_hint(headers, text)
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(text)):
        return JudgeStopped(f"The judge refused the credentials. Check {endpoint.credentials}. {said}")
    if status in (404, 405) or 300 <= status < 400 or (status == 400 and _NO_MODEL.search(text)):
        return JudgeStopped(f"The judge was not found. Check the model's name and the base URL. {said}")
    if status == 402 or (status == 400 and "FAILED_PRECONDITION" in text):
        return JudgeStopped(f"This account cannot use the judge. Check its billing and region. {said}")
    if status == 429:
        if _NO_QUOTA.search(text) or (wait or 0) > LONGEST_WAIT:
            return JudgeStopped(f"The judge's quota is used up. Resume when there is more. {said}")
        return Throttled(f"The judge keeps asking for fewer requests. Check its quota. {said}", wait)
    if status in RETRIED_STATUSES:
        return Unavailable(f"The judge is unavailable. {said}", wait and min(wait, LONGEST_WAIT))
    return JudgeError(f"The judge refused this request. {said}")


def _message(text: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        error = msgspec.json.decode(text)["error"]
        text = str(error if isinstance(error, str) else error["message"])
    return shorten(redact(text), 240) or "no message"


def _retry_hint(headers: Mapping[str, str], text: str) -> float | None:
    """Gemini puts its hint in the body, OpenAI in milliseconds, and HTTP in seconds or as a date."""
    with suppress(ValueError):
        if delay := _RETRY_DELAY.search(text):
            return float(delay[1])
        if milliseconds := headers.get("retry-after-ms"):
            return float(milliseconds) / 1000
        if after := headers.get("retry-after"):
            return (
                float(after) if after[0].isdigit() else max(parsedate_to_datetime(after).timestamp() - time.time(), 0)
            )
    return None
