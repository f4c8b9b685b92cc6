"""What a form shows is what its button acts on, in a real browser."""

import json
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from msgspec import structs
from playwright.sync_api import expect

from dashboard.pages.datasets.drafts import CaseDraft
from dashboard.views.blocks import block
from scoring.core.actors import COMMAND_LINE
from scoring.core.cases import Case, Turn
from scoring.core.scores import Score
from scoring.core.shares import Subject
from scoring.services import case_views, datasets, deleting, editing, planning, rules, runs, scorers, sharing
from scoring.services.results import RunResults
from tests.support.agents import wait_until
from tests.support.browser import chromium
from tests.support.dashboard import choose, dashboard, settled, signed_in, visit
from tests.support.shared_dashboard import fill, press, shows
from tests.support.stored import stored


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = str(tmp_path_factory.mktemp("home"))
    with dashboard(env={"SCOREDECK_HOME": home, "TZ": "UTC"}) as started, chromium() as browser:
        yield home, started.url, browser


@pytest.fixture
def page(served, monkeypatch):
    home, url, browser = served
    monkeypatch.setenv("SCOREDECK_HOME", home)
    with signed_in(browser, url, timezone_id="Asia/Tokyo") as opened:
        yield opened


def run_button(page):
    return page.get_by_role("button", name="Run", exact=True)


def started(page):
    page.wait_for_url("**/run?run=*")
    wait_until(lambda: not runs.unfinished())
    return runs.get(page.url.rpartition("=")[2])


def more(page, action):
    page.get_by_role("button", name="More").click()
    return press(page, action, "menuitem")


@pytest.mark.parametrize(("name", "leaving"), [("brand new", "click"), ("trav", "Tab"), ("exists", "field")])
def test_an_experiments_name_is_kept_without_enter(page, name, leaving):
    stored("+", experiment="exists")
    field = visit(page, f"/new?again={stored('+-').id}").get_by_role("combobox", name="Experiment")
    field.click()
    field.press_sequentially(name)
    if leaving == "Tab":
        field.press("Tab")
    elif leaving == "field":
        page.locator("input[aria-label='Version name']").fill("named")
    # An open list hides the roles of everything else.
    page.locator(".st-key-panel_start .stButton button").click()
    assert started(page).spec.experiment == name


def test_run_is_off_while_every_check_lacks_credentials(page):
    visit(page, f"/new?again={stored('+-').id}").get_by_text("Stuck to the facts").click()
    shows(page, "Credentials missing")
    expect(run_button(settled(page))).to_be_enabled()
    page.get_by_text("ToolTrajectory").click()
    shows(page, "Nothing could be scored")
    expect(run_button(page)).to_be_disabled()


def test_a_number_out_of_range_stops_the_run(page):
    run = stored("+-", experiment="numbers")
    visit(page, f"/new?again={run.id}").get_by_text("More settings").click()
    field = settled(page).get_by_role("spinbutton", name="Judge requests at once")
    field.fill("0")
    run_button(page).click(force=True)
    shows(page, "must be from 1 to 1,024")
    expect(run_button(settled(page))).to_be_disabled()
    assert len(runs.listed("numbers")) == 1
    field.fill("7")
    field.press("Enter")
    run_button(settled(page)).click()
    assert started(page).spec.concurrency == 7

    visit(page, f"/new?again={run.id}").get_by_text("Stuck to the facts").click()
    settled(page).get_by_text("Pass mark and settings").last.click()
    (field := settled(page).get_by_role("spinbutton").first).fill("999")
    field.press("Enter")
    shows(page, "Not ready yet")
    expect(run_button(page)).to_be_disabled()


def test_run_again_takes_the_latest_cases_and_says_so(page):
    run = stored("+-", "v1", dataset="growing")
    editing.add_case(COMMAND_LINE, "growing", Case("added", [Turn("More?")]))
    shows(visit(page, f"/new?again={run.id}"), "The cases have been changed since v1")
    shows(page, "3 cases")
    shows(press(page, "Use version 1 instead", "link"), "Use version 2 instead")
    run_button(page).click()
    assert started(page).dataset == run.dataset


def test_renaming_drops_a_draft_refuses_a_name_in_use_and_asks_before_replacing_a_note(page):
    stored("+", "taken", experiment="names")
    run = stored("+", "mine", experiment="names")
    fill(more(visit(page, f"/run?run={run.id}"), "Rename or add a note"), "Version name", "abandoned")
    more(press(page, "Close"), "Rename or add a note")
    expect(page.get_by_role("textbox", name="Version name")).to_have_value("mine")
    fill(page, "Version name", "taken")
    shows(press(page, "Save"), "Another run in this experiment is named “taken”")

    runs.rename(COMMAND_LINE, run, "mine", "A colleague's")
    fill(page, "Version name", "free")
    press(page, "Save")
    run = runs.get(run.id)
    assert (run.spec.version, run.note) == ("free", "A colleague's")

    fill(more(page, "Rename or add a note"), "Note", "My own")
    runs.rename(COMMAND_LINE, run, "theirs", "Their second")
    shows(press(page, "Save"), "changed the note to “Their second”")
    assert runs.get(run.id).note == "Their second"
    page.wait_for_timeout(600)
    expect(press(page, "Save").get_by_role("dialog")).to_have_count(0)
    run = runs.get(run.id)
    assert (run.spec.version, run.note) == ("theirs", "My own")


