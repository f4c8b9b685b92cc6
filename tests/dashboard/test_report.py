import re

import pytest
from axe_playwright_python.sync_playwright import Axe

from dashboard.views import report
from scoring.core.shares import Subject
from scoring.services import sharing
from scoring.store import runs
from tests.support.browser import chromium
from tests.support.commands import scoredeck
from tests.support.stored import row, rows, stored

BOTH = ("ToolTrajectory", "ResponseMatch")


def rendered(subject):
    return report.render(subject, sharing.runs_in(subject))


@pytest.fixture
def subjects():
    baseline = stored("-" + "+" * 19, "v1", BOTH)
    candidate = stored([*rows("+-" * 10)[:-1], row(19) | {"outputs": "the booking failed"}], "v2", BOTH)
    runs.rename(candidate, "v2", "For the team only.")
    return [{"run": candidate.id}, {"run": candidate.id, "baseline": baseline.id}, {"experiment": "travel"}]


def test_reports_are_accessible_fit_a_phone_load_nothing_and_print_their_cases(subjects):
    with chromium() as browser:
        for subject, scheme in [(subject, scheme) for subject in subjects for scheme in ("light", "dark")]:
            page, requested = browser.new_page(viewport={"width": 375, "height": 700}, color_scheme=scheme), []
            page.on("request", requested.append)
            page.set_content(rendered(Subject(**subject, note="Please read.")))
            fault = page.get_by_text("Wrong argument").last
            assert not fault.is_visible()
            page.emulate_media(media="print")
            assert fault.evaluate("element => element.checkVisibility()")
            page.emulate_media(media="screen")
            page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
            violations = Axe().run(page).response["violations"]
            assert [
                (v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")
            ] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
            assert page.locator("svg").count()
            assert requested == []


def test_the_cases_text_can_be_left_out_and_a_runs_own_note_always_is(subjects):
    private = re.compile(r"Question \d|case-\d|sorry|booking is|half: |half = ")
    for subject in subjects:
        full, bare = rendered(Subject(**subject)), rendered(Subject(**subject, with_cases=False))
        assert private.search(full)
        assert not private.search(bare)
        assert "with a different <code>nights</code>" in bare
        assert "team only" not in full


def test_huge_cases_stay_under_five_megabytes_and_it_says_how_many_are_left_out(tmp_path):
    def heavy(number, right):
        calls = [{"name": f"tool{n}", "args": {f"a{k}": "<" * 400 for k in range(5)}} for n in range(22)]
        expectations = {
            "expected_response": "長" * 3000,
            "expected_tool_calls": calls,
            "actual_tool_calls": calls * right,
        }
        return {
            "id": f"c{number}",
            "turns": [{"inputs": "<" * 3000, "outputs": "&" * 3000, "expectations": expectations}] * 4,
        }

    baseline, candidate = (stored([heavy(number, right) for number in range(45)]) for right in (True, False))
    for options in ([], ["--baseline", baseline.id]):
        scoredeck("report", candidate.id, *options, "-o", tmp_path / "report.html")
        html = (tmp_path / "report.html").read_text("utf-8")
        shown, left_out = map(int, re.search(r"Showing (\d+) of the 45 \w+ cases. Left out: (\d+)", html).groups())
        assert 0 < shown == 45 - left_out == html.count('<details class="sd-card">')
        assert len(html.encode()) < 5_000_000
