"""The documents' examples run, and their links and commands are real."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from scoredeck.cli import app
from scoring.formats.files import read_rows
from tests.support.agents import write_agent
from tests.support.documents import ROOT, code_blocks
from tests.support.model_server import model_server
from tests.support.repositories import commit
from tests.support.stored import rows, stored, write_rows

DOCUMENTS = ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]
COMMANDS = typer.main.get_command(app).commands
# These stay up, or need a server or a source of their own. Their options are checked, and other tests run them.
NOT_RUN = re.compile(r"scoredeck (serve|demo|doctor|backup|copy-store)|mlflow-|\bRUN\b")


def examples(document):
    lines = "".join(code_blocks(document, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("scoredeck ")]


def shell(script, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("document", [document for document in DOCUMENTS if examples(document)])
def test_commands(document, tmp_path):
    for name, pattern in {"cases": "++-", "v1": "+--", "v2": "++-"}.items():
        write_rows(tmp_path / f"{name}.jsonl", rows(pattern))
        stored(pattern, name, ["ResponseMatch"])
    write_agent(tmp_path / "agents" / "shop")
    commit(tmp_path, {".gitignore": "home"})
    with model_server() as judge:
        for line in examples(document):
            _, command, *words = shlex.split(line, comments=True)
            found = COMMANDS[command]
            found = found.commands[words[0]] if hasattr(found, "commands") else found
            known = {name for option in found.params for name in option.opts + option.secondary_opts}
            assert {word for word in words if word.startswith("-")} <= known, line
            if not NOT_RUN.search(line):
                done = shell(line, tmp_path, **judge.env)
                assert done.returncode == 0, (line, done.stdout, done.stderr)


@pytest.mark.parametrize("document", [document for document in DOCUMENTS if code_blocks(document, "python")])
def test_python(document, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(code_blocks(document, "python"))], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_a_new_scorer_is_one_file(tmp_path):
    shutil.copytree(ROOT / "scoring", tmp_path / "scoring")
    (tmp_path / "scoring/scorers/text/brevity.py").write_text(code_blocks("docs/architecture.md", "python")[0])
    program = "from scoredeck import Brevity; print(Brevity(most_words=1)(outputs='two words').rationale)"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "2 words.\n", done.stderr


def test_the_first_dataset(tmp_path):
    (tmp_path / "v1.jsonl").write_text(code_blocks("docs/getting-started.md", "json")[0])
    [row] = read_rows(tmp_path / "v1.jsonl")
    assert (row.case.id, row.outcome.replies[0].answer) == ("refund", "Yes, within 30 days.")


def test_every_command_is_documented():
    table = (ROOT / "docs/command-line.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"`{name}" not in table] == []


@pytest.mark.parametrize("document", DOCUMENTS)
def test_links_lead_somewhere(document):
    path = ROOT / document
    for file, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', path.read_text("utf-8")):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
