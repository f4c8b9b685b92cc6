import shutil

import pytest
from sqlalchemy.exc import IntegrityError

from benchmarks.workload import write_cases
from scoring.core import settings
from scoring.core.errors import InputError
from scoring.store import copying, database, runs, schema
from tests.faults.watching import exported, run_that
from tests.fixtures.write_store import TABLES_OF_UNFINISHED_WORK, fill
from tests.store.samples import begun, every_row, finished
from tests.support.commands import scoredeck, started
from tests.support.experiments import mlflow_client


def test_a_copy_in_postgres_holds_everything_and_numbers_on(postgres, judge, monkeypatch):
    fill()
    before, url = every_row(), postgres.new_database()
    assert {name for name, rows in before.items() if not rows} == TABLES_OF_UNFINISHED_WORK
    monkeypatch.setenv("SCOREDECK_DATABASE_URL", url)
    assert "Copied 1 dataset, 2 runs and 15 results" in scoredeck("copy-store", url).stdout
    assert every_row() == before
    new = finished()
    assert (new.number, new.dataset.id) == (3, 2)

    before = every_row()
    refusal = scoredeck("copy-store", url, check=2).stderr
    assert "already holds" in refusal and postgres.password not in refusal
    assert every_row() == before


def test_a_copy_that_fails_leaves_the_target_empty_for_another_try(postgres):
    finished()
    url = postgres.new_database()
    with database.engine(url).begin() as connection:
        connection.exec_driver_sql("ALTER TABLE snapshots ADD CONSTRAINT refusing CHECK (false)")
    with pytest.raises(IntegrityError):
        copying.copy_to_postgres(url)
    assert not any(every_row(url).values())
    with database.engine(url).begin() as connection:
        connection.exec_driver_sql("ALTER TABLE snapshots DROP CONSTRAINT refusing")
    copying.copy_to_postgres(url)
    assert every_row(url) == every_row()


def test_a_copy_is_refused_without_a_store_or_while_a_run_is_going(postgres):
    url = postgres.new_database()
    with pytest.raises(InputError, match="no store"):
        copying.copy_to_postgres(url)
    begun()
    with pytest.raises(InputError, match="still going"):
        copying.copy_to_postgres(url)
    with pytest.raises(InputError, match="Name a PostgreSQL database"):
        copying.copy_to_postgres(settings.database_url())


def test_a_backup_holds_everything_and_replaces_nothing(store, judge, tmp_path):
    fill()
    copying.back_up(tmp_path / "backup")
    assert every_row(f"sqlite:///{tmp_path}/backup/scoredeck.db") == every_row()
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    assert "already there" in scoredeck("backup", tmp_path / "backup", check=2).stderr


def test_a_backup_made_during_a_run_is_consistent_and_resumes(store, judge, tmp_path, monkeypatch):
    judge.latency = 0.05
    cases = write_cases(tmp_path / "cases.jsonl", 200)
    scorers = ["--scorer", "ResponseEvaluation", "ToolTrajectory"]
    with started("run", cases, *scorers, "--concurrency", 2, "--no-publish") as command:
        run = run_that(lambda run: run.done, command)
        copying.back_up(tmp_path / "backup")
        judge.latency = 0
        command.wait()
    whole = exported(run)

    monkeypatch.delenv("SCOREDECK_DATABASE_URL", raising=False)
    monkeypatch.setenv("SCOREDECK_HOME", str(tmp_path / "backup"))
    copy = runs.get(run.id)
    assert copy.status == "interrupted" and 0 < copy.done == len(every_row()[schema.results.name]) < copy.total
    scoredeck("resume", run.id)
    assert exported(run) == whole


def test_a_restored_home_has_its_mlflow_runs_traces_and_tables(home, tmp_path):
    cases = write_cases(tmp_path / "cases.jsonl", 5)
    published = scoredeck("run", cases, "--scorer", "ToolTrajectory", "--json").json
    assert "the embedded MLflow" in scoredeck("backup", tmp_path / "backup").stdout
    shutil.rmtree(home)
    shutil.copytree(tmp_path / "backup", home)

    assert scoredeck("runs", "--json").json == [published]
    run = mlflow_client().get_run(published["mlflow_run_id"])
    traces = mlflow_client().search_traces(locations=[run.info.experiment_id])
    assert run.data.metrics and len(traces) == 5
    assert [file.stat().st_size > 0 for file in home.glob(f"mlflow-artifacts/*/{run.info.run_id}/artifacts/*")] == [
        True
    ]