def test_deleting_the_pinned_baseline_says_so(page):
    runs.pin(COMMAND_LINE, run := stored("+", experiment="pinned"))
    shows(more(visit(page, f"/run?run={run.id}"), "Delete"), "The pinned baseline of “pinned”")


def test_exporting_a_run_that_was_deleted_meanwhile_says_so(page):
    run = stored("+-", experiment="exported")
    visit(page, f"/run?run={run.id}")
    deleting.delete(COMMAND_LINE, deleting.of_run(run))
    shows(more(page, "Export results"), "been deleted")


def test_a_tried_pass_mark_is_kept_by_a_case_an_export_and_a_comparison(page):
    first, run = (stored("+-", version, experiment="tried") for version in ("v1", "v2"))
    tried = f"/run?run={run.id}&threshold=ToolTrajectory%3D0"
    shows(press(visit(page, tried), "Question 1", "link"), "What if.")
    assert "Failed" not in page.inner_text("body")
    shows(press(page, "v1", "link"), "What if.")
    assert first.id in page.url
    shows(more(visit(page, tried), "Export results"), "unsaved pass marks")
    with page.expect_download() as download:
        page.get_by_role("button", name="JSON Lines").click()
    records = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert [(record["status"], record["threshold"]) for record in records] == [("passed", 0)] * 2
    shows(more(visit(page, tried), "Compare with…"), "What if.")
    assert "/compare" in page.url


def test_a_new_run_and_a_moved_one_take_the_experiments_pass_marks(page):
    rules.save_pass_marks(COMMAND_LINE, [stored("+", experiment="lenient")], {"ToolTrajectory": 0.25})
    run = stored("+-", experiment="strict")
    visit(page, f"/new?again={run.id}").get_by_text("Pass mark and settings").click()
    choose(settled(page), "Experiment", "lenient")
    expect(page.get_by_test_id("stSlider")).to_contain_text("0.25")
    run_button(page).click()
    for placed in (started(page), runs.move(COMMAND_LINE, run, "lenient")):
        assert [scorer.threshold for scorer in placed.spec.scorers] == [0.25]


def test_a_judges_estimate_follows_the_requests_at_once_and_is_in_cents():
    dataset, judge = stored("+-" * 32).dataset, scorers.build("ResponseEvaluation", {"model": "gemini-2.5-flash"})
    one, eight = (planning.preflight(dataset, judge, live=False, concurrency=at_once) for at_once in (1, 8))
    assert one.estimate.seconds == pytest.approx([8 * seconds for seconds in eight.estimate.seconds])
    decimals = re.findall(r"\$\d+\.(\d+)", one.forecast)
    assert decimals and max(map(len, decimals)) <= 4


def test_a_page_has_the_readers_time_and_a_link_names_its_zone(page):
    run = stored("+", experiment="times")
    there, here = (
        f"{datetime.fromtimestamp(run.created_at, ZoneInfo(zone)):%Y, %H:%M}" for zone in ("Asia/Tokyo", "UTC")
    )
    for path in (f"/run?run={run.id}", "/?experiment=times", "/review"):
        text = visit(page, path).inner_text("body")
        assert there in text and "UTC" not in text
    token = sharing.create_link(COMMAND_LINE, Subject(run=run.id))
    assert f"{here} UTC" in page.request.get(f"/s/{token}").text()


def test_must_pass_is_ticked_and_cleared_in_the_editor(page):
    stored("+-", dataset="vital")
    for tags in ({"half": "even", "must_pass": "true"}, {"half": "even"}):
        visit(page, f"/datasets?dataset={datasets.latest('vital').id}&case=1").get_by_text("Must pass").click()
        press(settled(page), "Save")
        assert datasets.cases_at(datasets.latest("vital"), [0])[0].tags == tags


@pytest.mark.parametrize(("value", "ticked"), [("Yes", True), ("false", False)])
def test_a_must_pass_tag_that_is_left_alone_stays_as_it_was(value, ticked):
    draft = CaseDraft(Case("a", [Turn("Hi")], {"Must pass": value, "topic": "x"}))
    assert draft.must_pass is ticked
    assert list(draft.read().tags.items()) == [("Must pass", value), ("topic", "x")]
    draft.must_pass = not ticked
    assert draft.read().tags == {"topic": "x"} | ({} if ticked else {"must_pass": "true"})


def test_a_vote_is_red_only_below_the_pass_mark():
    run = stored("+")
    [attempt], scorer = RunResults(run).attempts([0]), structs.replace(run.spec.scorers[0], threshold=0.75)
    votes = [{"score": score} for score in (1.0, 0.75, 0.5)]
    attempt.scores[scorer.name] = Score("scored", 0.75, detail={"turns": [{"turn": 0, "votes": votes}]})
    html = block("cases.reasons", case_views.attempt_view(attempt, [scorer], case_views.IN_DEPTH))
    assert "✓</span> Score 1.00" in html and "✓</span> Score 0.75" in html and "✕</span> Score 0.50" in html
