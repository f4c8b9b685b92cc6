"""ADK's evaluators write every prompt and read every verdict. Their private parts are used here and nowhere else.

Importing this module takes a second, so scorers do it when they first need a judge.
"""

import copy
import json
import logging
import re
from collections.abc import AsyncIterator, Sequence
from functools import cache, lru_cache
from typing import Any

from google.adk.evaluation import hallucinations_v1, rubric_based_evaluator
from google.adk.evaluation.app_details import AgentDetails, AppDetails
from google.adk.evaluation.eval_case import Invocation, InvocationEvent, InvocationEvents
from google.adk.evaluation.eval_metrics import EvalMetric, RubricsBasedCriterion
from google.adk.evaluation.eval_rubrics import Rubric, RubricContent
from google.adk.evaluation.final_response_match_v2 import FinalResponseMatchV2Evaluator
from google.adk.evaluation.rubric_based_final_response_quality_v1 import RubricBasedFinalResponseQualityV1Evaluator
from google.adk.evaluation.rubric_based_tool_use_quality_v1 import RubricBasedToolUseV1Evaluator
from google.adk.models.llm_response import LlmResponse
from google.genai.types import Content, FunctionCall, FunctionResponse, Part

from scoring.core.outcomes import AgentProfile, Reply

# A model that gets stuck writes blanks or tags without end. ADK's patterns take quadratic time over those, and hold
# the event loop meanwhile, so they are dropped before it reads a reply.
_ENDLESS_BLANKS = re.compile(r"(?<!\s)\s{200,}")

# They log each unreadable reply in full. Scoredeck reports it in the result.
for _module in (hallucinations_v1, rubric_based_evaluator):
    _module.logger.setLevel(logging.ERROR)


def validity_prompt(question: str, answer: str, expected: str) -> str:
    """Write the prompt that asks whether an answer means what the expected one does."""
    invocations = (Invocation(user_content=_text(question), final_response=_text(text)) for text in (answer, expected))
    return str(_evaluator(FinalResponseMatchV2Evaluator).format_auto_rater_prompt(*invocations))


def read_validity(reply: str) -> float | None:
    """Read a reply to `validity_prompt` as 1 or 0. `None` if it holds no verdict."""
    score: float | None = (
        _evaluator(FinalResponseMatchV2Evaluator).convert_auto_rater_response_to_score(_response(reply)).score
    )
    return score


class RubricJudge:
    def __init__(self, criteria: Sequence[str], on_tools: bool) -> None:
        kind = RubricBasedToolUseV1Evaluator if on_tools else RubricBasedFinalResponseQualityV1Evaluator
        self._evaluator = _evaluator(kind, tuple(criteria))
        self._ids = [rubric.rubric_id for rubric in self._evaluator.get_effective_rubrics_list()]

    def prompt(self, question: str, reply: Reply, agents: Sequence[AgentProfile]) -> str:
        """Write the prompt that asks for a verdict on each criterion."""
        invocation = _invocation(question, reply, agents, number_calls=True)
        return str(self._evaluator.format_auto_rater_prompt(invocation, None))

    def read(self, reply: str) -> list[tuple[float, str]] | None:
        """Read a score and a reason for each criterion. Of two verdicts on one criterion, the last stands."""
        reply = _ENDLESS_BLANKS.sub(lambda blanks: "\n" if "\n" in blanks[0] else " ", reply)
        found = self._evaluator.convert_auto_rater_response_to_score(_response(reply))
        if found.score is None:
            return None
        verdicts = {s.rubric_id: (s.score, s.rationale or "") for s in found.rubric_scores if s.score is not None}
        return [verdicts[rubric_id] for rubric_id in self._ids]


def segmenting_prompt(answer: str) -> str:
    """Write the prompt that asks for an answer to be cut into sentences."""
    return str(_grounding().segmenter_prompt.format(response=answer))


def read_sentences(reply: str) -> list[str]:
    """Read the sentences in a reply to `segmenting_prompt`."""
    closed, last_tag, _ = reply.rpartition("</sentence>")
    return hallucinations_v1._parse_sentences(closed + last_tag)


