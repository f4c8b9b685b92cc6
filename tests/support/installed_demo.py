"""Checks that an installed `scoredeck` program serves the demo, with its theme, its styles and its reports."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.dashboard import dashboard, signed_in, visit


def check(program, home):
    os.environ["SCOREDECK_HOME"] = home
    with dashboard(command="demo", program=[program]) as served, chromium() as browser:
        with signed_in(browser, served.url) as page:
            expect(visit(page, "/").get_by_role("heading", name="v3 is worse at using the right tools")).to_be_visible()
            expect(page.get_by_test_id("stBaseButton-primary")).to_have_css("background-color", "rgb(67, 80, 216)")
        assert "Traceback" not in served.log.read_text()
    report = Path(home, "report.html")
    subprocess.run([program, "report", "--experiment", "Demo: travel agent", "-o", report], check=True, cwd=home)
    assert "<svg" in report.read_text(encoding="utf-8")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        check(sys.argv[1], folder)
    print("The installed demo works.")
