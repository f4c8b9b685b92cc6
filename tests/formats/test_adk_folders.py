import pytest
from google.adk.evaluation.agent_evaluator import AgentEvaluator

from scoring.core.errors import InputError
from scoring.services import scorers, sources
from tests.formats.samples import saved


def eval_set(folder, name, *ids):
    folder.mkdir(parents=True, exist_ok=True)
    turn = {"user_content": {"parts": [{"text": name}]}}
    return saved(folder, name, {"eval_cases": [{"eval_id": one, "conversation": [turn]} for one in ids]})


def ids_in(folder):
    return [(row.case.id, row.case.tags["file"]) for row in sources.from_location(str(folder)).rows]


def marks(location):
    return [(scorer.spec().name, scorer.threshold) for scorer in scorers.found_beside(str(location))[0]]


def test_every_test_file_at_any_depth_gives_its_cases(tmp_path, caplog):
    eval_set(tmp_path, "a.test.json", "one", "two")
    eval_set(tmp_path / "more", "b.test.json", "one")
    saved(tmp_path, "old.test.json", [{"query": "Hi"}, {"query": "Bye"}])
    eval_set(tmp_path / ".venv", "c.test.json", "theirs")
    eval_set(tmp_path, "large.evalset.json", "slow")
    assert ids_in(tmp_path) == [("a/one", "a"), ("two", "a"), ("more/b/one", "more/b"), ("old", "old")]
    assert "large.evalset.json" in caplog.text


def test_a_folder_of_eval_sets_an_empty_one_and_a_broken_file(tmp_path):
    with pytest.raises(InputError, match="a folder with no"):
        ids_in(tmp_path)
    eval_set(tmp_path, "a.evalset.json", "one")
    assert ids_in(tmp_path) == [("one", "a")]
    eval_set(tmp_path / "more", "b.test.json")
    with pytest.raises(InputError, match=r"more/b\.test\.json: The eval set is empty"):
        ids_in(tmp_path)


def test_the_config_beside_a_file_or_else_adks_defaults(tmp_path):
    file = eval_set(tmp_path, "a.test.json", "one")
    tools, words = AgentEvaluator.find_config_for_test_file(str(file)).criteria.values()
    assert marks(file) == marks(tmp_path) == [("ToolTrajectory", tools), ("ResponseMatch", words)]
    saved(tmp_path, "test_config.json", {"criteria": {"response_match_score": 0.3, "response_evaluation_score": 4}})
    assert marks(file) == marks(tmp_path) == marks(eval_set(tmp_path, "b.json", "x")) == [("ResponseMatch", 0.3)]
    assert "response_evaluation_score was not used" in scorers.found_beside(str(file))[1][1]
    assert marks(tmp_path / "cases.csv") == marks("stored:a") == marks("") == []


def test_folders_that_adk_would_check_differently_are_refused(tmp_path):
    for name in "ab":
        eval_set(tmp_path / name, "x.test.json", name)
        saved(tmp_path / name, "test_config.json", {"criteria": {"response_match_score": 0.3}})
    assert marks(tmp_path) == [("ResponseMatch", 0.3)]
    (tmp_path / "b" / "test_config.json").unlink()
    with pytest.raises(InputError, match="differently"):
        marks(tmp_path)
