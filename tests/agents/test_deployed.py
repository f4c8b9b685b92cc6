"""A deployed agent: a real `adk api_server`, and a stand-in for what a gateway in front of one may do."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scoring.agents import deployed as deployed_module
from scoring.core.errors import InputError, ServiceError
from tests.agents.playing import answer, opened, result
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


def test_a_server_that_dies_fails_its_case_and_then_stops_the_run(tmp_path):
    order = call("die", how="now")
    with deployed(write_agent(tmp_path / "shop", log=tmp_path / "log")) as address, opened(address) as agent:
        assert agent.play(order).failure.message.startswith("The connection to the agent was lost.")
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


def test_a_server_without_app_info():
    replies = {"info": [(404, "{}")], "apps": [(200, '["shop"]')], "run_sse": [ANSWER]}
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
