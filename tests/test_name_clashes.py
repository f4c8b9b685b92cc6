"""Scoredeck beside a user's own `scoring` or `dashboard`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import scoredeck

EVALUATE = """
import scoredeck
rows = [{"inputs": "?", "outputs": "Yes.", "expectations": {"expected_response": "Yes."}}]
print(scoredeck.evaluate(rows, ["ResponseMatch"], publish=False).status)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def write(folder, file, source=""):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(source)
    return folder / Path(file).parts[0]


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("file", ["scoring.py", "scoring/__init__.py"])
@pytest.mark.parametrize("program", ["import scoredeck", "import scoring, scoredeck"])
def test_importing_beside_scoring_names_the_clash(folder, file, program):
    own = write(folder, file)
    last_line = python(folder, "-c", program).stderr.splitlines()[-1]
    assert last_line.startswith(f"ImportError: {own} hides Scoredeck's own package `scoring`. Rename it")


@pytest.mark.parametrize("file", ["scoring.py", "scoring/__init__.py", "dashboard.py", "dashboard/__init__.py"])
def test_the_command_line_names_the_clash_without_running_the_users_code(folder, file):
    own = write(folder, file, "print('Run by mistake.')")
    done = scoredeck("report", "-o", "report.html", cwd=folder, check=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert done.stderr.startswith(f"Error: {own} hides")
    assert "in place of `python -m scoredeck`" in done.stderr


@pytest.mark.parametrize(
    "arguments", [["dashboard.py"], ["-m", "dashboard"], ["-c", "import scoredeck; import dashboard"]]
)
def test_a_users_own_dashboard_can_evaluate(folder, arguments):
    write(folder, "dashboard.py", EVALUATE)
    assert python(folder, *arguments).stdout == "finished\n"
    assert "Usage" in scoredeck("--help", cwd=folder).stdout


def test_a_folder_that_is_no_package_hides_nothing(folder):
    write(folder, "scoring/notes.py")
    assert python(folder, "-c", EVALUATE).stdout == "finished\n"
