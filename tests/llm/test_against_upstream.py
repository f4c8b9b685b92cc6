"""What goes over the wire must be what ADK and Google's own clients send."""

import asyncio
import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google import genai
from google.adk.evaluation.eval_case import Invocation
from google.adk.evaluation.eval_metrics import EvalMetric, RubricsBasedCriterion
from google.adk.evaluation.final_response_match_v2 import FinalResponseMatchV2Evaluator
from google.adk.evaluation.hallucinations_v1 import HallucinationsV1Evaluator
from google.adk.evaluation.rubric_based_final_response_quality_v1 import RubricBasedFinalResponseQualityV1Evaluator
from google.adk.evaluation.rubric_based_tool_use_quality_v1 import RubricBasedToolUseV1Evaluator
from google.genai.types import Content, Part
from google.oauth2.credentials import Credentials

from scoring.llm.endpoints import DEFAULT_MODEL, model_endpoint
from scoring.scorers.registry import parse
from tests.support.model_server import TOKEN
from tests.support.scoring_helpers import attempt, score

QUESTION, ANSWER, EXPECTED = "Wann? {x}", "Am 5. Mai. 東京です。", "Im Mai."


def invocation(answer):
    asked, answered = (Content(parts=[Part(text=text)]) for text in (QUESTION, answer))
    return Invocation(user_content=asked, final_response=answered)


def sent(server):
    requests = [(one["path"], one["headers"].get("x-goog-api-key"), one["body"]) for one in server.received]
    server.reset()
    return requests


@pytest.mark.parametrize(
    ("scorer", "evaluator"),
    [
        ("ResponseEvaluation:", FinalResponseMatchV2Evaluator),
        ("Hallucination:", HallucinationsV1Evaluator),
        ("Rubric:criteria=Says 'Mai',", RubricBasedFinalResponseQualityV1Evaluator),
        ("Rubric:criteria=Says 'Mai',on=tool_use,", RubricBasedToolUseV1Evaluator),
    ],
)
def test_requests_and_scores_equal_adks(server, scorer, evaluator):
    ours = score(f"{scorer}num_samples=1", attempt(ANSWER, EXPECTED, question=QUESTION)).value, sent(server)
    criterion = RubricsBasedCriterion(
        threshold=1,
        judge_model_options={"judge_model": DEFAULT_MODEL, "num_samples": 1},
        rubrics=[{"rubric_id": "1", "rubric_content": {"text_property": "Says 'Mai'"}}],
    )
    judging = evaluator(EvalMetric(metric_name="m", criterion=criterion)).evaluate_invocations
    theirs = asyncio.run(judging([invocation(ANSWER)], [invocation(EXPECTED)])).overall_score
    assert ours == (theirs, sent(server))


def test_the_safety_request_equals_adks(server, monkeypatch):
    import agentplatform
    from google.adk.evaluation.safety_evaluator import SafetyEvaluatorV1

    client, aimed = agentplatform.Client, {"credentials": Credentials(TOKEN), "http_options": {"base_url": server.url}}
    monkeypatch.setattr(agentplatform, "Client", lambda **settings: client(**settings, **aimed))
    ours = score("Safety", attempt(ANSWER, question=QUESTION)).value, sent(server)
    theirs = SafetyEvaluatorV1(EvalMetric(metric_name="m", threshold=1)).evaluate_invocations([invocation(ANSWER)])
    assert ours == (theirs.overall_score, sent(server))


@pytest.fixture
def service_account(server, tmp_path, monkeypatch):
    """A key file whose tokens come from the stand-in."""
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "judge@example.com", "project_id": "stand-in"}
    file = tmp_path / "account.json"
    file.write_text(json.dumps(account | {"private_key": key.decode(), "token_uri": f"{server.url}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(file))
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    return file


@pytest.mark.parametrize("scorer", ["ResponseEvaluation", "Safety"])
def test_vertex_signs_in_with_default_credentials(server, service_account, scorer):
    assert score(scorer).value == 1
    assert server.received[0]["headers"]["authorization"] == f"Bearer {TOKEN}"
    assert "x-goog-api-key" not in server.received[0]["headers"]
    service_account.write_text("{")
    assert "The Google credentials do not work" in score(scorer).explanation


@pytest.mark.parametrize("location", ["us-central1", "global", "eu"])
def test_vertex_addresses_equal_google_genais(service_account, monkeypatch, location):
    monkeypatch.delenv("GOOGLE_VERTEX_BASE_URL")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", location)
    client = genai.Client(vertexai=True)._api_client
    request = client._build_request("post", "publishers/google/models/m:generateContent", {})
    assert model_endpoint("m").url == request.url


def test_a_project_without_credentials_is_reported_at_once(server, monkeypatch):
    monkeypatch.delenv("GOOGLE_VERTEX_BASE_URL")
    assert "gcloud auth application-default login" in parse("Safety").credentials_problem()


def test_openai_needs_no_key_for_a_local_model(server, monkeypatch):
    assert score("ResponseEvaluation:model=openai/org/local").value == 1
    request = server.received[0]
    assert (request["path"], request["body"]["model"]) == ("/v1/chat/completions", "org/local")
    assert request["headers"]["authorization"] == "Bearer stand-in-openai-key"
    monkeypatch.delenv("OPENAI_API_KEY")
    assert score("ResponseEvaluation:model=openai/org/local").value == 1
