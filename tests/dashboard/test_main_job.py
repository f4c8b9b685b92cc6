"""Evaluating by clicking, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from scoredeck.demo import seed
from scoring.store import datasets, runs, shares
from scoring.tracking.experiments import list_experiments
from tests.support.agents import wait_until
from tests.support.browser import chromium
from tests.support.dashboard import choose, dashboard, settled, signed_in, visit
from tests.support.experiments import ensure_experiment
from tests.support.model_server import model_server
from tests.support.stored import row, rows, stored, write_rows


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def press(page, name, role="button", exact=True):
    page.get_by_role(role, name=name, exact=exact).first.click()
    settled(page)


def from_menu(page, action):
    press(page, "More")
    press(page, action, "menuitem")


def shows(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def test_from_an_empty_store_to_one_case(browser, tmp_path):
    data = rows("+++-")
    data[3]["outputs"] = "The booking is made. WRONG_ANSWER is the rest."
    file = write_rows(tmp_path / "bookings.jsonl", data)
    ensure_experiment("from mlflow")
    with model_server() as judge, dashboard(env=judge.env) as served, signed_in(browser, served.url) as page:
        for path, advice in {
            "/compare": "needs two runs",
            "/links": "No links yet",
            "/run?run=gone": "no run “gone”",
        }.items():
            shows(visit(page, path), advice)
        press(visit(page, "/"), "Start your first run", "link")
        page.locator("input[type=file]").first.set_input_files(file)
        page.get_by_role("button", name="Use these cases").click()
        shows(page, "Can score 4 of 4 cases.")
        page.get_by_text("Stuck to the facts").click()
        shows(page, "Credentials are set.")
        settled(page).get_by_text("Pass mark and settings").last.click()
        page.get_by_role("textbox", name="Judge model").fill("gemini-2.5-pro")
        page.get_by_role("textbox", name="Version name").fill("first try")
        page.keyboard.press("Enter")
        choose(settled(page), "Experiment", "from mlflow")
        page.get_by_role("button", name="Run", exact=True).click()
        shows(page, "What failed")
        [run] = runs.listed("from mlflow")
        assert [scorer.name for scorer in run.spec.scorers] == ["ToolTrajectory", "ResponseMatch", "Hallucination"]
        assert run.spec.scorers[2].options["model"] == "gemini-2.5-pro"

        press(page, "from mlflow", "link")
        page.locator("g.mark-symbol.role-mark path").first.click()
        expect(page.get_by_role("heading", name="first try", exact=True)).to_be_visible()
        press(settled(page), "1 case called book with a different nights", "link")
        shows(page, "1 of 4 cases")
        press(page, "Question 3", "link")
        expect(page.locator(".sd-calls mark, .sd-calls ins")).to_have_text(["2", "3"])
        shows(page, "Contradictory WRONG_ANSWER is the rest.")
        wait_until(lambda: runs.get(run.id).mlflow_run_id)

        press(visit(page, f"/run?run={run.id}"), "Run again")
        page.get_by_text("Pass mark and settings").last.click()
        expect(page.get_by_role("textbox", name="Judge model")).to_have_value("gemini-2.5-pro")
        assert "Traceback" not in served.log.read_text()


def test_cancel_keeps_what_is_done_and_a_resumed_run_outlives_the_tab(browser):
    stored("+" * 60)
    with model_server(latency=0.3) as judge, dashboard(env=judge.env) as served:
        with signed_in(browser, served.url) as page:
            visit(page, "/new").get_by_text("Gave a correct answer").click()
            settled(page).get_by_text("More settings").click()
            page.get_by_role("spinbutton", name="Judge requests at once").fill("3")
            page.keyboard.press("Enter")
            settled(page).get_by_role("button", name="Run", exact=True).click()
            shows(page, re.compile(r"of 120 results, about .* left"))
            page.get_by_role("button", name="Cancel").click()
            shows(page, "This run was cancelled.")
            assert 0 < runs.listed()[0].done < 120
            page.get_by_role("button", name="Resume").click()
            shows(page, "You can close this tab.")
        wait_until(lambda: runs.listed()[0].status == "finished")
    assert runs.listed()[0].summary["ResponseEvaluation"].passed == 60


def test_working_with_finished_runs(browser):
    both = ("ToolTrajectory", "ResponseMatch")
    first = stored("+" * 30, "v1", both)
    halfway = [row(number) | {"outputs": "the booking failed"} for number in range(10)]
    second = stored([*halfway, *rows("+" * 30)[10:]], "v2", ("ResponseMatch",))
    with dashboard() as served, signed_in(browser, served.url) as page:
        shows(visit(page, f"/run?run={second.id}"), "Ship: all 30 cases pass.")
        page.get_by_placeholder("Search questions").fill("FAILED")
        page.keyboard.press("Enter")
        shows(page, "10 of 30 cases")
        page.go_back()
        shows(page, "1 to 20 of 30")
        choose(page, "Tag", "half: odd")
        shows(page, "10 of 30 cases")

        press(page, "Scores and pass marks", "radio")
        page.get_by_role("slider").press("End")
        shows(page, "v2 is worse at matching the expected wording: 67% against 100%")
        assert runs.get(second.id).spec.scorers[0].threshold == 0.5
        press(page, "Save for both runs")
        assert runs.get(second.id).summary["ResponseMatch"].failed == 10

        visit(page, "/compare").get_by_role("button", name="Score v2 for “Used the right tools”").click()
        page.get_by_role("button", name="Score", exact=True).click()
        expect(page.get_by_role("rowheader", name="Used the right tools")).to_be_visible()
        assert runs.get(second.id).summary["ToolTrajectory"].passed == 30
        from_menu(visit(page, f"/run?run={second.id}"), "Add or change a check")
        choose(page, "The check to add or change", "Got the tool calls right")
        page.get_by_role("button", name="Score", exact=True).click()
        wait_until(lambda: "ToolCallF1" in (runs.get(second.id).summary or {}))

        from_menu(visit(page, f"/run?run={second.id}"), "Export results")
        with page.expect_download() as download:
            page.get_by_role("button", name="JSON Lines").click()
        assert len([json.loads(line) for line in download.value.path().read_text("utf-8").splitlines()]) == 90

        from_menu(visit(page, f"/run?run={first.id}"), "Rename or add a note")
        page.get_by_role("textbox", name="Version name").fill("release")
        page.get_by_role("textbox", name="Note").fill("In production.")
        press(page, "Save")
        from_menu(page, "Pin as baseline")
        shows(visit(page, "/"), "v2 against release, the pinned baseline")
        shows(page, "In production.")

        press(page, "Share")
        shows(page, "reachable only from this computer")
        press(page, "Create a link")
        shows(visit(page, "/links"), "The experiment travel, with its future runs")
        press(page, "Revoke")
        assert shares.listed() == []

        from_menu(visit(page, f"/run?run={second.id}"), "Delete")
        press(page, "Delete the run")
        shows(page, "1 run")
        assert [run.id for run in runs.listed()] == [first.id]


def test_the_demo_leads_to_the_regression_in_one_click_and_a_second_start_adds_nothing(browser):
    own = stored("+", experiment="mine")
    with dashboard(command="demo") as served, signed_in(browser, served.url) as page:
        shows(visit(page, "/"), "v3 is worse at using the right tools")
        press(page, "12 cases broke in hotel_agent, at search_hotels", "link", exact=False)
        expect(page.get_by_role("row", name="nights 2 3").first).to_be_visible()
        shows(page, "these 60 cases can only show a change of about 16 points.")
        shows(page, "The slice that moved most is topic = hotels")
        press(page, "Leaderboard", "radio")
        expect(page.get_by_role("group", name="Leaderboard").get_by_role("link")).to_have_text(["v2", "v3", "v1"])
        page.locator(".sd-map td a").first.click()
        shows(page, "This case across versions")
    before = runs.listed(), datasets.find(), list_experiments()
    seed.fill(print)
    assert (runs.listed(), datasets.find(), list_experiments()) == before
    assert [run.id for run in runs.listed("mine")] == [own.id]
    assert {scorer.kind for run in runs.listed() for scorer in run.spec.scorers} == {"ToolTrajectory", "ResponseMatch"}


def test_an_adk_config_fills_in_the_checks_even_after_an_earlier_run(browser):
    stored("+-", scorers=["ResponseMatch"])
    config = {"name": "test_config.json", "mimeType": "application/json"}
    config["buffer"] = b'{"criteria": {"response_match_score": 0.8, "tool_trajectory_avg_score": 1.0}}'
    with dashboard() as served, signed_in(browser, served.url) as page:
        visit(page, "/new").get_by_text("Upload a file instead").click()
        page.locator("input[type=file]").first.set_input_files(config)
        page.get_by_role("button", name="Use these checks").click()
        expect(page.get_by_role("checkbox", name="Used the right tools")).to_be_checked()
        visit(page, "/new").get_by_role("button", name="Run", exact=True).click()
        shows(page, "What failed")
    assert [(s.name, s.threshold) for s in runs.listed()[0].spec.scorers] == [
        ("ToolTrajectory", 1),
        ("ResponseMatch", 0.8),
    ]
