from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from scoring.store import database, runs
from tests.support.commands import scoredeck
from tests.support.model_server import model_server
from tests.support.stored import row, rows, stored


def gate(baseline, candidate, *options):
    return scoredeck("compare", baseline.id, candidate.id, *options, "--json", check=None)


def test_a_worse_scorer_fails_the_gate_in_every_format(tmp_path):
    good, bad = stored("+" * 10, "v1"), stored("-" * 8 + "++", "v2")
    done = gate(good, bad, "--junit", tmp_path / "gate.xml", "--markdown", tmp_path / "gate.md")
    found = done.json["scorers"]["ToolTrajectory"]
    assert done.returncode == 1
    assert [found[name] for name in ("verdict", "paired", "fixed", "broken", "difference")] == ["worse", 10, 0, 8, -0.8]
    assert found["p_value"] == pytest.approx(2 / 2**8)
    suite = ElementTree.parse(tmp_path / "gate.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("1", "1", "0")
    assert "It broke 8 cases" in suite.find("testcase/failure").get("message")
    summary = MarkdownIt().enable("table").render((tmp_path / "gate.md").read_text("utf-8"))
    assert "<td>−80 points</td>" in summary
    assert "8 cases called <code>book</code> with a different <code>nights</code>" in summary
    assert gate(bad, good).returncode == 0
    assert "Gate: failed" in scoredeck("compare", good.id, bad.id, check=1).stdout


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ([], 0),
        (["--max-drop", "0.1"], 0),
        (["--max-drop", "ToolTrajectory=9%"], 1),
        (["--min-pass-rate", "0.9"], 0),
        (["--min-pass-rate", "ToolTrajectory=0.91"], 1),
        (["--min-pass-rate", "90"], 2),
        (["--max-drop", "Misspelt=0.1"], 2),
    ],
)
def test_limits(options, status):
    assert gate(stored("+" * 10), stored("-" + "+" * 9), *options).returncode == status


def test_it_cannot_say_without_shared_cases_equal_settings_or_a_finished_run():
    baseline = stored("++")
    assert gate(baseline, stored([row(5)])).returncode == 3
    assert gate(baseline, stored("++", scorers=["ToolTrajectory:args=ignore"])).returncode == 3
    unfinished = stored("++")
    with database.writing() as connection:
        runs.change(connection, unfinished, status="cancelled")
    assert gate(baseline, unfinished).returncode == 3


def test_one_pass_and_three_scorer_errors_pass_no_gate(monkeypatch):
    with model_server() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        baseline = stored("++++", scorers=["ResponseEvaluation"])
        data = [row(0), *(row(n) | {"outputs": "JUDGE_REFUSES"} for n in (1, 2, 3))]
        candidate = stored(data, scorers=["ResponseEvaluation"])
    assert gate(baseline, candidate, "--min-pass-rate", "0.5").returncode == 3
    assert all("1 of 4 scored" in scoredeck(*command).stdout for command in (["runs"], ["show", candidate.id]))


def test_scorer_errors_pass_no_gate_even_where_the_baseline_lacks_the_scorer():
    keyless = stored("++", scorers=["ToolTrajectory", "ResponseEvaluation"])
    done = gate(stored("++"), keyless)
    assert (done.returncode, done.json["checks"][0]["name"]) == (3, "ResponseEvaluation: scorer errors")
    assert gate(keyless, stored("++")).returncode == 0


@pytest.mark.parametrize(
    ("cases", "status", "headline"),
    [(1, 3, "Hold: the only case broke, which may be luck."), (5, 1, "Don't ship: all 5 cases broke.")],
)
def test_a_version_whose_cases_all_broke_never_passes(cases, status, headline, tmp_path):
    pair = stored("+" * cases, "v1"), stored("-" * cases, "v2")
    done = gate(*pair, "--markdown", tmp_path / "gate.md")
    assert (done.returncode, done.json["headline"]) == (status, headline)
    assert "✅" not in (tmp_path / "gate.md").read_text("utf-8")
    assert gate(*pair, "--max-drop", "1").returncode == status


@pytest.mark.parametrize(("before", "how"), [("+++++", "broke"), ("++---", "crashed"), ("-----", "crashed")])
def test_a_version_whose_cases_all_crash_never_passes(before, how):
    crashing = [record | {"agent_error": "KeyError: 'city'"} for record in rows(before)]
    done = gate(stored(before, "v1"), stored(crashing, "v2"))
    assert (done.returncode, done.json["headline"]) == (1, f"Don't ship: all 5 cases {how}.")


def test_one_stored_run_is_gated_by_its_limits_alone():
    run = stored([record | {"latency_seconds": 2} for record in rows("+++-")])
    limits = [], ["--min-pass-rate", "75%"], ["--min-pass-rate", "0.8"], ["--min-pass-rate", "0", "--max-seconds", "1"]
    assert [scoredeck("gate", run.id, *options, check=None).returncode for options in limits] == [3, 0, 1, 1]


def test_a_version_that_stopped_answering_never_passes(monkeypatch):
    with model_server() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        answering = stored("+" * 20, "v1", ["Hallucination"])
        silent = stored([row(0), *(row(n, outputs="") for n in range(1, 20))], "v2", ["Hallucination"])
    done = gate(answering, silent, "--min-pass-rate", "0.95", "--max-drop", "0.01")
    assert done.returncode == 3 and "nothing to check in 19 cases" in done.json["headline"]
    assert gate(silent, answering).returncode == gate(silent, silent).returncode == 0
