"""Deleted text is gone, and nothing else is."""

import subprocess
import sys
from itertools import count

import psycopg
import pytest

from scoredeck import evaluate, get_run
from scoring.core.actors import COMMAND_LINE
from scoring.core.cases import Case, Turn
from scoring.core.errors import InputError
from scoring.core.labels import Label
from scoring.core.shares import Subject
from scoring.services import deleting, editing, reviews, sharing
from scoring.services import runs as run_services
from scoring.store import contents, database, datasets, runs, saving, unlisted
from tests.faults import doomed
from tests.store.samples import begun, every_row, finished, numbered, row_counts
from tests.support.commands import scoredeck
from tests.support.stored import stored

SECRET = "zebrafish"
JUDGE = "ResponseEvaluation:num_samples=1"


def holds_secret(home, request):
    """Searches the bytes of the store's files. PostgreSQL's own log of changes is not among them."""
    files = [file for file in home.rglob("*") if file.is_file()]
    with database.reading() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")
            connection.commit()
            connection.exec_driver_sql("CHECKPOINT")
            number = connection.exec_driver_sql(
                "SELECT oid FROM pg_database WHERE datname = current_database()"
            ).scalar()
            files += (request.getfixturevalue("postgres").folder / f"data/base/{number}").iterdir()
    # By another process: closing a file here would give up this one's locks on it.
    return subprocess.run(["grep", "-qs", SECRET, *files], check=False).returncode == 0


def delete(deletion):
    assert deleting.delete(COMMAND_LINE, deletion) is None


def leave_traces(run):
    reviews.give_label(COMMAND_LINE, run, Label(0, 0, "reviewer", True, f"A {SECRET} comment", "random"))
    sharing.create_link(COMMAND_LINE, Subject(run=run.id, note=f"A {SECRET} note"))
    run_services.rename(COMMAND_LINE, run, run.spec.version, f"A {SECRET} note")


def test_a_datasets_text_is_nowhere_afterwards_and_its_neighbours_are_whole(store, judge, home, request):
    def cases(word):
        return [{"inputs": f"{word} {n}?", "outputs": f"{word}!", "expected_response": word} for n in range(600)]

    judge.script.extend([f'{{"reasoning": "{SECRET}", "is_the_agent_response_valid": "valid"}}'] * 5)
    leave_traces(stored(cases(SECRET)[:5], scorers=[JUDGE], dataset="private"))
    stored(cases(SECRET) + cases("shared"), scorers=["ResponseMatch"], dataset="private")
    editing.add_case(COMMAND_LINE, "private", Case("", [Turn(f"A typed {SECRET}?")], {"tag": SECRET}))
    kept = stored(cases("shared") + cases("other"), scorers=["ResponseMatch"], dataset="public")
    before = list(get_run(kept.id).results()), list(contents.rows(kept.dataset))
    assert holds_secret(home, request)

    deletion = deleting.of_dataset("private")
    assert (len(deletion.versions), len(deletion.runs), deletion.labels, len(deletion.links)) == (3, 2, 1, 1)
    delete(deletion)
    assert not holds_secret(home, request)
    assert (runs.listed(), datasets.find()) == ([kept], [kept.dataset])
    assert (list(get_run(kept.id).results()), list(contents.rows(kept.dataset))) == before


def test_a_runs_answers_go_and_the_judges_replies_go_with_the_last_run_that_used_them(store, judge, home, request):
    questions = [{"inputs": f"Question {n}", "expected_response": "Yes"} for n in range(3)]
    judge.script.extend([f'{{"reasoning": "{SECRET}", "is_the_agent_response_valid": "valid"}}'] * 3)
    first, second = (stored(questions, scorers=[JUDGE], predict_fn=lambda _: SECRET) for _ in range(2))
    leave_traces(first)
    delete(deleting.of_run(first))
    third = stored(questions, scorers=[JUDGE], predict_fn=lambda _: SECRET)
    assert judge.stats()["requests"] == 3 and holds_secret(home, request)
    delete(deleting.of_run(second))
    delete(deleting.of_run(third))
    assert not holds_secret(home, request)
    assert row_counts() == {"datasets": 1, "dataset_pages": 1, "stored_cases": 3}


def test_the_copy_in_the_embedded_mlflow_goes_too(home, request):
    run = evaluate([{"inputs": "Hi", "expected_response": "Hi"}], ["ResponseMatch"], predict_fn=lambda _: SECRET)
    assert run.mlflow_run_id
    assert "Scoredeck's own MLflow" in scoredeck("delete", "run", run.id, "--yes").stdout
    assert not holds_secret(home, request)


def test_deleting_a_run_takes_all_of_it_and_nothing_else(store):
    finished()
    before = every_row()
    leave_traces(run := finished())
    delete(deleting.of_run(run))
    assert every_row() == before


def test_nothing_goes_while_a_run_is_going_or_if_more_would_go_than_was_shown(store):
    finished()
    shown, lease = deleting.of_dataset("cases"), begun()
    with pytest.raises(InputError, match="was added"):
        delete(shown)
    with pytest.raises(InputError, match="still being scored"):
        delete(deleting.of_dataset("cases"))
    assert len(runs.listed()) == 2
    lease.release("cancelled")
    delete(deleting.of_dataset("cases"))
    assert row_counts() == {}


