"""How well each scorer agrees with the labels, and where it does not."""

from dashboard.pages.run.thresholds import as_parameters
from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import panel, show
from scoring.core.labels import Label
from scoring.core.runs import Run
from scoring.services import results, reviews
from scoring.wording.agreement import strength

_DISAGREEMENTS_A_PAGE = 5


def agreement_view(run: Run, given: list[Label]) -> None:
    """Draw how well each scorer agrees with the labels."""
    if not given:
        advice = "Label some answers, and this shows how far each check can be trusted."
        show("basics.empty", "No labels yet", advice, "Label answers", address.here("review", view=None))
        return
    sample_only = address.get("labels") == "sample"
    found = reviews.findings(run, given, sample_only=sample_only)
    other = url("review", run=run.id, view="agreement", labels=None if sample_only else "sample")
    show("review.basis", found, sorted({label.reviewer for label in given}), sample_only, other)
    for number, (scorer, agreed) in enumerate(found.scorers):
        tried = as_parameters({scorer.name: agreed.better_threshold or scorer.threshold})
        with panel(f"agreement_{number}"):
            show("review.agreement", scorer, agreed, strength, url("run", run=run.id, view="scores", threshold=tried))
            if agreed.disagreements:
                pages = address.Pages(len(agreed.disagreements), _DISAGREEMENTS_A_PAGE, f"page{number}")
                attempts = results.attempts_at(run, agreed.disagreements[pages.shown])
                show("review.disagreements", run, scorer, attempts, found)
                pages.controls()
