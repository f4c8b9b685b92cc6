"""Pages in Chromium beside an empty Streamlit app, with 100,000-case runs among 1,000 stored; and a busy link."""

import asyncio
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from statistics import median, quantiles

import aiohttp
import requests

from benchmarks.harness import FREE_SCORERS, fresh_home, scoredeck
from benchmarks.workload import make_cases, write_cases
from scoredeck import evaluate
from scoring.store import runs
from tests.support.agents import wait_until
from tests.support.browser import chromium
from tests.support.commands import started
from tests.support.dashboard import choose, dashboard, settled, signed_in, visit
from tests.told_steps import long_case, nested, records

_TRIES = 5
_EMPTY_APP = """
import streamlit as st
st.session_state.clicks = st.session_state.get("clicks", 0) + st.button("Press")
st.write(f"Pressed {st.session_state.clicks} times")
"""
# True once the script has ended, every chart is drawn, and the text is not what it was.
_DRAWN = """before => document.querySelector('[data-test-script-state=notRunning]')
    && document.querySelector('.sd, [data-testid=stMarkdown]')
    && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')
    && !document.querySelector('[data-testid=stVegaLiteChart]:not(:has(svg.marks))')
    && document.querySelector('[data-testid=stMain]').textContent !== before"""


def _until_drawn(page, action, before=""):
    start = time.perf_counter()
    action()
    page.wait_for_function(_DRAWN, arg=before, polling=20)
    return time.perf_counter() - start


def _load_and_click(new_page, path, target):
    """Medians. Each load is in a new browser profile, with nothing cached."""
    loads, clicks = [], []
    for _ in range(_TRIES):
        with new_page() as page:
            loads.append(_until_drawn(page, lambda: page.goto(path, wait_until="commit")))
            page.wait_for_timeout(500)
            control = target(page).first
            control.hover()
            clicks.append(_until_drawn(page, control.click, page.get_by_test_id("stMain").text_content()))
    return {"load": round(median(loads), 2), "click": round(median(clicks), 2)}


@contextmanager
def _empty_app(folder):
    (folder / "empty.py").write_text(_EMPTY_APP)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--server.port={port} --server.address=127.0.0.1 --server.headless=true --browser.gatherUsageStats=false"
    command = [sys.executable, "-m", "streamlit", "run", "empty.py", *options.split()]

    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/_stcore/health").ok

    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(is_up)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def fill_store(folder):
    for number in range(998):
        evaluate(make_cases(20, f"v{number % 50}"), FREE_SCORERS[1::2], "big", dataset="small", publish=False)
    files = [write_cases(folder / f"{version}.jsonl", 100_000, version) for version in ("old", "new")]
    return [evaluate(file, FREE_SCORERS[1::2], "big", file.stem, publish=False).id for file in files]


def views(old, new):
    """Each view's address, and what is clicked on it."""

    def next_page(page):
        return page.get_by_role("button", name="Next page").last

    def text(words):
        return lambda page: page.get_by_text(words)

    return {
        "Overview": ("/", next_page),
        "New run": ("/new", text("Gave a correct answer")),
        "Run": (f"/run?run={new}", next_page),
        "Run, a failure group": (f"/run?run={new}", lambda page: page.get_by_role("link", name="cases never called")),
        "Run, pass marks": (f"/run?run={new}&view=scores&threshold=ResponseMatch=0.8", text("Reset")),
        "Case": (f"/case?run={new}&case=5000", text("Next →")),
        "Compare": (f"/compare?baseline={old}&candidate={new}", text("Fixed (")),
        "Leaderboard": ("/compare?view=board", next_page),
        "Datasets": ("/datasets", lambda page: page.get_by_role("link", name="new", exact=True)),
        "Review": (f"/review?run={new}", text("agree")),
    }


def time_long_case(browser, url):
    """A case of 500 steps: a first visit, and a click that leads to it from a short case."""
    run = evaluate(records(nested(), long_case(500)), FREE_SCORERS[1::2], "steps", publish=False).id

    def visitor():
        return signed_in(browser, url)

    def back(page):
        return page.get_by_text("← Previous")

    first_visit = _load_and_click(visitor, f"/case?run={run}&case=2", lambda page: page.get_by_text("Next →"))
    return {"load": first_visit["load"], "click": _load_and_click(visitor, f"/case?run={run}&case=1", back)["click"]}


def _first_result(page):
    choose(visit(page, "/new"), "Dataset", "new")
    start = time.perf_counter()
    page.get_by_role("button", name="Run", exact=True).click()
    page.wait_for_function("document.querySelector('.sd-figure')", polling=20)
    seconds = time.perf_counter() - start
    page.get_by_role("button", name="Cancel").click()
    page.get_by_text("This run was cancelled.").wait_for()
    settled(page)
    return seconds


def measure():
    with fresh_home() as folder:
        return time_pages(folder, *fill_store(folder))


def time_pages(folder, old, new):
    with chromium() as browser:
        figures = {" ".join(line): min(scoredeck(*line).seconds for _ in range(3)) for line in (["--help"], ["runs"])}
        with _empty_app(folder) as url:
            figures["empty app"] = _load_and_click(
                lambda: signed_in(browser, url), "/", lambda p: p.get_by_text("Press", exact=True)
            )
        with dashboard() as served:
            for name, (path, target) in views(old, new).items():
                figures[name] = _load_and_click(lambda: signed_in(browser, served.url), path, target)
            figures["Case, 500 steps"] = time_long_case(browser, served.url)
            with signed_in(browser, served.url) as page:
                search = visit(page, f"/run?run={new}").get_by_placeholder("Search")
                search.fill("wrong_answer")
                start = time.perf_counter()
                search.press("Enter")
                page.wait_for_function("!document.body.textContent.includes('100,000 of 100,000 cases')", polling=20)
                figures["a search"] = round(time.perf_counter() - start, 2)
                figures["first result"] = round(median(_first_result(page) for _ in range(3)), 2)
    return figures


async def _crowd(url, viewers, visits):
    async def viewer():
        seconds = []
        for _ in range(visits):
            start = time.perf_counter()
            async with aiohttp.ClientSession() as session, session.get(url) as reply:
                assert reply.status == 200 and "</html>" in await reply.text()
            seconds.append(time.perf_counter() - start)
        return seconds

    return [seconds for own in await asyncio.gather(*(viewer() for _ in range(viewers))) for seconds in own]


def viewers():
    """Fifty viewers open a link the moment that it is made, ten times each, while a run is going."""
    with fresh_home() as folder:
        shared = evaluate(make_cases(10_000), FREE_SCORERS[1::2], publish=False)
        long = write_cases(folder / "long.jsonl", 200_000)
        with dashboard() as served, started("run", long, *FREE_SCORERS, "--no-publish"):
            wait_until(lambda: any(run.done for run in runs.unfinished()))
            path = scoredeck("share", shared.id, "--json").json["path"]
            first = asyncio.run(_crowd(served.url + path, 50, 1))
            later = asyncio.run(_crowd(served.url + path, 50, 9))
            assert runs.unfinished()
    waves = {"all 500 visits": first + later, "the first 50": first}
    return {f"95th percentile, {name}": round(quantiles(seconds, n=20)[-1], 2) for name, seconds in waves.items()}
