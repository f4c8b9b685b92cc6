"""Takes the documents' pictures from the demo: `make screenshots`."""

from pathlib import Path

from benchmarks.harness import fresh_home, scoredeck
from scoredeck.demo.seed import EXPERIMENT
from tests.support.browser import chromium
from tests.support.dashboard import dashboard, settled, signed_in, visit
from tests.support.isolation import forget_operator_settings

IMAGES = Path(__file__).with_name("images")


def take(page, name, height):
    page.set_viewport_size({"width": page.viewport_size["width"], "height": height})
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)
    page.screenshot(path=IMAGES / f"{name}.png")


forget_operator_settings()
with fresh_home(), dashboard(command="demo") as served, chromium() as browser:
    with signed_in(browser, served.url, width=1280) as page:
        take(visit(page, "/"), "overview", 900)
        page.get_by_role("link", name="12 cases broke").first.click()
        take(settled(page), "compare", 1150)
        page.get_by_role("link", name="Open this case").nth(1).click()
        take(settled(page), "case", 1100)
    link = scoredeck("share", f"{EXPERIMENT}/v3", "--baseline", f"{EXPERIMENT}/v2", "--json").json["path"]
    phone = browser.new_page(viewport={"width": 390, "height": 900}, device_scale_factor=2)
    phone.goto(served.url + link)
    take(phone, "report", 940)
