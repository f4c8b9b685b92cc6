"""What a scorer says about one attempt at a case, and what the judges used to say it."""

from typing import Any, Literal

from msgspec import Struct

from scoring.core.cases import Case
from scoring.core.outcomes import Outcome

# A score this close below a threshold still passes: 0.5 may be computed as 0.4999999999999999.
TOLERANCE = 1e-9

State = Literal["scored", "error", "skipped", "agent_error"]
Status = Literal["passed", "failed", "error", "skipped"]


class Score(Struct, gc=False):
    state: State
    # From 0 to 1. `None` for an error or a skip; 0 for an agent error.
    value: float | None = None
    explanation: str = ""
    # What went wrong, whatever the threshold, as phrases that complete "41 cases …" and that similar
    # failures share word for word. Names of tools and arguments stand in backticks.
    causes: list[str] = []
    # Evidence for the drilldown, as JSON: votes, sentence labels, verdicts per criterion.
    detail: dict[str, Any] = {}

    def status(self, threshold: float) -> Status:
        """Say whether the score passes or fails at a threshold, or does neither."""
        if self.state == "error" or self.state == "skipped":
            return self.state
        passed = self.state == "scored" and self.value is not None and self.value >= lowest_pass(threshold)
        return "passed" if passed else "failed"


def lowest_pass(threshold: float) -> float:
    """Give the lowest score that passes a threshold."""
    return threshold - TOLERANCE


class Attempt(Struct, gc=False):
    """One repeat of one case, as far as it has got."""

    case: Case
    repeat: int
    outcome: Outcome
    # By scorer name.
    scores: dict[str, Score]
    # The case's place in its dataset.
    position: int = 0
    # False, with an empty outcome, until a live agent has answered.
    answered: bool = True


class Usage(Struct):
    """Judge traffic. Costs are in US dollars and leave out the requests whose price is unknown."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    unpriced_requests: int = 0
    cached_replies: int = 0
    saved_cost: float = 0.0
    # The versions that answered, cached replies included.
    model_versions: frozenset[str] = frozenset()

    def __add__(self, other: Usage) -> Usage:
        sums = {
            name: getattr(self, name) + getattr(other, name)
            for name in self.__struct_fields__
            if name != "model_versions"
        }
        return Usage(**sums, model_versions=self.model_versions | other.model_versions)
