"""What the two tool-call scorers share."""

import re
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from msgspec import structs
from pydantic import AfterValidator, Field

from scoring.core.cases import TRANSFER, ToolCall, UnapprovedCall
from scoring.core.outcomes import call_of
from scoring.core.scores import Score
from scoring.core.spec import Need, ScorerSpec
from scoring.llm.client import JudgeSession
from scoring.scorers.base import Exchange, Scorer
from scoring.scorers.tools.alignment import AlignedCall, align
from scoring.scorers.tools.branches import calls_in_order
from scoring.scorers.tools.causes import tool_causes, tool_explanation
from scoring.scorers.tools.matching import MatchRules

NOT_CAPTURED = (
    "The trace does not hold the tools' arguments and results. Record it again with "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY set for the agent."
)
_NOT_NESTED = (
    "An expected call was not seen, but ADK's events do not show the calls inside a tool. "
    "Run the agent from its folder, or leave out nested=true."
)


def _each_name_once(entries: list[str]) -> list[str]:
    """Sorted, so that two runs that list the same names in another order can be compared."""
    return sorted({name.strip() for entry in entries for name in re.split("[,;]", entry)} - {""})


Names = Annotated[list[str], AfterValidator(_each_name_once)]


class ToolScorer(Scorer):
    needs: ClassVar[Need | None] = "expected_tool_calls"

    args: Literal["exact", "subset", "ignore"] = Field(
        "exact",
        title="Arguments",
        description="exact: the same arguments. subset: the expected ones, and any others. ignore: tool names only.",
    )
    ignore_tools: Names = Field([], title="Tools to ignore", description="Calls to these tools do not count.")
    ignore_arg_names: Names = Field(
        [], title="Arguments to ignore", description="Arguments that may differ, such as a timestamp."
    )
    nested: bool = Field(
        False, title="Count calls inside tools", description="Also the calls of an agent that is used as a tool."
    )

    def spec(self) -> ScorerSpec:
        spec = super().spec()
        # Runs that were stored without this option measure the same as those with it off.
        options = {name: value for name, value in spec.options.items() if name != "nested" or value}
        return structs.replace(spec, options=options)

    @cached_property
    def rules(self) -> MatchRules:
        """The options, as rules for matching calls."""
        return MatchRules.from_options(self.model_dump())

    def score_steps(self, steps: list[AlignedCall]) -> Score:
        """Score a turn from its aligned calls."""
        raise NotImplementedError

    async def score_turn(self, exchange: Exchange, judge: JudgeSession) -> Score:
        expected, actual = exchange.turn.expected_tool_calls or [], exchange.reply.tool_calls
        root = exchange.outcome.root
        if (self.nested or root.source) and exchange.number < len(root.steps):
            actual = list(map(call_of, calls_in_order(root.steps[exchange.number], expected, nested=self.nested)))
        if self._lacks_arguments(expected, actual):
            return Score("error", explanation=f"{NOT_CAPTURED} Or compare names only, with args=ignore.")
        if expected and _identical(expected, actual) and not self.ignore_tools:
            return Score("scored", 1.0, "Made the expected calls.")
        steps = align(expected, actual, self.rules)
        if self.nested and root.source == "events" and _may_be_inside_a_tool(steps):
            return Score("error", explanation=_NOT_NESTED)
        return self.score_steps(steps)

    def _lacks_arguments(self, expected: list[ToolCall], actual: list[ToolCall]) -> bool:
        unknown = {call.name for call in actual if not call.args_captured}
        if not unknown or self.args == "ignore":
            return False
        return any(call.name in unknown and call.name not in self.rules.ignore_tools for call in expected)


def _identical(expected: list[ToolCall], actual: list[ToolCall]) -> bool:
    ran = [None if type(call) is UnapprovedCall else (call.name, call.args) for call in actual]
    return [(call.name, call.args) for call in expected] == ran


def _may_be_inside_a_tool(steps: list[AlignedCall]) -> bool:
    used_a_tool = any(step.actual and step.actual.name != TRANSFER for step in steps)
    return used_a_tool and any(step.kind == "missing" for step in steps)


def score_with_causes(value: float, steps: list[AlignedCall], lead: str = "") -> Score:
    """Make a score with the causes and the explanation that the aligned calls give."""
    causes = tool_causes(steps)
    return Score("scored", value, lead + tool_explanation(steps, causes), causes)
