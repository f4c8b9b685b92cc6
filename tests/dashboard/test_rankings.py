import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.dashboard import choose, dashboard, settled, signed_in, visit
from tests.support.stored import row, stored


@pytest.fixture
def page():
    with chromium() as browser, dashboard() as served, signed_in(browser, served.url) as page:
        yield page


def test_overview_leads_to_a_leaderboard_of_all_its_runs(page):
    names = ["gpt-4", *(f"gpt-3.5-variant-{number}" for number in range(12))]
    for number, name in enumerate(names):
        spent = {"agent_model": "gemini-2.5-flash", "input_tokens": 9000 - 500 * number} if number != 5 else {}
        stored([row(case, case < 20 - number, **spent) for case in range(20)], name)
    stored("+" * 20, "elsewhere", experiment="other")

    card = visit(page, "/?experiment=travel").get_by_role("region", name="Best version")
    expect(card).to_contain_text("gpt-4 is the best of 13 versions")
    expect(card).to_contain_text("A slide.")
    drawn = page.get_by_test_id("stVegaLiteChart").first.locator(".role-axis-label text[opacity='1']")
    expect(drawn.filter(has_text="gpt")).to_have_text(names)
    expect(page.locator(".sd").get_by_role("link", name="Rules")).to_have_attribute("href", "/rules?experiment=travel")

    card.get_by_role("link", name="See the whole ranking").click()
    expect(page.get_by_role("group", name="Leaderboard").get_by_role("link")).to_have_text(names)
    expect(page.get_by_text("Not drawn, as the cost is unknown: gpt-3.5-variant-4.")).to_be_visible()
    expect(page.locator(".role-mark.mark-symbol path")).to_have_count(12)
    settled(page).locator(".sd-map td a").first.click()
    expect(page.get_by_text("This case across versions")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("group", name="Leaderboard").get_by_role("link")).to_have_text(names)


def test_a_run_with_other_settings_is_named_and_not_said_to_agree(page):
    stored("+++", "loose", ["ToolTrajectory:match_type=IN_ORDER"]), stored("++-", "v2"), stored("+--", "v3")
    visit(page, "/compare?view=board&experiment=travel")
    expect(page.get_by_role("group", name="Leaderboard").get_by_role("link")).to_have_text(["v2", "v3"])
    expect(page.get_by_text("or with other settings for it: loose.")).to_be_visible()
    choose(page, "Check", "in order")
    expect(page.get_by_text("There is nothing to rank loose against")).to_be_visible()
    assert "equally well" not in page.inner_text("body")
