"""A script in place of a language model. Like one, it sees only its instruction, its tools and the conversation."""

from collections.abc import AsyncGenerator, Container
from dataclasses import replace
from typing import Any

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from scoredeck.demo.travel.habits import Habits, habits_from
from scoredeck.demo.travel.phrases import say
from scoredeck.demo.travel.planning import TRANSFER, Call, Instead, plan
from scoredeck.demo.travel.reading import Request, read

_CHARACTERS_IN_A_TOKEN = 4
# How ADK begins its account of what another agent did.
_HEARSAY = "For context:"


class ScriptedModel(BaseLlm):
    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        instruction = str(llm_request.config.system_instruction)
        habits = habits_from(instruction)
        step = _next_step(*_follow(llm_request.contents, habits), habits, llm_request.tools_dict)
        part = types.Part.from_function_call(name=step.tool, args=step.args) if isinstance(step, Call) else step
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=_tokens(instruction, *_everything_read(llm_request)),
            candidates_token_count=_tokens(step),
        )
        yield LlmResponse(content=types.ModelContent(part), model_version=self.model, usage_metadata=usage)


def _everything_read(request: LlmRequest) -> list[Any]:
    parts = (part for content in request.contents for part in content.parts or [])
    said = [
        part.text or (call.args if (call := part.function_call) else getattr(part.function_response, "response", ""))
        for part in parts
    ]
    return [*said, *((name, tool.description) for name, tool in request.tools_dict.items())]


def _tokens(*texts: Any) -> int:
    return sum(len(str(text)) for text in texts) // _CHARACTERS_IN_A_TOKEN + 1


def _follow(contents: list[types.Content], habits: Habits) -> tuple[Request, list[dict[str, Any]]]:
    """What is being asked, and what the tools have answered since."""
    request = Request("en")
    results: list[dict[str, Any]] = []
    for content in contents:
        for part in content.parts or []:
            if (part.text or "").startswith(_HEARSAY):
                break
            if part.function_response and part.function_response.name != TRANSFER:
                results.append(part.function_response.response or {})
            elif part.text and content.role == "user":
                asked = read(part.text, habits)
                # "Book it" means the flight that was just found.
                offered = results[-1].get("flight") if results else None
                earlier = replace(request, flight=offered or request.flight)
                request = asked.after(earlier) if habits.remembers else asked
                results = []
    return request, results


def _next_step(request: Request, results: list[dict[str, Any]], habits: Habits, tools: Container[str]) -> Call | str:
    language = request.language
    if language not in habits.languages:
        return say("unknown", "en", {})
    try:
        calls = plan(request, habits, tools)
    except Instead as phrase:
        return say(str(phrase), language, {})
    error = results[-1].get("error") if results else None
    if error == "service_down" and len(results) == 1:
        return calls[0]
    if error:
        return say(error, language, calls[min(len(results), len(calls)) - 1].args)
    if len(results) < len(calls):
        return calls[len(results)]
    # Of a booking that was looked up and then cancelled, only the cancelling is news.
    done = [(call, result) for call, result in zip(calls, results, strict=True) if call.tool == calls[-1].tool]
    return " ".join(
        say("late" if result.get("minutes_late") else call.tool, language, call.args | result) for call, result in done
    )
