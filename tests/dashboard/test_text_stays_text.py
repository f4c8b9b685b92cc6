"""Hostile text in every field that a user supplies, and secrets, on every surface."""

import sqlite3
from contextlib import closing
from xml.etree import ElementTree

from markdown_it import MarkdownIt
from playwright.sync_api import expect

from scoredeck import ResponseMatch, ToolTrajectory
from scoring.core.shares import Subject
from scoring.store import runs, shares
from scoring.wording.markdown import literal
from tests.support.agents import write_agent
from tests.support.browser import chromium
from tests.support.commands import scoredeck
from tests.support.dashboard import KEY, dashboard, settled, signed_in, visit
from tests.support.model_server import model_server
from tests.support.stored import rows, stored, write_rows

NAME = "<img src=/trap> ![a](/trap) [b](/trap) http://127.0.0.1/trap $x$ :red[c] **d**"
TEXT = f"=1+1 {NAME} </style></svg><script>document.title='trapped'</script> \x1b]8;;/trap\x07\x1b[31m\x00 `e"
INJECTED = "[src*='/trap'], a[href$='/trap']:not([href*='?']), .katex, .sd script"


def hostile_runs():
    def version(right):
        calls = [{"name": NAME, "args": {NAME: TEXT}}]
        made = [{"name": NAME, "args": {NAME: TEXT * (1 if right else 2)}, "result": TEXT}]
        expectations = {
            "expected_response": TEXT,
            "expected_tool_calls": calls,
            "actual_tool_calls": made,
            "context": TEXT,
        }
        data = [
            {
                "id": f"{NAME}{n}",
                "inputs": f"{TEXT}{n}",
                "outputs": TEXT,
                "expectations": expectations,
                "tags": {NAME: f"{NAME}{n % 2}"},
            }
            for n in range(9)
        ]
        data[0]["agent_error"] = TEXT

        scorers = [ToolTrajectory(name=NAME), ResponseMatch(name=f"{NAME}{right}")]
        run = stored(data, f"{NAME}{right}", scorers, NAME, dataset=NAME)
        runs.rename(run, run.spec.version, TEXT)
        return run.id

    return version(True), version(False)


def test_pages_and_reports():
    baseline, candidate = hostile_runs()
    subjects = Subject(candidate, note=TEXT), Subject(candidate, baseline), Subject(experiment=NAME)
    tokens = [shares.create(subject) for subject in subjects]
    views = [f"/run?run={candidate}&view={view}" for view in ("cases", "parts", "scores", "slices", "details")]
    views += ["/", "/compare", "/compare?view=board", f"/case?run={candidate}&case=2", f"/case?run={candidate}&case=1"]
    views += [f"/new?again={candidate}", "/links", "/datasets", f"/review?run={candidate}", f"/run?run={NAME}"]
    with dashboard() as served, chromium() as browser, signed_in(browser, served.url) as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        for path in [*views, *(f"/s/{token}" for token in tokens)]:
            page.goto(path)
            if path in views:
                settled(page)
            assert "<img src=/trap>" in page.content().replace("&lt;", "<").replace("&gt;", ">"), path
            assert not page.locator(INJECTED).count(), path
            assert page.title() != "trapped"
        button = visit(page, "/compare").get_by_role("button", name="with the other run").first
        expect(button).to_contain_text("![a](/trap) [b](/trap)")
        expect(button).to_contain_text("**d**")
        assert [url for url in requested if url.split("?")[0].endswith("/trap") or not url.startswith(served.url)] == []


def test_the_terminal_junit_and_markdown(tmp_path):
    baseline, candidate = hostile_runs()
    files = "--junit", tmp_path / "gate.xml", "--markdown", tmp_path / "gate.md"
    shares.create(Subject(candidate, note=TEXT))
    for command in (
        ["runs"],
        ["show", candidate],
        ["compare", baseline, candidate, *files],
        ["links"],
        ["show", TEXT[:-4]],
    ):
        done = scoredeck(*command, check=None, env={"FORCE_COLOR": "1"})
        assert "<img src=/trap>" in done.stdout + done.stderr
        assert not set(done.stdout + done.stderr) & set("\x1b\x07\x00")
    assert ElementTree.parse(tmp_path / "gate.xml").find("testsuite/testcase").get("name") == NAME
    html = MarkdownIt().enable("table").render((tmp_path / "gate.md").read_text("utf-8"))
    assert "&lt;img src=/trap&gt;" in html
    assert not any(tag in html for tag in ("<img", "<a ", "<script"))
    assert MarkdownIt().renderInline(literal(NAME)).replace("\u2060", "") == NAME.replace("<", "&lt;").replace(
        ">", "&gt;"
    )


def test_no_secret_reaches_the_stores_reports_or_logs(tmp_path, home):
    secrets = {"GEMINI_API_KEY": "gemini-secret-0123456789", "SCOREDECK_AGENT_TOKEN": "agent-secret-0123456789"}
    leaking = """
import os
def crash(**_):
    raise RuntimeError("refused " + os.environ["GEMINI_API_KEY"])
root_agent.before_model_callback = crash
"""
    agent, file = write_agent(tmp_path / "leaky", code=leaking), write_rows(tmp_path / "cases.jsonl", rows("+-"))
    written = []
    with model_server() as server, dashboard("--agents", agent, env=server.env | secrets) as served:
        for options in (["--agent", agent], []):
            done = scoredeck(
                "run", file, "--scorer", "ResponseEvaluation", *options, "--json", env=server.env | secrets
            )
            token = scoredeck("share", done.json["run"], "--json").json["token"]
            scoredeck("export", done.json["run"], "-o", tmp_path / "out.jsonl")
            with chromium() as browser, signed_in(browser, served.url) as page:
                written += [visit(page, f"/case?run={done.json['run']}").content(), page.goto(f"/s/{token}").text()]
            written += [done.stdout, done.stderr, (tmp_path / "out.jsonl").read_text("utf-8")]
        written.append(served.log.read_text())
    for store in home.glob("*.db"):
        with closing(sqlite3.connect(store)) as connection:
            written.append("".join(connection.iterdump()))
    written += [path.read_bytes().decode(errors="replace") for path in home.rglob("*") if path.is_file()]
    everything = "".join(written)
    assert "refused [hidden]" in everything
    assert [secret for secret in (*secrets.values(), KEY) if secret in everything] == []
