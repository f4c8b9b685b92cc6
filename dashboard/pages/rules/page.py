"""What a version of one experiment must meet to ship."""

import streamlit as st

from dashboard.pages.rules.form import rules_form
from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.core.runs import Run
from scoring.services import rules, runs
from scoring.wording.rules import DECISIONS, must_pass_count

_FILE_NAME = "scoredeck-rules.json"


def page() -> None:
    """Draw the page."""
    experiment = address.get("experiment")
    if not (found := runs.listed(experiment)):
        lead = "There is no such experiment" if experiment else "Choose an experiment"
        show("basics.empty", lead, "Each experiment has rules of its own.", "Go to the overview", url(""))
        return
    below = "What a new version must meet. Pages, reports and the command line all follow these rules."
    show("basics.title", "Rules for shipping", below, [(experiment, url("", experiment=experiment))])
    show("rules.decisions", DECISIONS)
    rules_form(experiment, found)
    _must_pass(found[0])
    _file(experiment)


def _must_pass(latest: Run) -> None:
    show("basics.heading", "Cases that must pass", "If one of them fails, the decision is Don't ship.")
    how = (
        "To mark a case, open it under Datasets and tick “Must pass”. "
        "It counts from the next run on that version of the dataset."
    )
    show("basics.notice", "plain", must_pass_count(rules.must_pass_cases(latest), latest), how)
    show("basics.links", [("Open these cases", url("datasets", dataset=rules.editable_cases(latest).id))])


def _file(experiment: str) -> None:
    show("basics.heading", "The same rules in your build")
    show(
        "basics.small",
        f"A build without this store needs the saved rules as a file. Keep it with the agent's code, and add "
        f"`--rules {_FILE_NAME}` to `scoredeck check`. Download it again after each change.",
    )
    st.download_button(
        "Download the saved rules",
        lambda: rules.rules_file(rules.rules_of(experiment)),
        _FILE_NAME,
        "application/json",
        icon=":material/download:",
        on_click="ignore",
    )
