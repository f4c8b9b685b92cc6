"""Partial credit for tool calls, in any order."""

from typing import ClassVar

from scoring.analysis.tool_diff import Step
from scoring.scorers.tool_scorer import ToolScorer, explained
from scoring.scores import Score


class ToolCallF1(ToolScorer):
    title: ClassVar[str] = "Got the tool calls right"
    activity: ClassVar[str] = "getting the tool calls right"
    about: ClassVar[str] = "Gives credit for each expected tool call, and takes some away for each extra one."
    place: ClassVar[int] = 2

    def score_steps(self, steps: list[Step]) -> Score:
        counted = [step for step in steps if step.kind != "ignored"]
        matched = sum(step.kind == "matched" for step in counted)
        expected = sum(step.expected is not None for step in counted)
        actual = sum(step.actual is not None for step in counted)
        if matched == expected == actual:
            return Score("scored", 1.0, "Made the expected calls." if matched else "No calls were expected or counted.")
        lead = f"{matched} right, of {expected} expected and {actual} made. "
        return explained(2 * matched / (expected + actual), steps, lead)
