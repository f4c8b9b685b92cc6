"""One dashboard and store for all the tests of a module, and ways to use its pages."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.dashboard import dashboard, settled, signed_in

HOSTILE = "<img src=/trap> ![a](/trap) [b](/trap) **c**"


@contextmanager
def shared_dashboard(home, *arguments):
    """Yields a function that opens a signed-in page, and fails if the page ever loads or links to the trap."""
    with dashboard(*arguments, env={"SCOREDECK_HOME": str(home)}) as served, chromium() as browser:

        @contextmanager
        def visitor():
            with pytest.MonkeyPatch.context() as patch, signed_in(browser, served.url) as page:
                patch.setenv("SCOREDECK_HOME", str(home))
                requested = []
                page.on("request", lambda request: requested.append(request.url))
                yield page
                assert f"{served.url}/trap" not in requested
                assert "Traceback" not in served.log.read_text()

        yield visitor


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).last.click()
    return settled(page)


def fill(page, name, text):
    page.get_by_role("textbox", name=name, exact=True).last.fill(text)


def shows(page, text):
    expect(page.get_by_text(text).first).to_be_visible()
    assert not page.locator("[src$='/trap'], [href$='/trap']").count()
