"""Versions share their cases and their pages."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.workload import write_cases
from scoring.core.actors import COMMAND_LINE
from scoring.core.outcomes import Row
from scoring.formats.files import read_rows
from scoring.services import editing
from scoring.store import contents, database, datasets, manifests, results, saving
from scoring.store.intake import count_rows
from tests.store.samples import finished, numbered, row, row_counts

NAMES = (f"cases {number}" for number in count())
# A case's tag, and its recorded answers.
CASES = st.dictionaries(
    st.integers(0, 14), st.tuples(st.sampled_from("ab"), st.lists(st.sampled_from("xyz"), max_size=3))
)


def rows_of(cases):
    return [
        row(f"question {n}", answer, id=str(n), tags={"kind": tag})
        for n, (tag, answers) in cases.items()
        for answer in answers or [None]
    ]


def stored_rows(dataset):
    return [Row(found.case, found.outcome) for found in contents.rows(dataset)]


@settings(max_examples=40)
@given(CASES.filter(bool), st.lists(st.tuples(CASES, st.sets(st.integers(0, 14), max_size=4)), max_size=3))
def test_any_edits_give_what_importing_their_result_would(store, monkeypatch, cases, edits):
    monkeypatch.setattr(manifests, "PAGE_CASES", 3)
    dataset = saving.add(next(NAMES), rows_of(cases))
    history = [(dataset, cases)]
    for changed, deleted in edits:
        positions = [position for position, n in enumerate(cases) if n in deleted - changed.keys()]
        if len(positions) < len(cases):
            cases = {n: case for n, case in (cases | changed).items() if n in changed or n not in deleted}
            dataset = saving.revise(dataset, rows_of(changed), deleted=positions)
            history.append((dataset, cases))
    for version, wanted in history:
        assert stored_rows(version) == rows_of(wanted)
        assert version.facts == count_rows("", rows_of(wanted))
        assert contents.case_index(version).tagged("kind", "a").tolist() == [tag == "a" for tag, _ in wanted.values()]
        imported = saving.add(next(NAMES), rows_of(wanted))
        assert (imported.content_hash, imported.cases_hash) == (version.content_hash, version.cases_hash)


def test_a_case_is_stored_once_under_any_name_and_beside_any_answers(store):
    saving.add("v1", [row(f"question {n}", f"old {n}") for n in range(700)])
    saving.add("v2", [row(f"question {n}", f"new {n}" if n < 10 else f"old {n}") for n in reversed(range(700))])
    assert (row_counts()["stored_cases"], row_counts()["recordings"]) == (700, 710)


def test_repeats_are_the_same_version_wherever_they_stand_but_not_in_another_order(store):
    first, second, other = row("a", "one"), row("a", "two"), row("b")
    dataset = saving.add("cases", [first, other, second])
    assert saving.add("cases", [first, second, other]) == dataset
    assert saving.add("cases", [second, first, other]).version == 2


@pytest.mark.parametrize("edit", ["change", "add", "delete", "restore"])
def test_one_edit_adds_under_a_hundredth_to_the_store(tmp_path, edit):
    def size():
        with database.reading() as connection:
            return connection.exec_driver_sql("PRAGMA page_count").scalar()

    first = saving.add("big", read_rows(write_cases(tmp_path / "big.jsonl", 10_000)))
    [case], new = contents.cases_at(first, [4321]), row("Something else?").case
    editing.add_case(COMMAND_LINE, "big", row("One more?").case)
    before = size()
    {
        "change": lambda: editing.change_case(COMMAND_LINE, "big", editing.Edit(case, new)),
        "add": lambda: editing.add_case(COMMAND_LINE, "big", new),
        "delete": lambda: editing.delete_case(COMMAND_LINE, "big", case),
        "restore": lambda: editing.restore(COMMAND_LINE, first),
    }[edit]()
    assert datasets.latest("big").version == 3 and size() < before * 1.01


def test_large_cases_are_read_a_few_megabytes_at_a_time(store, monkeypatch):
    monkeypatch.setattr(manifests, "PAGE_BYTES", 10_000)
    run = finished([row(f"{n} {'long ' * 600}") for n in range(10)] + numbered(20))
    run.spec.scorers.append(run.spec.scorers[0])
    assert [len(page) for page in results.unfinished_attempts(run)] == [3, 3, 3, 21]
