"""Rules, pass marks and scoring with the other run's settings, in a real browser."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from scoring.core.actors import COMMAND_LINE
from scoring.core.rules import Rules
from scoring.services import acts, rules, runs
from tests.services.test_rules import MATCH, STRICT, standing, versions, wordy
from tests.support.browser import chromium
from tests.support.dashboard import dashboard, settled, signed_in, visit
from tests.support.model_server import model_server
from tests.support.shared_dashboard import HOSTILE, press, shows
from tests.support.stored import row, stored


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with model_server() as judge, chromium() as browser:
        environment = {"SCOREDECK_HOME": str(tmp_path_factory.mktemp("home")), **judge.env}
        with dashboard(env=environment) as server:
            yield server, browser, judge, environment


@pytest.fixture
def page(served, monkeypatch):
    server, browser, _, environment = served
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with signed_in(browser, server.url) as opened:
        yield opened
    assert "Traceback" not in server.log.read_text()


def field(page, label):
    return page.get_by_role("spinbutton", name=label).first


def click(page, words):
    page.get_by_role("button", name=words).last.click()
    return settled(page)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return Path(download.value.path())


def test_rules_are_saved_and_downloaded(page):
    old = stored(wordy(12), "v1", [f"{MATCH}:name={HOSTILE}", MATCH], "saved")
    new = stored([row(0, tags={"must_pass": "true"}), *wordy(3)[1:]], "v2", [MATCH], "saved")
    shows(visit(page, "/rules?experiment=saved"), "Marked in the latest run, v2: 1 of its 12 cases.")
    field(page, "Lowest pass rate").fill("150")
    shows(press(page, "Save for both runs"), "must be from 0 to 100, not 150")
    assert rules.rules_of("saved") == Rules()

    for label, text in (("Pass mark", "0.9"), ("Lowest pass rate", "57"), ("Largest rise in cost", "150")):
        field(page, label).fill(text)
    shows(press(page, "Save for both runs"), "The rules are saved.")
    wanted = Rules(STRICT, {MATCH: 0.57}, max_cost_rise=1.5)
    assert rules.rules_of("saved") == wanted == rules.read_rules(downloaded(page, "Download the saved rules"))
    assert (standing(new), runs.get(old.id).spec.scorers[1].threshold) == ((0.9, 3), 0.9)

    expect(field(visit(page, "/rules?experiment=saved"), "Lowest pass rate")).to_have_value("57")
    field(page, "Lowest pass rate").fill("")
    press(page, "Save for both runs")
    assert rules.rules_of("saved") == Rules(STRICT, max_cost_rise=1.5)
    shows(visit(page, "/rules?experiment=never"), "There is no such experiment")


@pytest.mark.parametrize("choice", ["Replace them with mine", "Keep them, and drop mine"])
def test_a_colleagues_change_is_shown_before_it_is_replaced(page, choice):
    stored("+-", experiment=choice)
    field(visit(page, f"/rules?experiment={choice}"), "Longest time").fill("5")
    rules.save_rules(COMMAND_LINE, choice, theirs := Rules(max_cost=2.0))
    for _ in range(2):
        shows(click(page, "Save for"), "A case may cost at most $2.00 on average.")
        page.wait_for_timeout(500)
    assert rules.rules_of(choice) == theirs
    press(page, choice)
    replaced = choice.startswith("Replace")
    assert rules.rules_of(choice) == (Rules(max_seconds=5.0) if replaced else theirs)
    expect(field(page, "Longest time")).to_have_value("5" if replaced else "")
    expect(page.get_by_text("Someone else")).to_have_count(0)


def test_a_tried_pass_mark_follows_whatever_leaves_compare_until_it_is_saved(page):
    old, new = versions("tried")
    start, tried = f"/compare?baseline={old.id}&candidate={new.id}&threshold={MATCH}=0.9", "0.9, not 0.5"
    shows(visit(page, start), "−75 points")
    shows(click(page, "Swap"), "+75 points")
    page.go_back()
    shows(settled(page), "−75 points")
    page.locator(f"a[href*='/case?run={new.id}']").first.click()
    shows(settled(page), tried)
    page.get_by_role("link", name="v2", exact=True).first.click()
    shows(settled(page), "pass mark 0.9")
    assert "a score of 0.9 or more" in downloaded(click(page, "Share"), "Download the report").read_text("utf-8")

    file = downloaded(click(visit(page, start), "Share"), "Download the report").read_text("utf-8")
    link = re.search(r"/s/\w+", click(page, "Create a link").get_by_role("dialog").inner_text())[0]
    assert all(tried in html and "−75 points" in html for html in (file, page.request.get(link).text()))

    assert standing(new) == (0.5, 12)
    shows(press(visit(page, start), "Save for both runs"), "−75 points")
    expect(page.get_by_text("What if.")).to_have_count(0)
    assert [standing(old), standing(new)] == [(0.9, 12), (0.9, 3)]
    assert "What if" not in page.request.get(link).text()
    rules.save_rules(COMMAND_LINE, "tried", Rules(STRICT, max_seconds=7.0))
    assert "must end within 7 s" in page.request.get(link).text()


def test_a_case_opens_at_the_pass_mark_that_it_was_compared_at(page):
    old = stored(wordy(12), "v1", [f"{MATCH}:threshold=0.9"], "held")
    new = stored(wordy(3), "v2", [MATCH], "held")
    visit(page, f"/compare?baseline={old.id}&candidate={new.id}").locator(f"a[href*='run={new.id}']").last.click()
    shows(settled(page), "0.9, not 0.5")


def test_scoring_with_the_other_runs_settings_asks_first_and_ends_on_the_comparison(page, served):
    judge = served[2]
    old = stored("++++++", "v1", ["ResponseEvaluation:num_samples=2"], "again", use_cache=False)
    new = stored("++----", "v2", ["ResponseEvaluation:num_samples=1"], "again", use_cache=False, concurrency=1)
    before, judge.latency = acts.listed(), 0.4
    click(visit(page, f"/compare?baseline={old.id}&candidate={new.id}"), "with the other run's settings")
    shows(page, "12 judge requests")
    shows(page, "This replaces the 6 results that v2 has for this check")
    press(page, "Not now")
    assert (acts.listed(), runs.get(new.id)) == (before, new)

    click(page, "with the other run's settings").get_by_role("button", name="Score and replace").click()
    shows(page, "Scoring v2 again")
    shows(page, "How much changed")
    expect(page.get_by_text("Scoring v2 again")).to_have_count(0)
    assert f"/compare?baseline={old.id}&candidate={new.id}" in page.url
    assert runs.get(new.id).spec.scorers == old.spec.scorers
    assert [act.action for act in acts.listed()[len(before) :]] == ["run.rescore"]


def test_a_tried_pass_mark_follows_whatever_leaves_a_run(page):
    _, new = versions("leaving")
    for action in ("Export results", "Compare with…"):
        click(visit(page, f"/run?run={new.id}&threshold={MATCH}=0.9"), "More")
        page.get_by_role("menuitem", name=action).click()
        if action == "Export results":
            assert downloaded(settled(page), "JSON Lines").read_text("utf-8").count('"status":"passed"') == 3
    shows(page, "−75 points")


def test_the_new_run_form_starts_from_the_experiments_pass_mark(page):
    first = stored(wordy(3), "v1", [MATCH], "starting")
    rules.save_pass_marks(COMMAND_LINE, [first], STRICT)
    stored(wordy(3), "v2", [f"{MATCH}:threshold=0.2"], "starting")
    click(visit(page, "/new?experiment=starting"), re.compile(r"\bRun$"))
    shows(page, "pass mark 0.9")
    assert standing(runs.listed("starting")[0]) == (0.9, 3)
