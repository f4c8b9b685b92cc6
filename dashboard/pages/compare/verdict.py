"""The verdict that a page leads with, linked to the comparison behind it."""

from dashboard.views.urls import url
from dashboard.widgets.page import show
from scoring.services.comparisons import BreakGroup, RunComparison


def lead_with(comparison: RunComparison, thresholds: list[str] | None = None) -> None:
    """Draw a comparison's verdict, with links into Compare."""
    both = {"baseline": comparison.baseline.id, "candidate": comparison.candidate.id, "threshold": thresholds}

    def cases_of(group: BreakGroup) -> str:
        return url("compare", **both, scorer=group.scorer.name, cause=group.cause)

    show("comparisons.verdict", comparison, url("compare", **both), cases_of)
