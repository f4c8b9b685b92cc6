"""A limit on the size of files stands in for a full disk: a write past it fails in the same place."""

import resource
from functools import partial

from benchmarks.workload import write_cases
from scoring.formats.files import read_rows
from scoring.store import database, datasets, runs, saving
from tests.faults.watching import exported, judged_as_expected
from tests.support.commands import scoredeck


def refused(*arguments, room):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    message = scoredeck(*arguments, check=3, preexec_fn=limit).stderr
    assert "Traceback" not in message
    return message.splitlines()[-1]


def is_sound():
    with database.reading() as connection:
        return connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def test_a_store_that_cannot_be_created_says_why_and_is_created_later():
    assert "disk is probably full" in refused("runs", room=10_000)
    assert scoredeck("runs", "--json").json == []


def test_an_import_that_does_not_fit_stores_nothing(cases):
    assert "could not be stored" in refused("run", cases, "--scorer", "ToolTrajectory", room=150_000)
    assert is_sound() and not datasets.find() and not runs.listed()


def test_a_run_that_fills_the_disk_says_so_and_resumes(tmp_path):
    cases = write_cases(tmp_path / "cases.jsonl", 3000, words=2, calls=1)
    saving.add(cases.stem, read_rows(cases))
    database.engine().dispose()
    scorers = [f"ToolTrajectory:name=check{number}" for number in range(12)]
    message = refused("run", cases, "--scorer", *scorers, "--no-publish", room=2_000_000)
    assert "disk is probably full" in message and "can be resumed" in message
    [run] = runs.listed()
    assert is_sound() and run.status in ("failed", "interrupted") and 0 < len(exported(run)) < run.total
    assert judged_as_expected(scoredeck("resume", run.id, "--json").json, cases)
    assert len(exported(run)) == run.total


def test_a_backup_that_does_not_fit_leaves_no_folder(cases, tmp_path):
    saving.add(cases.stem, read_rows(cases))
    assert "backup could not be made" in refused("backup", tmp_path / "backups" / "today", room=100_000)
    assert not list((tmp_path / "backups").iterdir())
