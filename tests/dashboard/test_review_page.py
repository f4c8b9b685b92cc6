"""Labelling with the keyboard, and agreement, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from scoredeck import evaluate
from scoring.core import settings
from scoring.core.labels import Label
from scoring.store import labels, runs
from tests.support.agents import wait_until
from tests.support.dashboard import settled, visit
from tests.support.shared_dashboard import HOSTILE, fill, press, shared_dashboard, shows
from tests.support.stored import row, rows, stored
from tests.tracking.publications import traces_of


@pytest.fixture(scope="module")
def visitor(tmp_path_factory):
    with shared_dashboard(tmp_path_factory.mktemp("review")) as opened:
        yield opened


@pytest.fixture
def page(visitor):
    with visitor() as opened:
        yield opened


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press(key)
        settled(page)


def on_show(page):
    return int(re.search(r"Question (\d+)", page.inner_text("body"))[1])


def test_one_key_a_case_with_no_verdict_on_show_and_the_labels_reach_mlflow(page):
    from mlflow import MlflowClient

    run = runs.get(evaluate(rows("+--"), ["ToolTrajectory", "ResponseMatch"], "reviewed", "v1").id)
    fill(press(visit(page, "/review"), "v1", "link"), "Your name", HOSTILE)
    shows(press(page, "Start"), "0 of 3 labelled")
    assert not page.locator(".sd-badge, mark, ins, del").count()
    assert not re.search("Passed|Failed|ToolTrajectory", page.inner_text("body"))

    first, comment = on_show(page), f"yes, no, sure {HOSTILE}"
    page.get_by_role("textbox", name="Comment").press_sequentially(comment)
    assert labels.of_run(run) == []
    page.keyboard.press("Tab")
    keys(page, "y")
    assert [(label.position, label.is_right, label.comment) for label in labels.of_run(run)] == [(first, True, comment)]
    keys(page, "u")
    assert (labels.of_run(run), on_show(page)) == ([], first)
    expect(page.get_by_role("textbox", name="Comment")).to_have_value(comment)
    keys(page, "s")
    shows(page, "A comment is saved with a verdict.")
    keys(page, "n", "s", "y")
    shows(page, "You labelled 2 answers and skipped 1.")
    fill(press(page, "Go through the skipped ones"), "Comment", "Kept.")
    press(press(page, "How the checks agree", "radio"), "Label answers", "radio")
    keys(page, "y")
    assert [label.comment for label in labels.of_run(run)] == [comment, "", "Kept."]
    shows(press(page, "See how the checks agree", "link"), "These labels are a random sample")
    assert runs.get(run.id).summary == run.summary

    wait_until(lambda: all(label.published for label in labels.of_run(run)), 120)
    trace = traces_of(MlflowClient(settings.tracking_uri()), run.mlflow_run_id)[f"case-{first}"]
    [human] = [found for found in trace.info.assessments if found.source.source_type == "HUMAN"]
    assert (human.source.source_id, human.value, human.rationale) == (HOSTILE, "no", comment)


def test_agreement_leads_to_the_better_threshold(page):
    halfway = [row(number) | {"outputs": "the booking failed"} for number in range(6, 8)]
    run = stored([*rows("++++--"), *halfway], "v2", ["ResponseMatch"])
    address = f"/review?run={run.id}&view=agreement"
    shows(visit(page, address), "No labels yet")
    for position in range(8):
        labels.put(run, Label(position, 0, HOSTILE, position < 4, HOSTILE, "failures"))
    shows(visit(page, address), "These labels are not a random sample.")
    shows(page, "Cohen's kappa is 0.500")
    expect(page.locator(".sd-confusion b")).to_have_text(["4", "2", "0", "2"])
    expect(page.get_by_role("group", name="Disagreements").get_by_role("link")).to_have_text(
        ["Question 6", "Question 7"]
    )
    shows(page, f"{HOSTILE[:20]}")
    shows(press(page, "Try this pass mark", "link"), "0.58, not 0.5")
