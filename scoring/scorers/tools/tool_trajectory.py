"""Whether the agent made the expected tool calls. Equal to ADK's TrajectoryEvaluator."""

from typing import ClassVar, Literal

from pydantic import Field

from scoring.core.scores import Score
from scoring.scorers.tools.alignment import AlignedCall
from scoring.scorers.tools.tool_scorer import ToolScorer, score_with_causes


class ToolTrajectory(ToolScorer):
    title: ClassVar[str] = "Used the right tools"
    activity: ClassVar[str] = "using the right tools"
    about: ClassVar[str] = "Checks that the agent called the expected tools with the expected arguments."
    place: ClassVar[int] = 1

    match_type: Literal["EXACT", "IN_ORDER", "ANY_ORDER"] = Field(
        "EXACT",
        title="Matching",
        description="EXACT: these calls and no others. IN_ORDER: other calls may come between. "
        "ANY_ORDER: other calls are allowed, and order does not matter.",
    )

    def score_steps(self, steps: list[AlignedCall]) -> Score:
        if any(step.fails for step in steps):
            return score_with_causes(0.0, steps)
        if any(step.kind == "matched" for step in steps):
            return Score("scored", 1.0, "Made the expected calls.")
        if self.match_type == "EXACT":
            return Score("scored", 1.0, "No calls were expected, and none that count were made.")
        return Score("scored", 1.0, f"Nothing was checked: no calls were expected, and {self.match_type} allows any.")
