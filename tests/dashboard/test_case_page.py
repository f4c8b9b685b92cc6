"""The Case page's timeline in Chromium."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from scoring.core.cases import Setup
from scoring.core.steps import AgentFailure
from tests.support.browser import chromium
from tests.support.dashboard import dashboard, signed_in, visit
from tests.support.stored import stored
from tests.told_steps import REFUND, agent, attempt, crashed, long_case, model, nested, records, reversed_calls, tool

EVIL = "<img src=/trap>"


def hostile():
    fields = {"error": AgentFailure("crash", EVIL), "raised_at": EVIL, "traceback": EVIL, "state_change": {EVIL: EVIL}}
    turn = agent(EVIL, model(EVIL, said=EVIL), tool(EVIL, EVIL, fields=fields, **{EVIL: EVIL * 99}))
    setup = Setup(EVIL, [{"author": EVIL, "content": {"role": "user", "parts": [{"text": EVIL}]}}], False)
    return attempt("hostile", [(EVIL, {EVIL: 1})], turn, error=fields["error"], setup=setup)


def test_the_step_that_went_wrong_is_open_and_the_rest_is_a_click_away():
    right = attempt("reversed", REFUND, agent("shop", *(tool(name, **args) for name, args in REFUND), said="Done."))
    before, run = stored(records(right)), stored(records(crashed(), nested(), long_case(), hostile(), reversed_calls()))
    with dashboard() as served, chromium() as browser, signed_in(browser, served.url, 390, 700) as page:
        opened = visit(page, f"/case?run={run.id}&case=1").locator(".sd-step[open]")
        expect(opened).to_contain_text(["tools.py, line 12"])
        expect(opened.locator("mark, ins")).to_have_text(["7", '"A1"'])
        expect(page.get_by_text("Missing")).to_have_count(0)
        expect(opened).not_to_be_in_viewport()
        page.get_by_role("link", name="step 7").click()
        expect(opened).to_be_in_viewport()
        page.locator("summary", has_text="find_order").click()
        expect(page.get_by_text("last_order")).to_be_visible()

        visit(page, f"/case?run={run.id}&case=3")
        assert page.locator(".sd-step").count() == 500 and page.locator(".sd-step:visible").count() < 20
        page.get_by_text("more steps with nothing marked wrong").last.click()
        expect(page.locator("summary", has_text="page: 200,")).to_be_visible()

        for case in (2, 4):
            visit(page, f"/case?run={run.id}&case={case}")
            page.evaluate("document.querySelectorAll('.sd details').forEach(details => details.open = true)")
            assert page.evaluate(
                "[...document.querySelectorAll('.sd-steps')].every(e => e.scrollWidth <= e.clientWidth)"
            )
            assert [v["id"] for v in Axe().run(page, ".sd-steps").response["violations"]] == []
        assert not page.locator(".sd img").count()
        expect(page.get_by_text("A tool that asks for approval is denied.")).to_be_visible()

        visit(page, f"/compare?baseline={before.id}&candidate={run.id}")
        expect(page.get_by_text("Expected order:").first).to_have_text(
            "Expected order: find_order → refund → send_receipt"
        )
