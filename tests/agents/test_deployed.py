"""A deployed agent: a real `adk api_server`, and a stand-in for what a gateway in front of one may do."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scoring.agents import deployed as deployed_module
from scoring.core.errors import InputError, ServiceError
from tests.agents.playing import answer, opened, outline, result
from tests.support.agents import call, deployed, logged, write_agent

TOKEN = "token-of-the-deployed-agent"


@pytest.fixture(autouse=True)
def operator(monkeypatch):
    monkeypatch.setenv("SCOREDECK_AGENT_TOKEN", TOKEN)
    monkeypatch.setattr(deployed_module, "OUTAGE_SECONDS", 1)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with deployed(write_agent(tmp_path_factory.mktemp("deployed") / "shop"), TOKEN) as address:
        yield address


def test_cases_share_no_user(url):
    with opened(url) as agent:
        first = agent.play(call("remember", key="user:a", value="1"), call("recall"), state={"b": 2})
        assert result(first) == {"state": {"user:a": "1", "b": 2}}
        assert result(agent.play(call("recall"))) == {"state": {}}
        assert agent.play("raise Broken").failure.message == "RuntimeError: Broken"
    assert first.agents[0].instructions == "Follow the script."


def test_a_wrong_token_or_name(url, monkeypatch):
    with pytest.raises(InputError, match="no app of that name, only: shop"), opened(f"{url}s"):
        pass
    monkeypatch.setenv("SCOREDECK_AGENT_TOKEN", "wrong")
    with pytest.raises(InputError, match="Set SCOREDECK_AGENT_TOKEN"), opened(url):
        pass


def test_a_server_that_dies_leaves_its_case_undecided_and_then_stops_the_run(tmp_path):
    order = call("die", how="now")
    with deployed(write_agent(tmp_path / "shop", log=tmp_path / "log")) as address, opened(address) as agent:
        failure = agent.play(order).failure
        assert failure.kind == "outage" and failure.message.startswith("The connection to the agent was lost.")
        with pytest.raises(ServiceError, match="could not be reached"):
            agent.play("next")
        with pytest.raises(ServiceError, match="could not be reached"), opened(address):
            pass
    assert logged(tmp_path / "log") == [order]


@contextmanager
def gateway(**replies):
    """Each keyword is the last part of a path, with its replies in order. The last one is repeated."""
    replies = {"info": [(200, "{}")], "sessions": [(200, '{"id": "one"}')], "one": [(200, "null")], **replies}
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            paths.append(self.path)
            queue = replies[self.path.replace("-", "/").rpartition("/")[2]]
            status, body = queue.pop(0) if len(queue) > 1 else queue[0]
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if body.startswith("data") else "application/json")
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_POST = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/apps/shop", paths
        finally:
            server.shutdown()


ANSWER = (200, f"data: {json.dumps({'content': {'parts': [{'text': 'Hello.'}]}})}\r\n\r\n")


def test_a_redirect_is_not_followed():
    with gateway(info=[(307, "")]) as (address, paths), pytest.raises(InputError, match="redirect"), opened(address):
        pass
    assert paths == ["/apps/shop/app-info"]


@pytest.mark.parametrize("status", [404, 500])
def test_a_server_without_app_info(status):
    replies = {"info": [(status, "{}")], "apps": [(200, '["shop"]')], "run_sse": [ANSWER]}
    with gateway(**replies) as (address, _), opened(address) as agent:
        outcome = agent.play("Hi")
    assert (answer(outcome), outcome.agents, outcome.effort.input_tokens) == ("Hello.", [], None)


def test_what_was_turned_away_is_asked_again():
    replies = {"sessions": [(503, ""), (200, '{"id": "one"}')], "run_sse": [(429, ""), ANSWER]}
    with gateway(**replies) as (address, _), opened(address) as agent:
        assert answer(agent.play("Hi")) == "Hello."


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((502, f"Bad token {TOKEN}"), "The agent's server answered HTTP 502: Bad token [hidden]"),
        ((200, "data: {oops\n\n"), "The agent's reply could not be read."),
        ((200, "[]"), "The agent's reply could not be read."),
    ],
)
def test_what_the_agent_may_have_seen_is_never_sent_again(reply, cause):
    with gateway(run_sse=[reply, ANSWER]) as (address, paths), opened(address) as agent:
        assert agent.play("Hi").failure.message.startswith(cause)
    assert paths.count("/run_sse") == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, '{"detail": "Session not found: one"}'), "keep their sessions in memory"),
        ((200, 'data: {"error": "SessionNotFoundError: one"}\n\n'), "keep their sessions in memory"),
        ((401, ""), "HTTP 401"),
        ((429, ""), "HTTP 429"),
        ((503, ""), "HTTP 503"),
    ],
)
def test_a_server_that_fails_a_later_turn_is_no_fault_of_the_agents(reply, cause):
    with gateway(run_sse=[ANSWER, reply]) as (address, _), opened(address) as agent:
        outcome = agent.play("Hi", "Again")
    assert (outcome.failure.kind, outcome.replies[0].answer) == (
        "outage",
        "Hello.",
    ) and cause in outcome.failure.message


def test_a_quota_is_waited_for_unless_a_tool_has_run():
    quota = 'data: {"error": "ClientError: 429 RESOURCE_EXHAUSTED."}\n\n'
    called = {"author": "shop", "content": {"role": "model", "parts": [{"functionCall": {"name": "refund"}}]}}
    replies = [(200, quota), ANSWER, (200, f"data: {json.dumps(called)}\n\n{quota}"), ANSWER]
    with gateway(run_sse=replies) as (address, paths), opened(address) as agent:
        waited = agent.play("Hi")
        assert (answer(waited), agent.play("Refund").failure.kind) == ("Hello.", "outage")
    assert paths.count("/run_sse") == 3


def test_events_show_who_did_what_and_which_tool_raised(url):
    with opened(url) as agent:
        raised = agent.play(f"{call('lookup', city='Oslo')} | {call('fail', key='A1')}")
        handed_over = agent.play(call("transfer_to_agent", agent_name="specialist"))
    assert raised.root.source == "events"
    assert outline(raised) == ["scripted", " model", " lookup", " model", " fail ! KeyError: 'A1'"]
    assert outline(handed_over) == ["scripted", " model", " transfer_to_agent", " specialist", "  model"]
