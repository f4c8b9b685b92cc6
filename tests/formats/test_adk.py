import json

import pytest
from google.adk.evaluation import eval_case
from google.adk.evaluation.app_details import AgentDetails, AppDetails
from google.adk.evaluation.eval_metrics import EvalMetricResultPerInvocation, EvalStatus
from google.adk.evaluation.eval_result import EvalCaseResult, EvalSetResult
from google.adk.evaluation.eval_set import EvalSet
from google.genai import types

from scoring.core.cases import FRAMEWORK_TOOLS, Case, Setup, ToolCall, Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import AgentProfile, Effort, Reply
from scoring.formats.adk.config import read_criteria
from scoring.formats.files import preview
from tests.formats.samples import contents, read, refusal, saved

CALL = ToolCall("fly", {"toCity": "Paris"}, {"seat": "1A"})
OLD_TURN = {"query": "add", "expected_tool_use": [], "reference": "three"}


def event(*parts, **fields):
    return eval_case.InvocationEvent(author="agent", content=types.Content(parts=list(parts)), **fields)


INVOCATION = eval_case.Invocation(
    user_content=types.Content(role="user", parts=[types.Part(text="Fly")]),
    final_response=types.Content(parts=[types.Part(text="Hmm", thought=True), types.Part(text="Booked")]),
    intermediate_data=eval_case.InvocationEvents(
        invocation_events=[
            event(
                *(types.Part.from_function_call(name=name, args=CALL.args) for name in ("fly", *FRAMEWORK_TOOLS)),
                usage_metadata={"prompt_token_count": 10, "candidates_token_count": 3, "thoughts_token_count": 2},
                model_version="gemini",
            ),
            event(types.Part.from_function_response(name="fly", response=CALL.result)),
        ]
    ),
    duration=1.5,
    app_details=AppDetails(
        agent_details={
            "agent": AgentDetails(
                name="agent", instructions="Help.", tool_declarations=[{"function_declarations": [{"name": "fly"}]}]
            )
        }
    ),
)


@pytest.mark.parametrize("camel_case", [False, True])
def test_an_eval_set_that_adk_wrote(tmp_path, camel_case):
    session = eval_case.SessionInput(app_name="app", user_id="user", state={"homeCity": "Oslo"})
    case = eval_case.EvalCase(eval_id="trip", conversation=[INVOCATION], session_input=session)
    text = EvalSet(eval_set_id="s", eval_cases=[case]).model_dump_json(by_alias=camel_case)
    expected = Case("trip", [Turn("Fly", "Booked", [CALL])], state={"homeCity": "Oslo"}, setup=Setup("user"))
    assert contents(read(saved(tmp_path, "s.evalset.json", "\ufeff" + text))) == [(expected, None)]
    assert [call.name for call in eval_case.get_all_tool_calls(INVOCATION.intermediate_data)] == [CALL.name]


@pytest.mark.parametrize("twice_encoded", [False, True])
def test_results_are_recorded_answers_and_crashes_count(tmp_path, twice_encoded):
    def result(eval_id, *pairs):
        return EvalCaseResult(
            eval_id=eval_id,
            final_eval_status=EvalStatus.FAILED,
            overall_eval_metric_results=[],
            eval_metric_result_per_invocation=list(pairs),
            session_id="s",
        )

    pair = EvalMetricResultPerInvocation(actual_invocation=INVOCATION, expected_invocation=INVOCATION)
    results = [result("a", pair), result("a"), result("b")]
    text = EvalSetResult(eval_set_result_id="r", eval_set_id="s", eval_case_results=results).model_dump_json()
    answered, repeat, crashed = read(
        saved(tmp_path, "r.evalset_result.json", json.dumps(text) if twice_encoded else text)
    )
    profile = AgentProfile("agent", "Help.", [{"name": "fly"}])
    outcome = answered.outcome
    assert (outcome.replies, outcome.failure, outcome.agents) == ([Reply("Booked", [CALL])], None, [profile])
    assert outcome.effort == Effort(1.5, 10, 5, "gemini")
    assert repeat.case == answered.case == Case("a", [Turn("Fly", "Booked", [CALL])])
    assert (repeat.outcome.failure.kind, crashed.outcome.failure.kind, crashed.case.id) == ("crash", "crash", "b")


def test_old_lists(tmp_path):
    turn = Turn("add", "three", [])
    assert contents(read(saved(tmp_path, "a.test.json", [OLD_TURN]))) == [(Case("", [turn]), None)]
    assert contents(read(saved(tmp_path, "a.json", [OLD_TURN] * 2))) == [(Case("", [turn, turn]), None)]
    old_set = [{"name": "sums", "data": [OLD_TURN], "initial_session": {"state": {"n": 1}}}]
    assert read(saved(tmp_path, "a.evalset.json", old_set))[0].case == Case("sums", [turn], state={"n": 1})


def test_a_plain_list_of_queries_is_not_one_conversation(tmp_path):
    assert len(read(saved(tmp_path, "a.json", [{"query": "a", "reference": "b"}] * 2))) == 2


def test_scenarios_that_are_left_out_are_named(tmp_path, caplog):
    fixed = {"eval_id": "fixed", "conversation": [{"user_content": {"parts": [{"text": "Hi"}]}}]}
    scenario = {"eval_id": "played", "conversation_scenario": {"starting_prompt": "Hi", "conversation_plan": "Chat"}}
    path = saved(tmp_path, "a.evalset.json", {"eval_cases": [fixed, scenario]})
    assert [row.case for row in read(path)] == [Case("fixed", [Turn("Hi")])]
    [note] = preview(path).notes
    assert "“played”" in note
    assert note in caplog.text


def test_a_broken_turn_is_named(tmp_path):
    path = saved(tmp_path, "a.evalset.json", {"eval_cases": [{"eval_id": "x", "conversation": [{}]}]})
    assert refusal(path) == "a.evalset.json, case 1 (“x”), turn 1: The question (user_content) is missing."


def test_a_config_gives_scorers_and_names_the_rest(tmp_path):
    rubrics = [{"rubricId": "a", "rubricContent": {"textProperty": "Looks it up."}}]
    criteria = {
        "tool_trajectory_avg_score": {"threshold": 1, "matchType": "in-order", "ignore_args": True},
        "response_match_score": 0.8,
        "hallucinations_v1": {"threshold": 0.9, "evaluate_intermediate_nl_responses": True},
        "rubric_based_tool_use_quality_v1": {
            "threshold": 0.5,
            "rubrics": rubrics,
            "judgeModelOptions": {"judgeModel": "m", "numSamples": 3},
        },
        "response_evaluation_score": 4,
    }
    found = read_criteria(saved(tmp_path, "test_config.json", {"criteria": criteria}))
    rubric = {"on": "tool_use", "name": "ToolUseRubric", "model": "m", "num_samples": 3, "criteria": ["Looks it up."]}
    assert found.scorers == [
        ("ToolTrajectory", {"threshold": 1.0, "match_type": "IN_ORDER", "args": "ignore"}),
        ("ResponseMatch", {"threshold": 0.8}),
        ("Hallucination", {"threshold": 0.9}),
        ("Rubric", {"threshold": 0.5, **rubric}),
    ]
    option, metric = found.unused
    assert "evaluate_intermediate_nl_responses" in option
    assert "response_evaluation_score" in metric


def test_a_wrong_threshold_is_named(tmp_path):
    with pytest.raises(InputError, match=r"c\.json, safety_v1: The threshold must be a number from 0 to 1"):
        read_criteria(saved(tmp_path, "c.json", {"criteria": {"safety_v1": 80}}))
