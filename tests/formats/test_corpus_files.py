"""Other people's files, as their authors saved them."""

import json

import pytest

from scoring.core.errors import InputError
from scoring.formats.adk.config import read_criteria
from scoring.formats.writers import write_dataset
from tests.formats.samples import contents, read, refusal


def counts(rows):
    turns = [turn for row in rows for turn in row.case.turns]
    return len(rows), len(turns), sum(len(turn.expected_tool_calls or []) for turn in turns)


def cause_of_refusal(entry):
    if entry["kind"] == "config":
        return "evaluation settings"
    if "console" in entry["form"]:
        return "console output"
    if "home-made" in entry["form"]:
        return "a form of its own"
    return "is empty" if not entry["cases"] else "only conversation scenarios" if not entry["turns"] else None


@pytest.fixture
def adk_files(corpus):
    return {corpus / "adk" / entry["file"]: entry for entry in json.loads((corpus / "adk/index.json").read_bytes())}


def test_adk_files_give_their_counts_or_a_cause(adk_files):
    for path, entry in adk_files.items():
        if cause := cause_of_refusal(entry):
            assert cause in refusal(path)
            continue
        rows = read(path)
        assert counts(rows) == (entry["cases"], entry["turns"], entry["expected_tool_calls"]), path
        assert entry["kind"] != "result" or all(row.outcome.replies for row in rows)


def test_every_criterion_is_used_or_named(adk_files):
    for path, entry in adk_files.items():
        if entry["form"] == "criteria":
            found = read_criteria(path)
            named = [
                name for name in json.loads(path.read_bytes())["criteria"] if f"'{name} was not" in str(found.unused)
            ]
            assert len(found.scorers) + len(named) == len(json.loads(path.read_bytes())["criteria"])
        elif entry["kind"] == "config":
            with pytest.raises(InputError, match="not an ADK config"):
                read_criteria(path)


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx", ".evalset.json"])
def test_adk_files_survive_an_export(adk_files, tmp_path, suffix):
    for path in (path for path, entry in adk_files.items() if not cause_of_refusal(entry)):
        write_dataset(read(path), tmp_path / f"export{suffix}", "Export")
        assert contents(read(tmp_path / f"export{suffix}")) == contents(read(path)), path


def test_other_tools_files(corpus):
    folder = corpus / "other"
    assert counts(read(folder / "vertex_trajectory_dataset.jsonl")) == (3, 3, 3)
    assert counts(read(folder / "vertex_researcher_pandas_columns.json")) == (2, 2, 2)
    assert counts(read(folder / "ragas_hf_doc_qa_eval.csv")) == (66, 66, 0)
    turns = [row.case.turns[0] for row in read(folder / "azure_quality_data.jsonl")]
    assert [bool(turn.context and turn.expected_response) for turn in turns] == [True] * 4

    unmapped = folder / "ragas_discount_benchmark.csv"
    assert "“customer_profile”" in refusal(unmapped)
    rows = read(unmapped, columns={"customer_profile": "input", "expected_discount": "expected_response"})
    assert rows[0].case.turns[0].expected_response == "15"