def grounding_prompt(question: str, reply: Reply, agents: Sequence[AgentProfile], sentences: Sequence[str]) -> str:
    """Write the prompt that asks whether the evidence supports each sentence."""
    (step,) = _grounding()._get_steps_to_evaluate(_invocation(question, reply, agents, number_calls=False))
    return str(_grounding().sentence_validator_prompt.format(context=step.context, sentences=_tagged(sentences)))


async def read_grounding(sentences: Sequence[str], reply: str) -> tuple[float, list[tuple[str, bool, str]]] | None:
    """Read the share of supported sentences, and for each its label, whether that is support, and the reason.

    ADK checks a reply only within the method that makes both requests, so the two replies are played back to it.
    """
    evaluator = copy.copy(_grounding())
    evaluator._judge_model = _Playback(_tagged(sentences), reply)
    score, blocks = await evaluator._evaluate_nl_response("", "")
    if score is None:
        return None
    labels = [(block["label"].strip("` \n").lower(), block["rationale"]) for block in json.loads(blocks)]
    return float(score), [(label, label in hallucinations_v1._POSITIVE_LABELS, reason) for label, reason in labels]


class _Playback:
    def __init__(self, *replies: str) -> None:
        self._replies = iter(replies)

    async def generate_content_async(self, _: object) -> AsyncIterator[LlmResponse]:
        yield _response(next(self._replies))


@lru_cache(maxsize=64)
def _evaluator(kind: type, criteria: tuple[str, ...] = ()) -> Any:
    """An evaluator with no model of its own: Scoredeck's client makes the requests."""
    rubrics = [
        Rubric(rubric_id=str(number), rubric_content=RubricContent(text_property=text))
        for number, text in enumerate(criteria, 1)
    ]
    criterion = RubricsBasedCriterion(threshold=1, rubrics=rubrics)
    without_model = type(kind.__name__, (kind,), {"_setup_auto_rater": lambda _: None})
    evaluator = without_model(EvalMetric(metric_name=kind.__name__, criterion=criterion))
    if rubrics:
        evaluator.create_effective_rubrics_list(None)
    return evaluator


@cache
def _grounding() -> Any:
    return _evaluator(hallucinations_v1.HallucinationsV1Evaluator)


def _invocation(question: str, reply: Reply, agents: Sequence[AgentProfile], number_calls: bool) -> Invocation:
    """The rubric judges pair calls with results by id. To the judge of facts, an id is one more number to trust."""
    if not agents and reply.tool_calls:
        # Without a profile ADK tells the judge that the agent has no tools.
        names = dict.fromkeys(call.name for call in reply.tool_calls)
        agents = [AgentProfile("agent", tools=[{"name": name} for name in names])]
    # The rubric judge is shown the instructions of the events' author.
    author = next((a.name for a in agents if [a.name] == reply.transfers[-1:]), agents[0].name if agents else "agent")
    parts = []
    for number, call in enumerate(reply.tool_calls):
        call_id = f"call-{number}" if number_calls else None
        args = call.args if call.args_captured else None
        parts.append([Part(function_call=FunctionCall(id=call_id, name=call.name, args=args))])
        if call.result is not None:
            result = call.result if isinstance(call.result, dict) else {"result": call.result}
            parts[-1].append(Part(function_response=FunctionResponse(id=call_id, name=call.name, response=result)))
    events = [InvocationEvent(author=author, content=Content(parts=step)) for step in parts or [[]]]
    details = {
        agent.name: AgentDetails(
            name=agent.name,
            instructions=agent.instructions,
            tool_declarations=[{"function_declarations": agent.tools}] if agent.tools else [],
        )
        for agent in agents
    }
    return Invocation(
        user_content=_text(question),
        final_response=_text(reply.answer),
        intermediate_data=InvocationEvents(invocation_events=events),
        app_details=AppDetails(agent_details=details) if details else None,
    )


def _tagged(sentences: Sequence[str]) -> str:
    return "\n".join(f"<sentence>{sentence}</sentence>" for sentence in sentences)


def _text(text: str) -> Content:
    return Content(parts=[Part(text=text)])


def _response(text: str) -> LlmResponse:
    return LlmResponse(content=_text(text))
