"""The GitHub Action, and the examples in docs/ci.md."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.agents import with_oldest_adk
from tests.support.commands import scoredeck
from tests.support.documents import ROOT, code_blocks
from tests.support.repositories import git, write_files
from tests.support.workflows import (
    ACTION,
    CITIES,
    CRASH,
    OUR_ACTION,
    documented_workflow,
    play,
    pull_request,
    write_project,
    write_shop,
)


def linter(name):
    found = shutil.which(name, path=f"{sys.prefix}/workflow-linters/bin{os.pathsep}{os.environ['PATH']}")
    return found or pytest.skip(f"{name} is not installed: run `make workflow-linters`")


def test_the_action_and_the_workflow_pass_actionlint(tmp_path):
    git(tmp_path, "init")
    shutil.copy(ROOT / "action.yml", tmp_path)
    command = [linter("actionlint"), "-shellcheck", linter("shellcheck")]

    def complaints(workflow):
        # It reads an action's metadata only if a workflow uses it from the same repository.
        write_files(tmp_path, {".github/workflows/agent.yml": workflow.replace(OUR_ACTION, "./")})
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert complaints(documented_workflow()) == (0, "")
    assert 'missing input "dataset"' in complaints(documented_workflow().replace("dataset:", "data:"))[1]


def test_the_scripts_pass_shellcheck_and_get_inputs_only_as_variables():
    lines = "\n".join(step.get("run", "") for step in ACTION["runs"]["steps"])
    assert "${{" not in lines
    command = [linter("shellcheck"), "--shell=bash", "-", *ROOT.glob("action/*.sh")]
    done = subprocess.run(command, input=lines, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_workflow_fails_when_every_case_crashes(tmp_path):
    github = pull_request(tmp_path, CRASH)
    job = play(github)
    assert (job.status, job.decision) == (1, "stop"), job.log
    assert "Don't ship" in job.summary.replace("\\", "") and "lookup" in job.summary
    assert ElementTree.parse(github["workspace"] / "scoredeck.xml").findall(".//failure")


def test_it_passes_an_unchanged_agent_in_the_jobs_own_python_and_keeps_no_store(tmp_path, home):
    needs_its_own = "import google.adk\nassert google.adk.__version__.startswith('1.')"
    github = pull_request(tmp_path, needs_its_own, needs_its_own)
    (tmp_path / "job").mkdir()
    job = play(github, {"junit": ""}, python=with_oldest_adk(tmp_path / "job") / "bin/python")
    assert (job.status, job.decision) == (0, "ship"), job.log
    assert "Ship" in job.summary
    assert not home.exists() and git(github["workspace"], "status", "--porcelain") == ""


def test_it_fails_on_hold_against_a_baseline_file_of_one_try(tmp_path):
    github = pull_request(tmp_path, "SETTINGS['answers']['Oslo'] = 'say No.'")
    git(origin := tmp_path / "origin", "switch", "main")
    old = "cases.jsonl", "--agent", "agents/shop", "--scorer", "ToolTrajectory", "--no-publish", "--version", "old"
    scoredeck("run", *old, cwd=origin)
    assert "--repeats 5" in scoredeck("baseline", "Default/old", "-o", github["workspace"] / "old.jsonl").stderr
    job = play(github, {"against": "old.jsonl", "max-tries": 3, "budget": 1, "options": "--timeout=60\n\n"})
    assert (job.status, job.decision) == (3, "hold"), job.log
    assert "Hold" in job.summary


def test_a_rules_file_counts_from_the_working_directory(tmp_path):
    github = pull_request(tmp_path)
    write_files(github["workspace"], {"agents/the rules.json": '{"max_seconds": 0}'})
    inputs = {"working-directory": "agents", "dataset": "../cases.jsonl", "agent": "shop", "rules": "the rules.json"}
    job = play(github, inputs)
    assert (job.status, job.decision) == (1, "stop"), job.log


def test_it_fetches_a_branch_that_is_named(tmp_path):
    github = pull_request(tmp_path, CRASH) | {"ref": "refs/heads/change", "event.pull_request.base.sha": ""}
    assert play(github, {"against": "git:main"}).decision == "stop"
    job = play(github)
    assert (job.status, job.decision) == (2, "error") and "no pull request's base" in job.summary


@pytest.mark.parametrize("name", ["dataset", "agent", "against", "scorers"])
def test_bad_input_is_told_in_the_summary_as_text(tmp_path, name):
    github = pull_request(tmp_path)
    job = play(github, {name: "git:" * (name == "against") + "$(touch ran) <b>\"'*.jsonl"})
    assert (job.status, job.decision) == (2, "error"), job.log
    heading, *told = filter(None, job.summary.splitlines())
    assert heading == "## Scoredeck could not decide" and all(line.startswith("    ") for line in told)
    assert "$(touch ran)" in told[-1] and not list(tmp_path.rglob("ran"))


def test_the_documented_pytest_test_names_the_cases_and_the_cause(tmp_path):
    write_project(project := tmp_path / "project")
    write_files(project, {"test_agent.py": code_blocks("docs/ci.md", "python")[0]})

    def tested():
        return subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=project, capture_output=True, text=True)

    assert (done := tested()).returncode == 0, done.stdout
    write_shop(project, CRASH)
    told = "".join(line for line in tested().stdout.splitlines() if line.startswith("E "))
    assert all(words in told for words in ("AssertionError", "Don't ship", "lookup", *CITIES)), told
