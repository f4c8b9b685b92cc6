"""Rules in place of a language model. Like one, it sees only its instructions and the conversation."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from scoredeck.demo.travel.faults import Fault
from scoredeck.demo.travel.phrases import say
from scoredeck.demo.travel.planning import Call, Instead, plan
from scoredeck.demo.travel.reading import Request, read


class RuleBasedModel(BaseLlm):
    faults: Fault

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        home = read(str(llm_request.config.system_instruction), self.faults).cities
        step = self._next_step(*self._follow(llm_request.contents), home[0] if home else None)
        part = types.Part.from_function_call(name=step.tool, args=step.args) if isinstance(step, Call) else step
        yield LlmResponse(content=types.ModelContent(part), model_version=self.model)

    def _follow(self, contents: list[types.Content]) -> tuple[Request, list[dict[str, Any]]]:
        """What is being asked, and what the tools have answered since."""
        request = Request("en")
        results: list[dict[str, Any]] = []
        for content in contents:
            for part in content.parts or []:
                if part.function_response:
                    results.append(part.function_response.response or {})
                elif part.text and content.role == "user":
                    asked = read(part.text, self.faults)
                    # "Book it" means the flight that was just found.
                    offered = results[-1].get("flight") if results else None
                    earlier = replace(request, flight=offered or request.flight)
                    request = asked if Fault.FORGETS_EARLIER_TURNS in self.faults else asked.after(earlier)
                    results = []
        return request, results

    def _next_step(self, request: Request, results: list[dict[str, Any]], home: str | None) -> Call | str:
        language = request.language
        if language == "zh" and Fault.KNOWS_NO_CHINESE in self.faults:
            return say("unknown", "en", {})
        try:
            calls = plan(request, home, self.faults)
        except Instead as phrase:
            return say(str(phrase), language, {})
        error = results[-1].get("error") if results else None
        if error == "service_down" and len(results) == 1:
            return calls[0]
        if error and not (Fault.TRUSTS_EVERY_RESULT in self.faults and error == "unknown_flight"):
            return say(error, language, calls[min(len(results), len(calls)) - 1].args)
        if len(results) < len(calls):
            return calls[len(results)]
        # Of a booking that was looked up and then cancelled, only the cancelling is news.
        done = [(call, result) for call, result in zip(calls, results, strict=True) if call.tool == calls[-1].tool]
        return " ".join(
            say("late" if result.get("minutes_late") else call.tool, language, call.args | result)
            for call, result in done
        )
