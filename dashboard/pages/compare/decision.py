"""The decision that a page leads with, and the cases behind it."""

from collections.abc import Mapping

from dashboard.pages.compare.settling import offer_to_settle
from dashboard.pages.run.thresholds import as_parameters
from dashboard.views.urls import Parameter, url
from dashboard.widgets.page import show
from scoring.services.comparisons import BreakGroup
from scoring.services.decisions import ChangedCase, Decision


def lead_with(decision: Decision, thresholds: Mapping[str, float] | None = None, *, on_compare: bool = False) -> None:
    """Draw a decision with links into Compare, and the button that settles it."""
    run, comparison = decision.run, decision.comparison
    both: dict[str, Parameter] = {
        "baseline": comparison.baseline.id if comparison else None,
        "candidate": run.id,
        "threshold": as_parameters(thresholds or {}),
    }

    def cases_of(group: BreakGroup) -> str:
        return url("compare", **both, scorer=group.scorer.name, cause=group.cause)

    href = url("compare", **both) if comparison and not on_compare else None
    show("decisions.card", decision, href, cases_of, url("rules", experiment=run.spec.experiment))
    if comparison:
        offer_to_settle(decision, comparison)


def tried_cases(decision: Decision, thresholds: Mapping[str, float]) -> None:
    """Draw what several tries have shown of the cases that changed, each linked to the new version's tries."""

    def tries_of(case: ChangedCase) -> str:
        return url("case", run=case.run, case=case.position + 1, threshold=as_parameters(thresholds))

    if decision.was_tried_again:
        show("basics.heading", "Really broken, or flaky?", decision.about_changed_cases)
        show("decisions.changed_cases", decision, tries_of)
