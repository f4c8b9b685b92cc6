"""A run's headline figures. They are stored with the run, so listing runs reads no results."""

from msgspec import UNSET, Struct, UnsetType


class ScorerSummary(Struct):
    """Counts are of results. Rates are over cases, each averaged over its repeats, and `None` if none was scored."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0
    # Among the failed.
    agent_errors: int = 0
    scored_cases: int = 0
    pass_rate: float | None = None
    interval: tuple[float, float] | None = None
    mean_score: float | None = None
    # The chance that k attempts at a case all pass, for k from 1.
    pass_k: list[float] = []
    # How many cases have k attempts, and so count towards each of those. Only where some cases have too few.
    pass_k_cases: list[int] | UnsetType = UNSET

    @property
    def scored(self) -> int:
        return self.passed + self.failed

    @property
    def total(self) -> int:
        return self.scored + self.errors + self.skipped


Summary = dict[str, ScorerSummary]