@pytest.mark.parametrize("emptying", ["delete", "move"])
def test_a_link_to_an_experiment_does_not_outlive_its_runs(emptying):
    run = finished()
    token = sharing.create_link(COMMAND_LINE, Subject(experiment="Trips"))
    delete(deleting.of_run(run)) if emptying == "delete" else run_services.move(COMMAND_LINE, run, "Elsewhere")
    finished()
    assert sharing.subject_of(token) is None


def test_an_import_during_a_deletion_keeps_the_cases_that_both_have(store, monkeypatch):
    saving.add("old", numbered(30))
    monkeypatch.setattr(unlisted, "IDS_A_QUERY", 10)
    among, steps = unlisted.among, count()

    def importing_between_steps(*arguments):
        if next(steps) == 0:
            with monkeypatch.context() as patch:
                patch.setattr(unlisted, "drop_dead_versions", lambda **_: None)
                saving.add("new", numbered(30)[10:])
        return among(*arguments)

    monkeypatch.setattr(unlisted, "among", importing_between_steps)
    delete(deleting.of_dataset("old"))
    found = [row.case.turns[0].question for row in contents.rows(datasets.latest("new"))]
    assert found == [f"question {number}" for number in range(10, 30)] and row_counts()["stored_cases"] == 20


def test_a_deletion_that_is_killed_at_any_point_is_undone_or_finished_later(tmp_path, monkeypatch, request):
    for commit in count(1, 3):
        monkeypatch.setenv("SCOREDECK_HOME", str(home := tmp_path / str(commit)))
        run = stored([{"inputs": SECRET, "outputs": SECRET, "expected_response": "No"}], scorers=["ResponseMatch"])
        line = [
            sys.executable,
            doomed.__file__,
            "scoredeck.db",
            str(commit),
            "delete",
            "dataset",
            run.dataset.name,
            "-y",
        ]
        killed = subprocess.run(line, capture_output=True, check=False).returncode
        deleting.finish()
        assert runs.listed() == [run] if commit == 1 else not row_counts() and not holds_secret(home, request)
        if not killed:
            break
    assert commit > 7


def test_an_export_that_is_under_way_stays_whole_and_only_delays_the_wiping(store, home, request):
    run = stored(
        [{"inputs": n, "outputs": SECRET, "expected_response": "No"} for n in range(1200)], scorers=["ResponseMatch"]
    )
    results = get_run(run.id).results()
    next(results)
    assert "not wiped" in deleting.delete(COMMAND_LINE, deleting.of_dataset(run.dataset.name))
    assert not runs.listed() and len(list(results)) == 1199
    deleting.finish()
    assert not holds_secret(home, request)


def test_an_older_transaction_anywhere_on_a_postgres_server_delays_the_wiping(postgres, home, request, monkeypatch):
    monkeypatch.setenv("SCOREDECK_DATABASE_URL", postgres.new_database())
    run = stored([{"inputs": SECRET, "outputs": SECRET, "expected_response": "No"}], scorers=["ResponseMatch"])
    with psycopg.connect(postgres.new_database()) as elsewhere:
        elsewhere.execute("CREATE TABLE other (number integer)")
        assert "not wiped" in deleting.delete(COMMAND_LINE, deleting.of_dataset(run.dataset.name))
    deleting.finish()
    assert not holds_secret(home, request)


def test_a_deleted_version_never_reads_as_another_datasets_cases(store):
    old = saving.add("old", numbered(3))
    assert contents.cases_at(old, [0])
    delete(deleting.of_dataset("old"))
    saving.add("new", numbered(6)[3:])
    with pytest.raises(InputError, match="has been deleted"):
        contents.cases_at(old, [0])


def test_the_command_says_what_depends_on_it_and_asks(tmp_path):
    run = stored("++-", "v1")
    run_services.pin(COMMAND_LINE, run)
    leave_traces(run)
    refused = scoredeck("delete", "dataset", "travel cases", check=2)
    for words in ("Its 3 cases", "1 run in “travel”: v1", "pinned baseline", "1 review label", "1 shared link"):
        assert words in refused.stdout
    assert "--yes" in refused.stderr and runs.listed()
    for answer, status in (("no", 2), ("y", 0)):
        (tmp_path / "answer").write_text(answer)
        with (tmp_path / "answer").open() as typed:
            said = scoredeck("delete", "experiment", "travel", stdin=typed, check=status).stdout
        assert "recorded answers in the dataset “travel cases”" in said and bool(runs.listed()) == bool(status)
    assert "No stored dataset" in scoredeck("delete", "dataset", "trave", "--yes", check=2).stderr


def test_a_moved_run_is_compared_in_its_new_experiment():
    stored("+" * 10, "v1")
    run_services.pin(COMMAND_LINE, stored("-" * 10, "v2", experiment="Default"))
    scoredeck("move", "Default/v2", " travel ")
    assert runs.experiments() == ["travel"] and not runs.named("travel/v2").pinned
    assert "Don't ship: " in scoredeck("show", "travel/v2").stdout
