"""What must not stay behind."""

import subprocess
import sys

import pytest

from scoredeck import InputError, evaluate
from scoring.core.scratch import clear_leftovers, scratch_path
from scoring.store import datasets
from tests.store.samples import row_counts
from tests.support.commands import scoredeck
from tests.support.stored import row, rows, write_rows

KILLED_WHILE_WRITING = """
import os, pathlib, sys
from scoring.core.scratch import scratch_folder
from scoring.formats.tables.sheets import replacing
with replacing(pathlib.Path(sys.argv[1])) as draft, scratch_folder() as folder:
    (folder / "upload").write_text("Half")
    os.kill(os.getpid(), 9)
"""


def test_a_dry_run_and_a_refused_plan_store_nothing(tmp_path, judge):
    cases = write_rows(tmp_path / "cases.jsonl", rows("++-"))
    assert (
        "About 9 to 15 judge requests" in scoredeck("run", cases, "--scorer", "ResponseEvaluation", "--dry-run").stderr
    )
    scoredeck("run", cases, "--scorer", "ToolTrajectory", "--repeats", 2, check=2)
    with pytest.raises(InputError):
        evaluate(cases, ["ToolTrajectory"], timeout=-1)
    assert row_counts() == {}


def test_running_a_stored_dataset_makes_no_new_version(tmp_path):
    cases = write_rows(tmp_path / "cases.jsonl", [row(0), row(1), row(0, False), row(1)])
    for source in (cases, "stored:cases"):
        scoredeck("run", source, "--scorer", "ToolTrajectory", "--no-publish")
    assert len(datasets.find()) == 1


def test_the_next_command_clears_the_files_of_a_killed_process(home, tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path / "results.csv"], check=False)
    assert len(list(tmp_path.rglob("*.part"))) == 2
    scoredeck("runs")
    assert not list(tmp_path.rglob("*.part")) and not list((home / "scratch").iterdir())


def test_files_in_use_are_not_cleared():
    with scratch_path() as path:
        path.touch()
        clear_leftovers()
        scoredeck("runs")
        assert path.exists()
    assert not path.exists()
