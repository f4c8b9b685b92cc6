"""Real Chromium for tests and benchmarks."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        on_path = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
        program = next(filter(None, on_path), playwright.chromium.executable_path)
        if not Path(program).exists():
            pytest.skip("Chromium is not installed; `playwright install chromium` adds it")
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        try:
            yield browser
        finally:
            browser.close()
