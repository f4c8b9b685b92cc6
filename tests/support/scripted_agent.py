"""The source of the agent.py that `write_agent` writes."""

import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools import ToolContext
from google.genai import types

SETTINGS = {"latency": 0, "log": None, "answers": {}}


class ScriptedModel(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        contents = llm_request.contents
        asked = max(index for index, content in enumerate(contents) if content.role == "user" and content.parts[0].text)
        question = contents[asked].parts[0].text
        step = (len(contents) - asked) // 2
        if step == 0 and SETTINGS["log"]:
            with Path(SETTINGS["log"]).open("a", encoding="utf-8") as log:
                log.write(json.dumps(question) + "\n")
        await asyncio.sleep(SETTINGS["latency"])
        steps = SETTINGS["answers"].get(question, question).split(" | ")
        if step < len(steps):
            yield respond(steps[step])
        else:
            yield respond("say " + json.dumps(contents[-1].parts[0].function_response.response, ensure_ascii=False))


class SpecialistModel(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        yield respond("say The specialist answers.")


def respond(order):
    verb, _, rest = order.partition(" ")
    if verb == "raise":
        raise RuntimeError(rest)
    if verb == "refuse":
        return LlmResponse(error_code=rest, error_message="The model would not answer.")
    if verb == "call":
        calls = (call.split(" ", 2) for call in order.split(" & "))
        parts = [types.Part.from_function_call(name=name, args=json.loads(args)) for _, name, args in calls]
    else:
        parts = [types.Part(text="Let me think.", thought=True), types.Part(text=rest if verb == "say" else order)]
    usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=10, candidates_token_count=3)
    return LlmResponse(content=types.ModelContent(parts), usage_metadata=usage, model_version="scripted-1")


def lookup(city: str) -> dict:
    """The weather in a city."""
    return {"city": city, "weather": "sunny"}


def remember(key: str, value: str, tool_context: ToolContext) -> dict:
    tool_context.state[key] = value
    return {}


def recall(tool_context: ToolContext) -> dict:
    return {"state": tool_context.state.to_dict()}


def history(tool_context: ToolContext) -> dict:
    return {"said": [event.content.parts[-1].text for event in tool_context.session.events[:-2]]}


def show(text: str, tool_context: ToolContext, times: int = 1) -> dict:
    """Ends the turn without another word from the model."""
    tool_context.actions.skip_summarization = True
    return {"shown": text * times}


def variable(name: str) -> dict:
    return {"value": os.environ.get(name), "prefix": sys.prefix}


def fail(key: str) -> dict:
    raise KeyError(os.environ.get(key, key))


def block(until: str, mark: str = "") -> dict:
    """Holds the event loop until a file exists, with a child process beside it."""
    child = subprocess.Popen(["sleep", "600"])
    if mark:
        Path(mark).write_text(f"{os.getpid()} {os.getppid()} {child.pid}")
    while not Path(until).exists():
        time.sleep(0.02)
    child.kill()
    return {}


def chatter(megabytes: int) -> dict:
    """Prints without a line break, and tells how much of it lies in a file."""
    for _ in range(megabytes):
        print("x" * 1_000_000, end="")
    return {"stored": os.fstat(1).st_size}


def die(how: str) -> dict:
    print("Going down.")
    if how == "exit":
        sys.exit("No more.")
    if how == "signal":
        os.kill(os.getpid(), 9)
    os._exit(3)


root_agent = LlmAgent(
    name="scripted",
    model=ScriptedModel(model="scripted"),
    instruction="Follow the script.",
    tools=[lookup, remember, recall, history, show, variable, fail, block, chatter, die],
    sub_agents=[LlmAgent(name="specialist", model=SpecialistModel(model="scripted"), instruction="Know more.")],
)
