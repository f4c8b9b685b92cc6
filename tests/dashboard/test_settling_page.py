"""A Hold, settled by its button, in a browser."""

import requests
from playwright.sync_api import expect

from scoredeck import check, evaluate
from scoring.core.actors import COMMAND_LINE
from scoring.core.shares import Subject
from scoring.services import sharing
from tests.support.agents import logged, write_agent
from tests.support.browser import chromium
from tests.support.dashboard import dashboard, settled, signed_in, visit
from tests.support.stored import stored

CASES = [{"id": f"case-{n}", "inputs": f"Question {n}", "expected_response": "All is well"} for n in range(3)]


def test_a_hold_is_settled_once_and_every_page_and_link_follows(tmp_path):
    log, right = tmp_path / "log", {case["inputs"]: "say All is well" for case in CASES}
    for version, answers in (("earlier-version", right), ("second", right | {"Question 1": "say No"})):
        agent = write_agent(tmp_path / version, answers=answers, log=log)
        run = evaluate(CASES, ["ResponseMatch"], "shop", version, agent=agent, publish=False)
    token = sharing.create_link(COMMAND_LINE, Subject(run=run.id))
    with chromium() as browser, dashboard() as served, signed_in(browser, served.url) as page:
        assert "</span> Hold</span>" in requests.get(f"{served.url}/s/{token}").text
        expect(visit(page, "/").locator(".sd-verdict h2")).to_contain_text("Hold: 1 of 3 cases broke")
        page.get_by_role("button", name="Settle it").click()
        expect(page.get_by_role("dialog")).to_contain_text("at most 24 tries")
        page.get_by_role("button", name="Start").dblclick()
        expect(page.locator(".sd-verdict h2")).to_contain_text("Don't ship: 1 of 3 cases broke", timeout=120_000)
        expect(page.get_by_role("button", name="Cancel")).to_have_count(0, timeout=60_000)
        assert len(logged(log)) == 6 + 8
        page.get_by_role("link", name="See what broke").click()
        table = page.get_by_role("group", name="Cases that were tried more than once")
        expect(table.get_by_role("cell")).to_contain_text(["Broken", "5 of 5", "0 of 5"])
        table.get_by_role("link", name="case-1").click()
        expect(page.get_by_text("Question 1").first).to_be_visible()
        report = requests.get(f"{served.url}/s/{token}").text
        assert "t ship</span>" in report and "earlier-version" not in report


def test_a_hold_on_recorded_answers_says_what_it_would_take():
    stored("+++", "v1"), stored("++-", "v2")
    with chromium() as browser, dashboard() as served, signed_in(browser, served.url) as page:
        visit(page, "/").get_by_role("button", name="Settle it").click()
        expect(page.get_by_role("dialog")).to_contain_text("v2 cannot be run again, as its answers were recorded")
        expect(page.get_by_role("button", name="Start")).to_have_count(0)


def test_one_button_completes_both_sides_of_a_check_that_stopped_early(tmp_path):
    rows = [{"id": f"c{n}", "inputs": f"Hello {n}", "expected_response": f"Hello {n}"} for n in range(101)]
    new = write_agent(tmp_path / "new", answers={row["inputs"]: "say No" for row in rows})
    found = check(rows, ["ResponseMatch"], agent=new, against=write_agent(tmp_path / "old"), publish=False)
    with chromium() as browser, dashboard() as served, signed_in(browser, served.url) as page:
        visit(page, f"/run?run={found['candidate']}&threshold=ResponseMatch%3D0.9")
        expect(page.get_by_role("button", name="Resume")).to_have_count(0)
        page.get_by_role("navigation").get_by_role("link", name="Compare").click()
        expect(page.get_by_text("What if.")).to_be_visible()
        settled(page).get_by_role("button", name="Play the remaining cases").click()
        expect(page.get_by_role("dialog")).to_contain_text("They lack 138 results")
        page.get_by_role("button", name="Start").click()
        expect(page.locator(".sd-verdict h2")).to_contain_text("all 101 cases broke", timeout=120_000)
