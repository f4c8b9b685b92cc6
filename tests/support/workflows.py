"""Plays the documented workflow's use of the action, as GitHub's runner would.

`python -m tests.support.workflows` plays it with the real installation, which needs a package index.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.agents import call, with_oldest_adk, write_agent
from tests.support.documents import ROOT, code_blocks
from tests.support.repositories import commit, git
from tests.support.stored import write_rows

ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
OUR_ACTION = "OWNER/scoredeck@main"
CITIES = "Oslo", "Rome", "Lima"
CRASH = "def lookup(city: str) -> dict:\n    raise KeyError(city)\nroot_agent.tools = [lookup]"


@dataclass
class Job:
    status: int
    decision: str
    summary: str
    log: str


def documented_workflow():
    return code_blocks("docs/ci.md", "yaml")[0]


def write_shop(project, code=""):
    answers = {city: f"{call('lookup', city=city)} | say Sunny." for city in CITIES}
    return write_agent(project / "agents/shop", answers=answers, code=code)


def write_project(project, code=""):
    """An agent and its cases, committed on `main`. Returns the commit."""
    write_shop(project, code)
    cases = [
        {"id": city, "question": city, "expected_tool_calls": [{"name": "lookup", "args": {"city": city}}]}
        for city in CITIES
    ]
    write_rows(project / "cases.jsonl", cases)
    return commit(project)


def pull_request(folder, code="", base_code=""):
    """Check out the merge of a change to the agent, with no history. Returns what GitHub would say of it."""
    origin, workspace = folder / "origin", folder / "workspace"
    base = write_project(origin, base_code)
    git(origin, "switch", "--create", "change")
    write_shop(origin, code)
    commit(origin)
    git(origin, "switch", "--detach", "main")
    git(origin, "merge", "--no-ff", "--message=Merge", "change")
    git(origin, "update-ref", ref := "refs/pull/1/merge", "HEAD")
    git(folder, "init", workspace)
    git(workspace, "remote", "add", "origin", origin.as_uri())
    git(workspace, "fetch", "--depth=1", "origin", ref)
    git(workspace, "checkout", "FETCH_HEAD")
    sha = git(workspace, "rev-parse", "HEAD")
    return {"workspace": workspace, "ref": ref, "sha": sha, "event.pull_request.base.sha": base}


def play(github, inputs=None, *, python=sys.executable, install=False):
    """Run the action's steps with the documented inputs, and these. Without `install`, this Scoredeck is used."""
    [job] = yaml.safe_load(documented_workflow())["jobs"].values()
    [use] = [step for step in job["steps"] if step.get("uses") == OUR_ACTION]
    given = {name: about.get("default", "") for name, about in ACTION["inputs"].items()} | use["with"] | (inputs or {})
    known = {f"inputs.{name}": value for name, value in given.items()}
    known |= {f"github.{name}": value for name, value in github.items()}
    known["steps.python.outputs.python-path"] = sys.executable
    known["steps.install.outputs.program"] = Path(sys.executable).with_name("scoredeck")

    def filled(text):
        def value(expression):
            values = (term[1:-1] if term[0] == "'" else known.get(term) for term in expression[1].split(" || "))
            return str(next(filter(None, values), ""))

        return re.sub(r"\$\{\{ (.*?) \}\}", value, text)

    status, log = 0, ""
    with tempfile.TemporaryDirectory() as temporary:
        summary, output = Path(temporary, "summary"), Path(temporary, "output")
        runner = {
            "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}",
            "RUNNER_TEMP": temporary,
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_STEP_SUMMARY": str(summary),
            "GITHUB_OUTPUT": str(output),
            "GITHUB_REF": github["ref"],
            "GITHUB_SHA": github["sha"],
        }
        for step in ACTION["runs"]["steps"]:
            if status or "run" not in step or (step["id"] == "install" and not install):
                continue
            output.write_text("")
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=github["workspace"] / filled(step["working-directory"]),
                env=os.environ | runner | {name: filled(value) for name, value in step["env"].items()},
                capture_output=True,
                text=True,
            )
            status, log = done.returncode, log + done.stdout + done.stderr
            pairs = (line.split("=", 1) for line in output.read_text().splitlines())
            known |= {f"steps.{step['id']}.outputs.{name}": value for name, value in pairs}
        return Job(status, filled(ACTION["outputs"]["decision"]["value"]), summary.read_text("utf-8"), log)


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        github = pull_request(folder, CRASH)
        (folder / "job").mkdir()
        job = play(github, python=with_oldest_adk(folder / "job") / "bin/python", install=True)
        assert (job.status, job.decision) == (1, "stop"), job.log
        job = play(github, {"scorer-requirements": "missing.txt"}, install=True)
        assert job.status and job.decision == "error" and "could not be installed" in job.summary, job.log


if __name__ == "__main__":
    main()
