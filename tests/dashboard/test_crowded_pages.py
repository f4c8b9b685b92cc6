"""Many checks, long names and other people's runs, in Chromium."""

import pytest
from playwright.sync_api import expect

from dashboard.views import report
from scoring.core.shares import Subject
from scoring.services import sharing
from scoring.services.decisions import Decision
from scoring.store import datasets
from scoring.wording import figures
from tests.support.browser import chromium
from tests.support.dashboard import choose, dashboard, settled, signed_in, visit
from tests.support.stored import row, rows, stored, write_rows

SIX_CHECKS = [f"ToolTrajectory:name=check{number}" for number in range(6)]
LONG = "nightly-build-of-the-support-agent-with-the-new-system-prompt-"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def rendered(subject):
    return report.render(subject, sharing.runs_in(subject))


def test_new_run_takes_no_dataset_agent_or_experiment_that_was_not_meant(browser, tmp_path):
    stored("+-", experiment="another team's")
    question = {"inputs": "Hello?", "expectations": {"expected_response": "Hi."}}
    file = write_rows(tmp_path / "tickets.jsonl", [question])
    for name in ("billing", "shop"):
        (tmp_path / "agents" / name).mkdir(parents=True)
        (tmp_path / "agents" / name / "agent.py").touch()
    with dashboard("--agents", tmp_path / "agents") as served, signed_in(browser, served.url) as page:
        run = visit(page, "/new").get_by_role("button", name="Run", exact=True)
        expect(run).to_be_enabled()
        page.get_by_text("Upload a file instead").click()
        page.locator("input[type=file]").first.set_input_files(file)
        expect(run).to_have_count(0)
        page.get_by_role("button", name="Use these cases").click()
        expect(run).to_be_disabled()
        assert datasets.versions("tickets")
        expect(settled(page).get_by_role("combobox", name="Experiment")).to_have_value("Default")
        choose(page, "Where they come from", "Run the agent shop")
        run.click()
        expect(page.get_by_text("This run stopped with an error.")).to_be_visible()

        answered = write_rows(file, [question | {"outputs": "Hi."}])
        visit(page, "/new").get_by_text("Upload a file instead").click()
        page.locator("input[type=file]").first.set_input_files(answered)
        page.get_by_role("button", name="Use these cases").click()
        source = page.get_by_role("combobox", name="Where they come from")
        expect(source).to_have_value("Recorded answers, from the dataset")


def test_every_check_page_and_version_can_be_told_apart(browser):
    for number in (1, 2):
        run = stored("+-" * 12, f"{LONG}{number}", SIX_CHECKS)
    with dashboard() as served, signed_in(browser, served.url) as page:
        table = visit(page, "/").get_by_role("group", name="Runs")
        expect(table.get_by_role("columnheader")).to_have_count(2 + len(SIX_CHECKS))
        assert [name[-1] for name in table.get_by_role("link").all_inner_texts()] == ["2", "1"]
        expect(page.locator(".role-axis-label").first.locator("text")).to_have_text(
            ["nightly-bu…-prompt-1", "nightly-bu…-prompt-2"]
        )
        expect(visit(page, f"/run?run={run.id}").get_by_role("button", name="Page 2")).to_be_visible()


def test_a_decision_says_nothing_twice():
    unchecked = row(99) | {"expectations": None}
    old, new = (stored([*rows(marks * 12), unchecked], marks + "v", SIX_CHECKS[:2]) for marks in "+-")
    worse = Decision(new, old)
    assert (len({check.message for check in worse.reasons}), worse.findings) == (2, [])
    [caution] = worse.cautions
    assert caution.startswith("Left out of each of ")
    unclear = Decision(stored("-" + "+" * 29), stored("+" * 30))
    assert " ".join([unclear.headline, *unclear.findings, *unclear.outlook]).count("can only show") == 1


def test_long_names_keep_both_ends():
    assert figures.short_name("abcdefghij", 10) == "abcdefghij"
    assert figures.short_name("abcdefghijk", 10) == "abcde…hijk"
    assert figures.column_names("v1", "v2") == ("v1", "v2")
    assert figures.column_names("v1", LONG) == ("Before", "After")


def test_a_reports_tables_fit_a_phone_and_small_print_stays_smaller_on_paper(browser):
    tagged = [case | {"tags": {"domain": "customer_relationship_manager_and_more"}} for case in rows("+-" * 6)]
    old, new = stored("+" * 12, f"{LONG}1"), stored(tagged, f"{LONG}2")
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        page = context.new_page()
        for subject in (Subject(run=new.id), Subject(run=new.id, baseline=old.id)):
            page.set_content(rendered(subject))
            hidden = "tables => tables.map(table => table.scrollWidth - table.clientWidth)"
            assert set(page.eval_on_selector_all("section > .sd-table", hidden)) == {0}
        page.emulate_media(media="print")
        size = "element => parseFloat(getComputedStyle(element).fontSize)"
        assert page.eval_on_selector(".sd-small", size) < page.eval_on_selector("body", size)
