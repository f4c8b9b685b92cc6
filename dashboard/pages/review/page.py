"""People label a run's answers, and see how well each scorer agrees with them."""

from dashboard.pages.review.agreement import agreement_view
from dashboard.pages.review.labelling import labelling
from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.services import reviews, runs
from scoring.wording import figures

_RUNS_A_PAGE = 20
_VIEWS = {"label": "Label answers", "agreement": "How the checks agree"}


def page() -> None:
    """Draw the page."""
    if not address.get("run"):
        _choose_run()
        return
    run = runs.get(address.get("run"))
    about = f"{run.spec.experiment} · {run.dataset.label} · {figures.moment(run.created_at)}"
    show("basics.title", f"Review of {run.spec.version}", about, [("Review", url("review"))])
    if run.active or not run.done:
        lead = "This run is still going" if run.active else "This run has no results"
        show("basics.empty", lead, "Come back when it has finished.", "Open the run", url("run", run=run.id))
        return
    view = address.tabs("View", "view", _VIEWS, size="large")
    (labelling if view == "label" else agreement_view)(run, reviews.labels_of(run))


def _choose_run() -> None:
    show("basics.title", "Review", "Say which answers are right, and find out how far each check can be trusted.")
    ready = [run for run in runs.listed() if run.done and not run.active]
    if not ready:
        show("basics.empty", "Nothing to review yet", "Run your agent first.", "Start a run", url("new"))
        return
    text = address.search("Search by version or experiment")
    found = [run for run in ready if address.has_words(f"{run.spec.version} {run.spec.experiment}", text)]
    if not found:
        show("basics.empty", "No run matches", "Try other search words.", "Show all runs", url("review"))
        return
    pages = address.Pages(len(found), _RUNS_A_PAGE)
    show("review.runs", found[pages.shown], reviews.label_counts())
    pages.controls()
