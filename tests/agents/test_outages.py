"""A quota or an outage of the agent's model, through Gemini's real client, is never the agent's fault."""

import json

import pytest

from scoring.agents import outages
from scoring.agents.outages import outage_in
from scoring.core.steps import MODEL
from tests.agents.playing import answer, opened
from tests.support.agents import write_gemini_agent
from tests.support.commands import scoredeck
from tests.support.model_server import model_server


@pytest.fixture(scope="module")
def server():
    with model_server() as running, pytest.MonkeyPatch.context() as patch:
        for name, value in running.env.items():
            patch.setenv(name, value)
        yield running


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_gemini_agent(tmp_path_factory.mktemp("project") / "shop")


@pytest.fixture(scope="module")
def running(server, folder):
    with opened(folder, timeout=6, concurrency=8) as agent:
        yield agent


@pytest.fixture
def agent(running, server):
    yield running
    server.script.clear()
    server.quota, server.latency, server.deny = 10_000, 0, False
    running.agent._conversations.pace.answered("shop")


def test_a_call_is_sent_again_and_the_waits_are_not_the_agents_time(agent, server, monkeypatch):
    monkeypatch.setattr(outages, "backoff", lambda _: 2.2)
    server.script.extend([429, 503, 429])
    outcome = agent.play("Oslo")
    first, second = (step for step in outcome.root.walk() if step.kind is MODEL)
    assert (answer(outcome), first.retries, second.retries, first.error) == ("Sunny.", 3, 0, None)
    assert first.input_tokens and outcome.root.seconds < 6 < first.waited <= first.seconds


def test_a_quota_slows_the_run_and_fails_no_case(agent, server, monkeypatch):
    monkeypatch.setattr(outages, "backoff", lambda _: 0.2)
    server.quota, server.latency = 1, 0.1
    assert [answer(outcome) for outcome in agent.play_together(["Oslo"] * 10)] == ["Sunny."] * 10
    assert server.stats()["throttled"] and agent.agent._conversations.pace.places.limit < 8


@pytest.mark.parametrize(
    ("replies", "requests", "cause"),
    [([503] * 9, 7, "could not be reached"), ([403], 1, "no credentials"), ([429] * 99, None, "over its quota")],
)
def test_what_still_fails_is_an_outage(agent, server, monkeypatch, replies, requests, cause):
    monkeypatch.setattr(outages, "backoff", lambda _: 0.05)
    monkeypatch.setattr(outages, "PATIENCE_SECONDS", 70 if requests else 0.5)
    server.reset()
    server.script.extend(replies)
    outcome = agent.play("Oslo")
    assert outcome.failure.kind == "outage" and cause in outcome.failure.message
    assert requests in (None, server.stats()["requests"])
    assert [step.error.kind for step in outcome.root.steps[0].walk() if step.error] == ["outage"]


@pytest.mark.parametrize("status", [400, 404])
def test_a_bad_request_or_a_wrong_model_is_the_agents_own(agent, server, status):
    server.script.append(status)
    assert agent.play("Oslo").failure.kind == "crash"


@pytest.mark.parametrize(
    ("error", "from_model", "kind"),
    [
        ("ClientError: 429 RESOURCE_EXHAUSTED. {}", False, "quota"),
        ("RateLimitError: litellm.RateLimitError: slow down", False, "quota"),
        ("APIConnectionError: Connection error.", True, "service"),
        ("TimeoutError", True, "service"),
        ("AuthenticationError: the customer's PIN is wrong", False, None),
        ("AttributeError: no attribute 'RateLimitError'", True, None),
        ("MALFORMED_FUNCTION_CALL: get_rate_limit(", True, None),
        ("ClientError: 400 INVALID_ARGUMENT. rate_limit: 500 is too high", True, None),
        ("ClientError: 400 INVALID_ARGUMENT. {'message': 'API key not valid.'}", True, "credentials"),
        ("ClientConnectorError: Cannot connect to host", True, "service"),
        ("RuntimeError: 429 Too Many Requests", True, "quota"),
        ("ValueError: No API key was provided.", True, "credentials"),
        ("ConnectionError: the bank is down", False, None),
        ("RuntimeError: 503 from the bank", False, None),
        ("ClientError: 400 INVALID_ARGUMENT. The input has 1429 tokens too many.", True, None),
        ("KeyError: 429", False, None),
    ],
)
def test_errors_are_told_apart(error, from_model, kind):
    assert outage_in(error, from_model=from_model) == kind


def test_an_outage_is_an_error_of_the_run_which_a_resume_plays_again(server, folder, tmp_path):
    cases = tmp_path / "cases.jsonl"
    cases.write_text("\n".join(json.dumps({"inputs": city, "expected_response": "Sunny."}) for city in "ABC"))
    server.script.extend([403])
    options = "--scorer", "ResponseMatch", "ToolTrajectory", "--no-publish", "--agent-concurrency", 1, "--json"
    first = scoredeck("run", cases, "--agent", folder, *options, check=None).json
    counts = first["scorers"]["ResponseMatch"]
    assert (counts["passed"], counts["failed"], counts["errors"]) == (2, 0, 1)
    server.reset()
    resumed = scoredeck("resume", first["run"], "--json").json
    counts = resumed["scorers"]["ResponseMatch"]
    assert (counts["passed"], counts["errors"], resumed["scorers"]["ToolTrajectory"]["skipped"]) == (3, 0, 3)
    assert server.stats()["requests"] == 2


def test_the_agents_own_retries_do_not_count_as_its_time(server, tmp_path):
    code = """
from google.adk.models import Gemini
root_agent.model = Gemini(model="gemini-2.5-flash", retry_options=types.HttpRetryOptions(initial_delay=60))
"""
    folder = write_gemini_agent(tmp_path / "shop")
    with (folder / "agent.py").open("a") as source:
        source.write(code)
    server.script.extend([429])
    with opened(folder, timeout=20) as agent:
        outcome = agent.play("Oslo")
    assert (answer(outcome), outcome.root.steps[0].steps[0].retries) == ("Sunny.", 1)
