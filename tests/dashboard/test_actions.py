"""Pressing twice, cancelling, moving and deleting, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from scoring.core.actors import COMMAND_LINE
from scoring.core.shares import Subject
from scoring.services import acts, sharing
from scoring.store import database, datasets, labels, runs
from tests.faults.watching import run_that, write_questions
from tests.support.agents import call, logged, wait_until, write_agent
from tests.support.commands import started
from tests.support.dashboard import settled, visit
from tests.support.shared_dashboard import HOSTILE, fill, press, shared_dashboard, shows
from tests.support.stored import rows, stored, write_rows

GAPS_MS = [80, 250, 400]


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def visitor(shared_home):
    with shared_dashboard(shared_home) as opened:
        yield opened


@pytest.fixture
def page(visitor):
    with visitor() as opened:
        yield opened


def click_twice(page, button, gap_ms):
    """At one spot, whatever the page has put there meanwhile. The clicks carry their own times, as a mouse's do."""
    button.hover()
    box, mouse, now = button.bounding_box(), page.context.new_cdp_session(page), page.evaluate("Date.now()")
    spot = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2, "button": "left", "clickCount": 1}
    for delay in (0, gap_ms):
        page.wait_for_timeout(delay)
        for kind in ("mousePressed", "mouseReleased"):
            mouse.send("Input.dispatchMouseEvent", spot | {"type": kind, "timestamp": (now + delay) / 1000})
    return settled(page)


def more(page, action):
    page.get_by_role("button", name="More").click()
    page.get_by_role("menuitem", name=action).click()
    expect(page.get_by_role("dialog")).to_be_visible()
    return settled(page)


@pytest.mark.parametrize("gap_ms", [*GAPS_MS, 600])
def test_two_clicks_on_run_start_one_run(page, gap_ms):
    run = stored("++-", experiment=f"twice {gap_ms}")
    visit(page, f"/new?again={run.id}")
    click_twice(page, page.get_by_role("button", name=re.compile(r"\bRun$")), gap_ms)
    wait_until(lambda: not any(other.active for other in runs.listed()))
    assert len(runs.listed(run.spec.experiment)) == 2
    assert (acts.listed()[-1].actor, acts.listed()[-1].action) == ("access key", "run.start")


@pytest.mark.parametrize("gap_ms", GAPS_MS)
def test_two_clicks_give_one_label_make_one_link_and_revoke_one(page, gap_ms):
    run = stored("++++")
    fill(visit(page, f"/review?run={run.id}"), "Your name", "reviewer")
    click_twice(press(page, "Start"), page.get_by_role("button", name=re.compile("Right")), gap_ms)
    assert len(labels.of_run(run)) == 1

    for _ in range(2):
        sharing.create_link(COMMAND_LINE, Subject(run=run.id))
    before = len(sharing.links())
    visit(page, f"/run?run={run.id}").get_by_role("button", name="Share").click()
    click_twice(settled(page), page.get_by_role("button", name="Create a link"), gap_ms)
    assert len(sharing.links()) == before + 1
    shows(page, "/s/")
    click_twice(visit(page, "/links"), page.get_by_role("button", name="Revoke").first, gap_ms)
    assert len(sharing.links()) == before


def test_a_run_is_moved_and_then_deleted_with_its_experiment(page):
    def ask(page):
        page.get_by_role("button", name="Delete this experiment").click()
        return settled(page)

    stored("+-", "first", experiment="kept")
    run = stored("++", HOSTILE, experiment="kept")
    more(visit(page, f"/run?run={run.id}"), "Move to another experiment")
    fill(page, "Or a new one's name" if len(runs.experiments()) > 1 else "The new experiment's name", "scratch")
    shows(press(page, "Move"), "Moved to “scratch”")
    assert runs.get(run.id).spec.experiment == "scratch"

    shows(ask(visit(page, "/?experiment=scratch")), f"1 run in “scratch”: {HOSTILE}")
    press(page, "Keep it")
    assert runs.listed("scratch")
    ask(page).get_by_role("button", name="Delete the experiment").click()
    shows(page, "Deleted the experiment “scratch”")
    assert not runs.listed("scratch") and len(runs.listed("kept")) == 1


