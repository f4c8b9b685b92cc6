"""A scripted ADK agent that sends its traces over OTLP: `traced_agent.py SERVER MODE=EXPERIMENT_ID...`."""

import asyncio
import os
import sys

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
SCHEMA = "ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN"
OLDER_CAPTURE = "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS"
FEATURES = "ADK_EXPERIMENTAL_TELEMETRY_FEATURES"
MODES = {
    "captured": {CAPTURE: "SPAN_ONLY"},
    "thoughts-marked": {CAPTURE: "SPAN_ONLY", FEATURES: "reasoning"},
    "older": {SCHEMA: "1"},
    "uncaptured": {},
    "older-uncaptured": {SCHEMA: "1", OLDER_CAPTURE: "false"},
}
SESSIONS = {
    "trip": ["Plan a trip to 東京"],
    "chat": ["Hello", "Weather in Oslo?"],
    "receipt": ["Show my receipt"],
    "broken": ["Break"],
}


def weather(city: str) -> dict:
    """Today's weather."""
    return {"sky": f"clear in {city}"}


def clock() -> str:
    """The time."""
    return "09:00"


def receipt(order: int, tool_context) -> dict:
    """An order's receipt, shown as it is."""
    tool_context.actions.skip_summarization = True
    return {"total": 12}


def book(city: str) -> dict:
    """Book a flight."""
    return {"booked": True}


def call(name, **args):
    return types.Part.from_function_call(name=name, args=args)


def say(text):
    return [types.Part(text="Let me think.", thought=True), types.Part(text=text)]


AFTER = {
    "Plan a trip to 東京": lambda: [types.Part(text="Checking."), call("weather", city="東京"), call("clock")],
    "clock": lambda: [call("transfer_to_agent", agent_name="booker")],
    "book": lambda: say("Booked: 東京."),
    "Hello": lambda: say("Hello there."),
    "Weather in Oslo?": lambda: [call("weather", city="Oslo")],
    "weather": lambda: say("It is clear."),
    "Show my receipt": lambda: [call("receipt", order=7)],
}


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts[-1]
        cue = last.function_response.name if last.function_response else last.text
        if cue == "Break":
            raise RuntimeError("The model is away")
        parts = AFTER[cue]() if cue in AFTER else [call("book", city="東京")]
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=10, candidates_token_count=2, thoughts_token_count=1
        )
        yield LlmResponse(content=types.Content(role="model", parts=parts), usage_metadata=usage, finish_reason="STOP")


async def converse():
    model = Scripted(model="scripted")
    booker = LlmAgent(name="booker", model=model, instruction="Book flights.", tools=[book])
    agent = LlmAgent(
        name="desk", model=model, instruction="Help travellers.", tools=[weather, clock, receipt], sub_agents=[booker]
    )
    runner = InMemoryRunner(agent, app_name="travel")
    for questions in SESSIONS.values():
        session = await runner.session_service.create_session(app_name="travel", user_id="user")
        for question in questions:
            message = types.Content(role="user", parts=[types.Part(text=question)])
            try:
                async for _ in runner.run_async(user_id="user", session_id=session.id, new_message=message):
                    pass
            except RuntimeError:
                assert question == "Break"


def main(server, *targets):
    finished = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(finished))
    trace.set_tracer_provider(provider)
    for mode, experiment_id in (target.split("=") for target in targets):
        for name in (CAPTURE, SCHEMA, OLDER_CAPTURE, FEATURES):
            os.environ.pop(name, None)
        os.environ.update(MODES[mode])
        asyncio.run(converse())
        headers = {"x-mlflow-experiment-id": experiment_id}
        OTLPSpanExporter(f"{server}/v1/traces", headers=headers, timeout=120).export(finished.get_finished_spans())
        finished.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
