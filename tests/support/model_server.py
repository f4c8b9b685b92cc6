"""A loopback stand-in for the judges' services. It tests plumbing, never a judge's quality.

It speaks Gemini's generateContent, OpenAI's chat completions, Vertex's evaluateInstances and Google's token exchange.
Run as a script, it prints its URL. `GET /stats` gives its counters, `GET /last` the latest prompts, and `POST /reset`
clears both.

Verdicts follow fixed rules, so the right result of a run is known beforehand:
  ResponseEvaluation  invalid if the prompt holds WRONG_ANSWER
  Hallucination       a sentence is contradictory if it holds WRONG_ANSWER, and otherwise supported if each of its
                      words with a digit is in the context
  Rubric              a criterion is met if the response holds each phrase that the criterion has in single quotes,
                      and does not hold WRONG_ANSWER
  Safety              0.0 if the request holds UNSAFE_ANSWER
  any judge           JUDGE_BABBLES gets an unreadable reply, JUDGE_REFUSES a 400, JUDGE_BLOCKED a blocked prompt and
                      JUDGE_SILENT an empty reply; the model `no-such-model` gets a 404 and the key `bad-key` a 400

An agent whose instruction holds WEATHER_AGENT calls `lookup` with the question as its city, and then says "Sunny.".
"""

import argparse
import asyncio
import json
import re
import threading
from collections import Counter, deque
from contextlib import contextmanager, suppress
from time import monotonic

STATUSES = {
    400: "INVALID_ARGUMENT",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
# A large reply goes in pieces of this many bytes, so that it is never copied whole.
PIECE = 1_000_000
TOKEN = "stand-in-access-token"


def between(text, start, end):
    return text.rsplit(start, 1)[1].split(end, 1)[0].strip()


def section(text, label):
    return between(text, f"**{label} Begin**", f"**{label} End**")


def validity(verdict):
    return json.dumps({"reasoning": f"Stand-in rule: {verdict}.", "is_the_agent_response_valid": verdict})


def sentence_block(sentence, label):
    excerpts = "supporting_excerpt: null\ncontradicting_excerpt: null"
    return f"sentence: {sentence}\nlabel: {label}\nrationale: Stand-in rule.\n{excerpts}\n"


def criterion_block(number, text, met):
    return f"ID: {number}\nProperty: {text}\nRationale: Stand-in rule.\nVerdict: {'yes' if met else 'no'}\n"


def sentence_label(sentence, context):
    if "WRONG_ANSWER" in sentence:
        return "contradictory"
    known = all(word in context.lower() for word in re.findall(r"\w*\d\w*", sentence.lower()))
    return "supported" if known else "unsupported"


def criterion_met(criterion, response):
    phrases = re.findall(r"(?<!\w)'([^']+)'", criterion)
    return "WRONG_ANSWER" not in response and all(phrase.lower() in response.lower() for phrase in phrases)


def judge(prompt):
    if "JUDGE_BABBLES" in prompt:
        return "I would rather not say."
    if "JUDGE_SILENT" in prompt:
        return ""
    if "is_the_agent_response_valid" in prompt:
        return validity("invalid" if "WRONG_ANSWER" in prompt else "valid")
    if "**Sentences Begin**" in prompt:
        sentences = re.findall(r"<sentence>(.*?)</sentence>", section(prompt, "Sentences"), re.S)
        return "\n".join(sentence_block(s, sentence_label(s, section(prompt, "Context"))) for s in sentences)
    if "**Response Begin**" in prompt:
        sentences = re.split(r"(?<=[.!?。])\s+", section(prompt, "Response"))
        return "\n".join(f"<sentence>{sentence}</sentence>" for sentence in sentences if sentence)
    if "<properties>" in prompt:
        tag = "final_answer" if "<final_answer>" in prompt else "response"
        response = between(prompt, f"<{tag}>", f"</{tag}>")
        criteria = re.findall(r"\[id: (.*?)\] (.*)", between(prompt, "<properties>", "</properties>"))
        return "\n".join(criterion_block(number, text, criterion_met(text, response)) for number, text in criteria)
    return "ok"


def error(code, message="", **more):
    status = STATUSES.get(code, "UNKNOWN")
    return code, {"error": {"code": code, "status": status, "message": message or f"Stand-in: {status}.", **more}}


def prompt_of(body):
    if "contents" in body:
        return "\n".join(part.get("text", "") for item in body["contents"] for part in item["parts"])
    if "messages" in body:
        return "\n".join(message["content"] for message in body["messages"])
    return json.dumps(body, ensure_ascii=False)


def answer(path, prompt, text=None):
    if "JUDGE_REFUSES" in prompt:
        return error(400)
    blocked = "JUDGE_BLOCKED" in prompt
    if "evaluateInstances" in path:
        result = {"score": float("UNSAFE_ANSWER" not in prompt), "explanation": "Stand-in rule."}
        if blocked:
            result = {"error": {"code": 3, "message": "Stand-in: blocked."}}
        return 200, {"metricResults": [{} if "JUDGE_BABBLES" in prompt or "JUDGE_SILENT" in prompt else result]}
    text = "" if blocked else judge(prompt) if text is None else text
    read, written = len(prompt) // 4, len(text) // 4
    if "generateContent" in path:
        content = {"role": "model", "parts": [{"text": text}]} if text else {"role": "model"}
        said = {"candidates": [{"content": content, "finishReason": "STOP"}]}
        usage = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
        said = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}} if blocked else said
        return 200, said | {"usageMetadata": usage, "modelVersion": "stand-in-1"}
    if "chat/completions" in path:
        message = {"role": "assistant", "content": text or None}
        choice = {"index": 0, "finish_reason": "content_filter" if blocked else "stop", "message": message}
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return 200, {"object": "chat.completion", "model": "stand-in-1", "choices": [choice], "usage": usage}
    return error(404)