def test_a_dataset_says_what_depends_on_it_before_it_is_deleted(page):
    run = stored("+-+", "v1", dataset="doomed")
    sharing.create_link(COMMAND_LINE, Subject(run=run.id))
    visit(page, f"/datasets?dataset={run.dataset.id}").get_by_role("button", name="Delete").click()
    for words in ("Its 3 cases, and the answers recorded in it", "1 run in “travel”: v1", "1 shared link"):
        shows(page, words)
    stored("+-+", "v2", dataset="doomed")
    settled(page).get_by_role("button", name="Delete the dataset").click()
    shows(page, "2 runs in “travel”: v2, v1")
    page.wait_for_timeout(600)
    click_twice(settled(page), page.get_by_role("button", name="Delete the dataset"), 250)
    shows(page, "Deleted the dataset")
    assert not datasets.versions("doomed") and run.id in acts.listed()[-1].subject
    shows(visit(page, f"/run?run={run.id}"), "It may have been deleted")


def test_a_page_says_when_it_waits_for_the_store(page):
    run = stored("+")
    more(visit(page, f"/run?run={run.id}"), "Rename or add a note")
    fill(page, "Version name", "patient")
    with database.writing():
        page.get_by_role("button", name="Save").click()
        shows(page, "Waiting for the store")
    wait_until(lambda: runs.get(run.id).spec.version == "patient")


def test_an_upload_is_not_kept_on_disk(page, shared_home, tmp_path):
    file = write_rows(tmp_path / "uploaded.jsonl", [record | {"outputs": "marmot"} for record in rows("++")])
    visit(page, "/datasets?add=file").locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("button", name="Use these cases")).to_be_visible()
    assert not list((shared_home / "scratch").iterdir())


def test_a_second_cancel_stops_at_once_and_resume_says_what_it_would_repeat(page, tmp_path):
    questions = ["Quick?", "One?", "Two?", "Later?"]
    held = dict.fromkeys(questions[1:], call("block", until=str(tmp_path / "never")))
    agent = write_agent(tmp_path / "agent", log=tmp_path / "log", answers=held)
    options = "--agent", agent, "--agent-concurrency", 2, "--scorer", "ResponseMatch", "--no-publish"
    with started("run", write_questions(tmp_path / "live.jsonl", questions), *options) as command:
        run = run_that(lambda run: run.active and run.done and len(logged(tmp_path / "log")) == 3, command)
        page.goto(f"/run?run={run.id}")
        page.get_by_role("button", name="Cancel").click()
        shows(page, "may finish first")
        page.wait_for_timeout(600)
        page.get_by_role("button", name="Cancel at once").click()
        command.wait(3)
    shows(page, "2 cases had begun and did not end")
    with database.writing() as connection:
        connection.exec_driver_sql(f"INSERT INTO begun_attempts VALUES ({run.number}, 3, 0)")
    settled(page).get_by_role("button", name="Resume").click()
    shows(page, "3 cases had begun")
    assert runs.get(run.id).status == "cancelled"
    page.wait_for_timeout(600)
    (agent / "agent.py").write_text((agent / "agent.py").read_text() + "\nLIMIT = 2\n")
    page.get_by_role("button", name="Resume").click()
    shows(page, "The agent's code has changed")
    assert page.get_by_role("link", name="Start a new run").get_attribute("href") == f"/new?again={run.id}"


def test_a_run_keeps_its_results_on_show_while_a_check_is_added(page, judge):
    judge.latency = 1
    run = stored("+-" * 30, concurrency=1, experiment="rescored")
    with started("rescore", run.id, "--scorer", "ResponseEvaluation") as command:
        run_that(lambda run: run.rescoring, command)
        page.goto(f"/run?run={run.id}")
        shows(page, "Cancel drops only that")
        shows(page, "30 passed, 30 failed")
        page.get_by_role("button", name="Cancel").click()
        command.wait(3)
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    assert "cancelled" not in settled(page).inner_text("body") and runs.get(run.id).edition == run.edition
