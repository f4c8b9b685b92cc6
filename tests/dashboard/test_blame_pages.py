"""From the verdict to the step and the words that changed, in a browser and in a report."""

from playwright.sync_api import expect

from dashboard.views import report
from scoredeck import evaluate
from scoring.core.shares import Subject
from scoring.services import runs
from tests.analysis.test_planted_faults import SCORERS, cases_that_pass
from tests.support.agents import wait_until, write_agent
from tests.support.browser import chromium
from tests.support.dashboard import dashboard, settled, signed_in, visit
from tests.support.help_desk import write_help_desk

ADDED = "Never <img src=/trap> overpay"


def test_a_changed_instruction_stands_beside_the_step_that_it_broke(tmp_path):
    write_help_desk(old := tmp_path / "old" / "desk")
    write_help_desk(new := tmp_path / "new" / "desk")
    source = (old / "agent.py").read_text("utf-8")
    (new / "agent.py").write_text(source.replace("amount=price.", f"amount=1.\\n{ADDED}"), "utf-8")
    cases = list(cases_that_pass(old))
    before, after = (evaluate(cases, SCORERS, "desk", agent=agent, publish=False).id for agent in (old, new))

    with dashboard() as served, chromium() as browser, signed_in(browser, served.url) as page:
        expect(visit(page, "/").locator(".sd-verdict ins").last).to_contain_text(ADDED)
        page.get_by_role("link", name="2 cases broke in billing, at refund").click()
        card = settled(page).locator(".sd-card:not(.sd-verdict)", has_text="refund 7")
        expect(card).to_contain_text('It called refund with a different amount: "1", not "70".')
        expect(card.locator(".sd-step > summary b")).to_have_text(["refund", "refund"])
        assert not page.locator("[src*='/trap']").count()

        visit(page, f"/run?run={after}&view=parts")
        expect(page.get_by_role("row", name="check_risk").get_by_role("cell").first).to_have_text("2")
        page.locator(".sd-end", has_text="0% passed").filter(has_not_text="100%").get_by_role("link").click()
        expect(settled(page).get_by_role("group", name="Cases").get_by_role("link")).to_have_text(
            ["refund 7", "refund 12"]
        )

    shared = report.render(Subject(after, before), [runs.get(after), runs.get(before)])
    assert "overpay" not in shared and "The instruction of <code>billing</code> changed" in shared


def test_run_again_runs_the_same_folder_among_others_of_its_name(tmp_path):
    folders = [write_agent(tmp_path / version / "shop", answers={"Hi": f"say {version}"}) for version in ("old", "new")]
    first = evaluate([{"inputs": "Hi", "expected_response": "old"}], SCORERS[1:], agent=folders[0], publish=False)
    offered = [part for folder in folders for part in ("--agents", folder)]
    with dashboard(*offered) as served, chromium() as browser, signed_in(browser, served.url) as page:
        visit(page, f"/new?again={first.id}").get_by_role("button", name="Run", exact=True).click()
        wait_until(lambda: len(runs.listed()) == 2 and not runs.listed()[0].busy)
    assert runs.listed()[0].spec.agent == str(folders[0])
