import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
from scoring.core.rules import Rules
from scoring.runner import execution
from scoring.services import running
from scoring.services.results import summary_of
from scoring.store import database, labels, results, rules, runs, saving, schema, score_tables, shares, upgrade
from tests.fixtures import write_store
from tests.store.samples import every_row, finished, row_counts
from tests.support.commands import scoredeck, started

FIXTURES = Path(write_store.__file__).parent


def test_the_migrations_build_the_tables_that_the_code_uses(store, monkeypatch):
    monkeypatch.setattr(upgrade, "_create_tables", upgrade._migrate)
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": upgrade.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        for table in schema.metadata.sorted_tables:
            key = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
    assert ScriptDirectory(str(upgrade.MIGRATIONS)).get_heads() == [schema.REVISION]


def test_processes_that_start_together_all_open_a_new_store(store):
    with ExitStack() as stack:
        commands = [stack.enter_context(started("runs", "--json")) for _ in range(6)]
        assert [command.wait().json for command in commands] == [[]] * 6


def test_a_store_from_a_newer_release_is_refused_untouched(store, home):
    finished()
    with database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {upgrade.VERSION_TABLE} SET version_num = '9999'")
    before = every_row()
    database.engine().dispose()
    files = {file: file.read_bytes() for file in home.glob("*.db")}
    for command in (["runs"], ["backup", home / "backup"]):
        assert "written by a newer Scoredeck" in scoredeck(*command, check=3).stderr
    assert {file: file.read_bytes() for file in home.glob("*.db")} == files
    assert every_row() == before


def test_another_programs_database_is_refused_untouched(store):
    other = database._create_engine(database.address_of(store))
    with other.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE runs (run_uuid TEXT)")
    with pytest.raises(InputError, match="a database of its own"):
        database.engine()
    assert inspect(other).get_table_names() == ["runs"]
    other.dispose()


@pytest.mark.parametrize("url", ["nonsense", "mysql://localhost/x", "sqlite://", "postgresql://u:secret@host:port/x"])
def test_an_address_that_cannot_be_a_store_is_refused(url):
    with pytest.raises(InputError) as refusal:
        database.engine(url)
    assert "secret" not in str(refusal.value)


def test_this_release_has_left_a_store_to_test_later_ones_with():
    assert (FIXTURES / f"store-{schema.REVISION}.sql").exists()


@pytest.mark.parametrize("dump", sorted(FIXTURES.glob("store-*.sql")), ids=lambda path: path.stem)
def test_a_store_of_any_release_opens_whole(dump, home):
    home.mkdir()
    with closing(sqlite3.connect(home / "scoredeck.db")) as connection:
        connection.executescript(dump.read_text("utf-8"))
    has_rules = dump.stem >= "store-0003"
    empty = write_store.TABLES_OF_UNFINISHED_WORK | (set() if has_rules else {"experiment_rules"})
    assert every_row().keys() - row_counts().keys() == empty
    assert rules.rules_of("Weather") == (write_store.RULES if has_rules else Rules())

    live, recorded = runs.listed("Weather")
    assert (recorded.status, recorded.pinned, recorded.note) == ("finished", True, "The first version")
    assert [(s.passed, s.failed) for s in summary_of(recorded).values()] == [(2, 1)] * 3
    assert recorded.usage.requests == row_counts()["judge_replies"] == 9
    assert [(a.case, a.outcome) for a in results.attempts(recorded)] == [
        (row.case, row.outcome) for row in write_store.rows()
    ]
    assert score_tables.load(recorded).results["ToolTrajectory"].values.tolist() == [1, 1, 0]
    assert [a.outcome.replies[0].answer for a in results.attempts(live)] == ["Sunny in Paris"] * 6
    assert [label.comment for label in labels.of_run(recorded)] == ["No forecast"]
    assert [share.subject.run for share in shares.listed()] == [recorded.id]

    # The same rows still have the same hashes, and the store can be written to.
    assert saving.add("weather", write_store.rows()) == recorded.dataset
    assert execution.execute(running.resume(COMMAND_LINE, live)).summary == live.summary
    assert finished().number == 3
