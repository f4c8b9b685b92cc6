"""Partial credit for tool calls, in any order."""

from typing import ClassVar

from scoring.core.scores import Score
from scoring.scorers.tools.alignment import AlignedCall
from scoring.scorers.tools.tool_scorer import ToolScorer, score_with_causes


class ToolCallF1(ToolScorer):
    title: ClassVar[str] = "Got the tool calls right"
    activity: ClassVar[str] = "getting the tool calls right"
    about: ClassVar[str] = "Gives credit for each expected tool call, and takes some away for each extra one."
    place: ClassVar[int] = 2

    def score_steps(self, steps: list[AlignedCall]) -> Score:
        counted = [step for step in steps if step.kind != "ignored"]
        matched = sum(step.kind == "matched" for step in counted)
        expected = sum(step.expected is not None for step in counted)
        actual = sum(step.actual is not None for step in counted)
        if matched == expected == actual:
            return Score("scored", 1.0, "Made the expected calls." if matched else "No calls were expected or counted.")
        lead = f"{matched} right, of {expected} expected and {actual} made. "
        return score_with_causes(2 * matched / (expected + actual), steps, lead)
