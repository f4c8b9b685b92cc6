from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from scoring.core.cases import Case, Turn
from scoring.core.errors import InputError, ServiceError
from scoring.core.outcomes import Reply, Row, outcome_of
from scoring.store import contents, database, datasets, intake, results, runs, saving, schema, searching
from tests.store.samples import finished, numbered, row, row_counts

pytestmark = pytest.mark.usefixtures("store")


def test_the_same_rows_are_the_same_version_and_other_rows_the_next():
    first = saving.add("cases", numbered(3))
    second = saving.add("cases", numbered(4))
    assert saving.add("cases", numbered(3)) == first
    assert [(d.version, d.facts.cases) for d in datasets.versions("cases")] == [(2, 4), (1, 3)]
    assert saving.add("cases", contents.rows(second)) == second


def test_two_versions_of_an_agent_share_their_cases_in_any_order():
    old = saving.add("v1", [row("a", "one"), row("b", "two")])
    new = saving.add("v2", [row("b", "three"), row({"query": "a"}, "four")])
    other = saving.add("v3", [row("a", "one", expected="no"), row("b", "two")])
    assert old.cases_hash == new.cases_hash != other.cases_hash
    assert old.content_hash != new.content_hash


def test_rows_that_share_an_id_and_an_input_are_repeats():
    run = finished([row("a", "one", id="x"), row("b", "two", id="y"), row("a", "three", "other", id="x")])
    found = [(a.case.id, a.repeat, a.outcome.replies[0].answer) for a in results.attempts(run)]
    assert found == [("x", 0, "one"), ("x", 1, "three"), ("y", 0, "two")]
    assert [r.case.turns[0].expected_response for r in contents.rows(run.dataset)] == ["yes", "other", "yes"]


def test_bad_input_names_both_rows_and_stores_nothing():
    rows = [row("a", id="x", place="row 1"), *numbered(5000), row("b", id="x", place="row 5002")]
    with pytest.raises(InputError, match="row 1 and row 5002 have the id “x” but different inputs"):
        saving.add("cases", rows)
    with pytest.raises(InputError, match="holds no cases"):
        saving.add("cases", [])
    assert row_counts() == {}


def test_a_write_that_breaks_off_leaves_nothing(monkeypatch):
    whole = intake.Intake.row

    def breaking(self, spooled_id):
        assert not datasets.find()
        if spooled_id == -4001:
            raise OSError(5, "Input/output error")
        return whole(self, spooled_id)

    monkeypatch.setattr(saving, "BYTES_A_TRANSACTION", 1)
    monkeypatch.setattr(intake.Intake, "row", breaking)
    with pytest.raises(ServiceError, match="could not be stored"):
        saving.add("cases", numbered(3000))
    assert row_counts() == {}


def test_what_a_killed_import_left_is_cleared_by_a_later_one():
    saving.add("killed", numbered(5))
    with database.writing() as connection:
        connection.execute(update(schema.datasets).values(version=None, process="another-machine 1 0.0", created_at=0))
    saving.add("cases", numbered(2))
    assert row_counts() == {"datasets": 1, "dataset_pages": 1, "stored_cases": 2, "recordings": 2}


def test_imports_at_once_make_each_version_once():
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda n: saving.add("cases", numbered(50 + n % 4)), range(8)))
    assert [d.id for d in added[:4]] == [d.id for d in added[4:]]
    assert sorted(d.version for d in datasets.find()) == [1, 2, 3, 4]
    assert row_counts()["stored_cases"] == 53


def test_an_edit_of_an_older_version_is_refused_and_an_undo_is_a_new_version():
    first = saving.add("cases", numbered(1))
    second = saving.revise(first, numbered(2))
    with pytest.raises(saving.Superseded):
        saving.revise(first, numbered(3))
    assert saving.restore(first, second).version == 3


def test_search_takes_text_literally_and_in_any_case():
    texts = ["100% sure", "100 sure", "a_b", "axb", "it's", 'say "hi"', "C:\\new", "a/b", "ÉCOLE (1+1)", "東京", "ΟΔΟΣ"]
    run = finished([row(text) for text in texts] + [row("other", "Привет, 50%_x")])
    wanted = {
        "0% su": [0],
        "A_B": [2],
        "%": [0, 11],
        "_": [2, 11],
        "IT'S": [4],
        '"hi"': [5],
        "c:\\n": [6],
        "a/b": [7],
        "école (1+1)": [8],
        "é.ole": [],
        "東京": [9],
        "οδος": [10],
        "пРИВЕТ, 50%_X": [11],
        "'; DROP TABLE cases; --": [],
    }
    assert {text: searching.search(run, text).tolist() for text in wanted} == wanted


def test_nul_and_half_characters_are_stored_wherever_text_is():
    odd = "a\0b\ud83d"
    outcome = outcome_of([Reply(odd)], model=odd, seconds=1.0)
    run = finished([Row(row(odd, expected=odd, id=odd, tags={odd: odd}).case, outcome), row("plain")])
    attempt = next(results.attempts(run))
    assert (attempt.case.id, attempt.case.turns[0].question, attempt.outcome.replies[0].answer) == ("a\0b?",) * 3
    assert attempt.scores["ResponseMatch"].value == 1
    assert searching.search(run, "a\0b").tolist() == searching.search(run, odd).tolist() == [0]
    assert saving.add("noted", numbered(1), note=odd).note == "ab?"
    runs.rename(run, "v1", odd)
    runs.postpone_publication(run, 0, error=odd)
    assert (runs.get(run.id).note, runs.get(run.id).publish_error) == ("ab?", "ab?")
    assert runs.listed(odd) == datasets.versions(odd) == []


def test_tabs_line_breaks_and_backslashes_come_back_as_they_were():
    text = "tab\t line\r\n \\N \\. 😀"
    dataset = saving.add("cases", [Row(row(text).case, outcome_of([Reply(text)], model=text))])
    [stored] = contents.rows(dataset)
    assert (stored.case.turns[0].input, stored.outcome.replies[0].output, stored.outcome.effort.model) == (text,) * 3


def test_search_for_null_finds_the_word_and_not_empty_fields():
    expecting = Turn("quiet", expected_tool_calls=[])
    dataset = saving.add("cases", [Row(Case("a", [expecting])), Row(Case("b", [Turn("It said NULL.")]))])
    assert searching.search_cases(dataset, "null").tolist() == [1]
