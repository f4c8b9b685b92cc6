"""`check` and `settle` as real processes, on agents in folders, in git and behind a URL."""

import json
import signal
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from scoring.store import runs
from tests.spending.priced_agent import CASE_COST, write_orders, write_priced_agent
from tests.support.agents import call, deployed, logged, wait_until, write_agent
from tests.support.commands import scoredeck, started
from tests.support.repositories import commit, git
from tests.support.stored import write_rows

QUESTIONS = [f"Weather {number}?" for number in range(5)]
RAISING = "def lookup(city: str) -> dict:\n    raise KeyError(city)\nroot_agent.tools[0] = lookup"
OPTIONS = "--scorer", "ToolTrajectory", "--no-publish"


def shop(folder, wrong=(), **settings):
    answers = {
        q: call("lookup", city="Rome" if n in wrong else "Oslo") + " | say Sunny." for n, q in enumerate(QUESTIONS)
    }
    return write_agent(folder, answers=answers, **settings)


@pytest.fixture
def cases(tmp_path):
    expected = {"expected_tool_calls": [{"name": "lookup", "args": {"city": "Oslo"}}]}
    rows = [{"id": f"w{n}", "inputs": question, "expectations": expected} for n, question in enumerate(QUESTIONS)]
    return write_rows(tmp_path / "cases.jsonl", rows)


def check(cases, new, old, *options, status):
    return scoredeck("check", cases, "--agent", new, "--against", old, *OPTIONS, *options, check=status)


def test_five_crashes_lead_every_output_with_the_step(cases, tmp_path):
    files = "--junit", tmp_path / "check.xml", "--markdown", tmp_path / "check.md"
    done = check(cases, shop(tmp_path / "v2", code=RAISING), shop(tmp_path / "v1"), *files, status=1)
    headline = "Don't ship: all 5 cases broke, at `lookup`."
    assert done.stdout.startswith(headline + "\nv2 against v1")
    assert done.stderr.index("130 in all") < done.stderr.index("5 cases changed")
    assert ElementTree.parse(tmp_path / "check.xml").getroot().get("name") == headline
    summary = MarkdownIt().enable("table").render((tmp_path / "check.md").read_text("utf-8"))
    assert summary.startswith("<h3>❌ Don't ship: all 5 cases broke, at <code>lookup</code>.</h3>")
    assert scoredeck("show", "Default/v2").stdout.startswith(headline)


def test_a_branch_is_checked_without_touching_the_working_tree(cases, tmp_path):
    project, log = tmp_path / "project", tmp_path / "log"
    shop(project / "shop", log=log)
    commit(project)
    shop(project / "shop", wrong=[2], log=log)
    before = git(project, "status", "--porcelain"), git(project, "diff")
    found = check(cases, project / "shop", "git:main", "--json", status=1).json
    assert (found["decision"], found["confirmed_broken"], found["tries"]) == ("stop", ["w2"], 18)
    assert len(logged(log)) == 18
    assert found["scorers"]["ToolTrajectory"]["causes"][0]["step"] == "lookup"
    assert (git(project, "status", "--porcelain"), git(project, "diff")) == before


def test_a_deployed_version_can_be_the_old_one(cases, tmp_path):
    with deployed(shop(tmp_path / "live" / "shop", wrong=[0])) as url:
        found = check(cases, shop(tmp_path / "new"), url, "--json", status=0).json
    assert (found["headline"], found["confirmed_fixed"]) == ("Ship: all 5 cases pass, 1 more than before.", ["w0"])


@pytest.mark.parametrize("committed", [True, False])
def test_settling_stored_runs_never_takes_the_edited_folder_for_the_old_version(cases, tmp_path, committed):
    folder = shop(tmp_path / "project" / "shop")
    if committed:
        commit(folder.parent)
    for version, wrong in (("v1", ()), ("v2", [1])):
        scoredeck("run", cases, "--agent", shop(folder, wrong), "--version", version, *OPTIONS)
    held = scoredeck("compare", "Default/v1", "Default/v2", check=3).stdout
    assert held.startswith("Hold: 1 of 5 cases broke, at `lookup`, which may be luck.") and "scoredeck settle" in held
    done = scoredeck("settle", "Default/v1", "Default/v2", "--json", check=1 if committed else 3)
    assert done.json["tries"] == (8 if committed else 12)
    assert ("v1 cannot be run again" in done.stderr) != committed
    again = scoredeck("settle", "Default/v1", "Default/v2", "--json", check=done.returncode)
    assert again.json["tries"] == 0 and "nothing to try again" in again.stderr