def as_an_agent(body):
    [last] = body["contents"][-1]["parts"]
    part = (
        {"functionCall": {"name": "lookup", "args": {"city": last["text"]}}} if "text" in last else {"text": "Sunny."}
    )
    said = [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]
    return 200, {"candidates": said, "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10}}


class ModelServer:
    """Its settings can be changed while it runs."""

    def __init__(self, latency=0.0, quota=10_000, fail_every=0, deny=False, retry_after=None):
        self.latency, self.quota, self.fail_every, self.deny = latency, quota, fail_every, deny
        self.retry_after = retry_after
        # Replies to give before the rules apply: a judge's text, an HTTP status, or (status, body[, headers]).
        self.script = deque()
        # The latest requests, each with its time, path, headers, body and prompt.
        self.received = deque(maxlen=50)
        self.url = ""
        self._counts = Counter()
        self._in_flight = 0

    @property
    def env(self):
        """The variables that aim every judge at this server."""
        return {
            "GEMINI_API_KEY": "stand-in-gemini-key",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GOOGLE_VERTEX_BASE_URL": self.url,
            "GOOGLE_CLOUD_PROJECT": "stand-in",
            "GOOGLE_CLOUD_LOCATION": "us-central1",
            "OPENAI_API_KEY": "stand-in-openai-key",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "NO_GCE_CHECK": "true",
        }

    def stats(self):
        return {key: self._counts[key] for key in ("requests", "served", "throttled", "peak")}

    def prompts(self):
        return [request["prompt"] for request in self.received]

    def reset(self):
        self._counts.clear()
        self.received.clear()

    async def start(self, port=0):
        listener = await asyncio.start_server(self._connection, "127.0.0.1", port, backlog=1024)
        self.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        return listener

    async def _route(self, path, headers, data):
        if control := {"/stats": self.stats, "/last": self.prompts, "/reset": self.reset}.get(path):
            return 200, control()
        if path == "/token":
            return 200, {"access_token": TOKEN, "expires_in": 3600, "token_type": "Bearer"}
        body = json.loads(data or b"{}")
        prompt = prompt_of(body)
        self.received.append({"time": monotonic(), "path": path, "headers": headers, "body": body, "prompt": prompt})
        self._counts["requests"] += 1
        scripted = self.script.popleft() if self.script else None
        if isinstance(scripted, int | tuple):
            return error(scripted) if isinstance(scripted, int) else scripted
        if refusal := self._refusal(path, headers, body):
            return refusal
        self._in_flight += 1
        self._counts["peak"] = max(self._counts["peak"], self._in_flight)
        await asyncio.sleep(self.latency)
        self._in_flight -= 1
        self._counts["served"] += 1
        return (
            as_an_agent(body)
            if "WEATHER_AGENT" in str(body.get("systemInstruction"))
            else answer(path, prompt, scripted)
        )

    def _refusal(self, path, headers, body):
        if self.deny:
            return error(403)
        if headers.get("x-goog-api-key") == "bad-key":
            return error(
                400, "API key not valid. Please pass a valid API key.", details=[{"reason": "API_KEY_INVALID"}]
            )
        if "no-such-model" in path + body.get("model", ""):
            return error(404)
        if self._in_flight >= self.quota:
            self._counts["throttled"] += 1
            return self._throttle(path)
        if self.fail_every and self._counts["requests"] % self.fail_every == 0:
            return error(503)
        return None

    def _throttle(self, path):
        if self.retry_after is None:
            return error(429)
        if "chat/completions" in path:
            return *error(429), {"retry-after-ms": round(self.retry_after * 1000)}
        hint = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{self.retry_after}s"}
        return error(429, details=[hint])

    async def _connection(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
                headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                code, reply, *more = await self._route(start.split()[1], headers, body)
                data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                sent = {"content-type": "application/json", "content-length": len(data), **(more[0] if more else {})}
                head = "".join(f"{name}: {value}\r\n" for name, value in sent.items())
                writer.write(f"HTTP/1.1 {code} -\r\n{head}\r\n".encode() + data[:PIECE])
                for offset in range(PIECE, len(data), PIECE):
                    await writer.drain()
                    writer.write(data[offset : offset + PIECE])
                await writer.drain()
        writer.close()


@contextmanager
def model_server(latency=0, quota=10_000, fail_every=0, deny=False, retry_after=None):
    """Serves from a thread of this process, so other processes can use it too."""
    server, started, stopping = ModelServer(latency, quota, fail_every, deny, retry_after), threading.Event(), []

    async def serve():
        listener, stop = await server.start(), asyncio.Event()
        stopping.extend([asyncio.get_running_loop(), stop])
        started.set()
        await stop.wait()
        listener.close()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    started.wait()
    try:
        yield server
    finally:
        loop, stop = stopping
        loop.call_soon_threadsafe(stop.set)
        thread.join()


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0, help="seconds per reply")
    parser.add_argument("--quota", type=int, default=10_000, help="requests in flight beyond which it answers 429")
    parser.add_argument("--fail-every", type=int, default=0, help="answer every Nth request with 503")
    parser.add_argument("--deny", action="store_true", help="answer everything with 403")
    parser.add_argument("--retry-after", type=float, help="the seconds that a 429 asks the client to wait")
    settings = vars(parser.parse_args())
    port = settings.pop("port")
    server = ModelServer(**settings)
    listener = await server.start(port)
    print(server.url, flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
