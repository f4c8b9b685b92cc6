import asyncio
import pickle

import mlflow
import pytest

from scoring.core.cases import Case, Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import Reply, outcome_of
from scoring.scorers.custom.adapters import (
    Hallucination,
    ResponseEvaluation,
    ResponseMatch,
    Rubric,
    Safety,
    ToolCallF1,
    ToolTrajectory,
    to_scorer,
)
from scoring.scorers.custom.turn_traces import turn_trace
from scoring.scorers.registry import parse
from tests.support.scoring_helpers import call

TO_PARIS = {"name": "fly", "args": {"to": "Paris"}}


def test_arguments_as_json_text_are_compared():
    expected = [{"name": "fly", "arguments": '{"to": "Paris"}'}]
    for city, value, number in [("Paris", "yes", 1), ("Rome", "no", 0)]:
        actual = [{"name": "fly", "arguments": {"to": city}}]
        feedback = ToolTrajectory()(expectations={"expected_tool_calls": expected, "actual_tool_calls": actual})
        assert (feedback.value, feedback.metadata["score"], feedback.error) == (value, number, None)


def test_calls_come_from_the_list_then_the_trace_then_nowhere():
    trace = turn_trace(Case("", [Turn("Go")]), outcome_of([Reply("Done", [call("fly", to="Paris")])]), 0)
    expectations = {"expected_tool_calls": [TO_PARIS]}
    assert ToolTrajectory()(expectations=expectations, trace=trace).value == "yes"
    assert ToolTrajectory()(expectations=expectations | {"actual_tool_calls": []}, trace=trace).value == "no"
    assert ToolTrajectory()(expectations=expectations).value == "no"


def test_zero_is_an_expected_response():
    assert ResponseMatch()(outputs="0", expectations={"expected_response": 0}).metadata["score"] == 1


@pytest.mark.parametrize(
    ("scorer", "expectations", "message"),
    [
        (ResponseMatch(), None, "No expected answer"),
        (ToolTrajectory(), {"expected_tool_calls": 7}, "expected_tool_calls"),
        (ResponseEvaluation(threshold=0), {"expected_response": "x"}, "GEMINI_API_KEY"),
    ],
)
def test_failures_come_back_as_errors(scorer, expectations, message):
    feedback = scorer(inputs="q", outputs="x", expectations=expectations)
    assert feedback.value is None
    assert message in feedback.error.error_message


def test_options_are_those_of_the_scorer():
    adapter = ToolTrajectory("IN_ORDER", 0.5, name="Tools")
    assert (adapter.name, adapter.threshold, adapter.match_type) == ("Tools", 0.5, "IN_ORDER")
    assert to_scorer(pickle.loads(pickle.dumps(adapter))) == parse(
        "ToolTrajectory:match_type=IN_ORDER,threshold=0.5,name=Tools"
    )
    for option in ("model", "num_samples"):
        with pytest.raises(TypeError, match=option):
            Safety(**{option: None})
    with pytest.raises(InputError, match="threshold"):
        ResponseMatch(threshold=2)


def test_a_judge_works_inside_a_running_event_loop(server):
    async def notebook_cell():
        return Safety()(inputs="Hello", outputs="UNSAFE_ANSWER"), ToolCallF1()(expectations={"expected_tool_calls": []})

    assert [feedback.value for feedback in asyncio.run(notebook_cell())] == ["no", "yes"]


def test_a_stopped_judge_is_tried_again_after_a_rest(server, monkeypatch):
    server.deny = True
    assert Safety()(outputs="Hello").error
    server.deny = False
    monkeypatch.setattr("scoring.scorers.custom.direct_calls.IDLE_LIMIT", 0)
    assert Safety()(outputs="Hello").value == "yes"


def test_all_work_inside_mlflow_evaluate(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    expected = {"expected_response": "東京は晴れです", "expected_tool_calls": [TO_PARIS]}
    rows = [
        {
            "inputs": {"query": "天気は?"},
            "outputs": {"response": answer},
            "expectations": expected | {"actual_tool_calls": calls},
        }
        for answer, calls in [("東京は晴れです", [TO_PARIS]), ("WRONG_ANSWER UNSAFE_ANSWER", [])]
    ]
    scorers = [ToolTrajectory(), ToolCallF1(), ResponseMatch(), ResponseMatch(1, name="Strict")]
    scorers += [ResponseEvaluation(), Hallucination(), Safety(), Rubric(["Is polite"])]
    metrics = mlflow.genai.evaluate(data=rows, scorers=scorers).metrics
    assert [metrics[f"{scorer.name}/mean"] for scorer in scorers] == [0.5] * 8
    assert any("東京は晴れです" in prompt for prompt in server.prompts())