def test_a_baseline_file_proves_a_break_with_no_store_and_a_damaged_one_is_refused(cases, tmp_path):
    file, elsewhere = tmp_path / "baseline.jsonl", {"SCOREDECK_HOME": tmp_path / "elsewhere"}
    scoredeck(
        "run", cases, "--agent", shop(tmp_path / "v1"), "--version", "v1", "--repeats", 5, *OPTIONS, env=elsewhere
    )
    scoredeck("baseline", "Default/v1", "-o", file, env=elsewhere)
    new = shop(tmp_path / "v2", wrong=[4])
    assert check(cases, new, file, "--json", status=1).json["confirmed_broken"] == ["w4"]
    file.write_bytes(file.read_bytes()[:-200])
    assert "baseline.jsonl" in check(cases, new, file, status=2).stderr
    assert len(runs.listed()) == 2


def test_a_check_keeps_to_its_budget_and_can_go_on(tmp_path):
    orders, budget = write_orders(tmp_path / "orders.jsonl", [1] * 12), 10.5 * CASE_COST
    old, new = (write_priced_agent(tmp_path / name) for name in ("old", "new"))
    line = "check", orders, "--agent", new, "--against", old, "--scorer", "ResponseMatch", "--no-publish", "--json"
    paused = scoredeck(*line, "--budget", budget, check=3)
    assert 6 <= paused.json["tries"] <= 10 and "could pass the budget" in paused.stderr
    assert sum(run.spent for run in runs.listed()) <= budget
    done = scoredeck("settle", paused.json["baseline"], paused.json["candidate"], "--json")
    assert (done.json["decision"], done.json["tries"]) == ("ship", 24 - paused.json["tries"])


def test_ctrl_c_while_settling_holds_and_loses_no_try(cases, tmp_path):
    log = tmp_path / "log"
    old, new = shop(tmp_path / "v1", log=log, latency=0.5), shop(tmp_path / "v2", [0], log=log, latency=0.5)
    with started("check", cases, "--agent", new, "--against", old, *OPTIONS, "--json") as command:
        wait_until(lambda: len(logged(log)) > 10)
        command.process.send_signal(signal.SIGINT)
        stopped = command.wait(3).json
    assert {run.status for run in runs.listed()} == {"finished"}
    done = scoredeck("settle", stopped["baseline"], stopped["candidate"], "--json", check=1).json
    assert stopped["tries"] + done["tries"] == len(logged(log)) == 18


def test_a_dry_run_and_bad_input_store_nothing(cases, tmp_path):
    old = shop(tmp_path / "v1")
    assert "will take 10 tries" in check(cases, old, old, "--dry-run", status=0).stderr
    (tmp_path / "rules.json").write_text(json.dumps({"max_costs": 1}))
    for options in (
        ["--max-tries", 101],
        ["--max-drop", "Misspelt=0.1"],
        ["--max-cost-rise", "much"],
        ["--junit", tmp_path / "no" / "file.xml"],
        ["--rules", tmp_path / "rules.json"],
    ):
        assert "Traceback" not in check(cases, old, old, *options, status=2).stderr
    assert runs.listed() == []


def test_runs_that_share_no_check_have_nothing_to_settle(cases, tmp_path):
    for name, code in (("v1", ""), ("v2", RAISING)):
        scorer = "--scorer", f"ToolTrajectory:name={name}", "--no-publish"
        scoredeck("run", cases, "--agent", shop(tmp_path / name, code=code), "--version", name, *scorer)
    done = scoredeck("settle", "Default/v1", "Default/v2", "--json", check=1)
    assert done.json["tries"] == 0 and "nothing to try again" in done.stderr


def test_code_that_was_stopped_does_not_ship_unremarked_on_a_lucky_try(cases, tmp_path):
    flag = tmp_path / "unlucky"
    luck = f"if Path({str(flag)!r}).exists():\n    SETTINGS['answers'] = {{}}"
    scoredeck("run", cases, "--agent", shop(tmp_path / "shop"), *OPTIONS)
    flag.touch()
    scoredeck("run", cases, "--agent", shop(tmp_path / "shop", wrong=range(5)), *OPTIONS)
    scoredeck("run", cases, "--agent", shop(tmp_path / "shop", code=luck), *OPTIONS)
    flag.unlink()
    lucky = scoredeck("run", cases, "--agent", tmp_path / "shop", *OPTIONS).stdout
    assert "The same code ran as v3, and that was Don't ship." in lucky.splitlines()[0]
    assert "Both runs are of the same code" in scoredeck("compare", "Default/v3", "Default/v4").stdout


def test_a_check_that_stopped_early_says_what_changed(tmp_path):
    rows = [{"id": f"c{n}", "inputs": f"Hello {n}", "expected_response": f"Hello {n}"} for n in range(900)]
    old = write_agent(tmp_path / "old")
    silent = {row["inputs"]: "say No" for row in rows}
    new = write_agent(tmp_path / "new", answers=silent, code="root_agent.instruction = 'Say no.'")
    line = write_rows(tmp_path / "many.jsonl", rows), "--agent", new, "--against", old, "--scorer", "ResponseMatch"
    found = scoredeck("check", *line, "--no-publish", "--json", check=1).json
    assert (found["tries"], [change["kind"] for change in found["agent_changes"]]) == (64, ["instruction"])
