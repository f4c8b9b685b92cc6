"""A real dashboard process, and a browser page that is signed in to it."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

KEY = "the-access-key-for-tests"
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@dataclass
class Dashboard:
    url: str
    log: Path
    process: subprocess.Popen


@contextmanager
def dashboard(*arguments, command="serve", env=None, program=(sys.executable, "-m", "scoredeck")):
    """Serves the store that the environment names, from a working folder of its own."""
    environment = {**os.environ, "SCOREDECK_ACCESS_KEY": KEY, **(env or {})}
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as output:
        log = Path(output.name)
        line = [*program, command, "--no-browser", "--port", "0", *map(str, arguments)]
        process = subprocess.Popen(line, env=environment, stdout=output, stderr=output, cwd=folder)
        try:
            deadline = time.monotonic() + 240
            while not (found := re.search(r"Scoredeck is at (http://[^/\s]+)", log.read_text())):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield Dashboard(found[1], log, process)
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def signed_in(browser, url, width=1360, height=900, **options):
    with browser.new_context(base_url=url, viewport={"width": width, "height": height}, **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        assert context.request.get(f"/?key={KEY}").ok
        yield context.new_page()


def settled(page):
    """Waits until Streamlit has drawn the page, and checks that it drew no failure."""
    page.wait_for_function(
        """() => {
            const idle = document.querySelector('[data-test-script-state=notRunning] .sd')
                && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]');
            window.idleSince = idle ? window.idleSince || Date.now() : 0;
            return idle && Date.now() - window.idleSince > 400 && !(window.idleSince = 0);
        }"""
    )
    assert not page.get_by_text("Something went wrong").count(), page.inner_text("body")
    assert not page.get_by_test_id("stException").count(), page.inner_text("body")
    return page


def visit(page, path):
    page.goto(path)
    return settled(page)


def choose(page, label, option):
    """Picks from a select box."""
    box = page.get_by_role("combobox", name=label)
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option).first.click()
    settled(page)
