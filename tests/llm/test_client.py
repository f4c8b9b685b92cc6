import asyncio
import gzip
import socket
import tracemalloc

import pytest

from scoring.core.prices import price
from scoring.llm.client import BudgetReached, Judges
from scoring.llm.limiter import FIRST_LIMIT, Limiter
from scoring.scorers.registry import parse
from tests.support.model_server import criterion_block, error, validity
from tests.support.scoring_helpers import attempt, score, score_all

JUDGE, ONE_VOTE = "ResponseEvaluation", "ResponseEvaluation:num_samples=1"


def many(count):
    return [attempt(f"Answer {number:04}") for number in range(count)]


@pytest.mark.parametrize("quota", [2, 8])
def test_under_a_quota_with_faults_every_case_is_scored(server, quota):
    server.latency, server.quota, server.fail_every = 0.02, quota, 23
    scores, _ = score_all(JUDGE, many(60))
    stats = server.stats()
    assert ({result.value for result in scores}, stats["served"], stats["peak"]) == ({1}, 180, quota)
    assert stats["throttled"] <= stats["requests"] / 4


def test_the_limit_grows_with_quick_replies_and_shrinks_when_a_server_queues_them():
    limiter = Limiter(64)
    for seconds, limit in [(5, 64), (100, 1), (5, 64)]:
        for _ in range(70):
            limiter.succeeded(seconds)
        assert limiter.limit == limit


def test_the_ceiling_holds_over_all_endpoints(server):
    server.latency = 0.02

    async def run():
        async with Judges(5) as judges:
            session = judges.session({}, lambda key, reply: None)
            scorers = [parse(JUDGE), parse("Safety"), parse(f"{JUDGE}:model=openai/local")]
            await asyncio.gather(*(scorer.score(*one, session) for one in many(6) for scorer in scorers))

    asyncio.run(run())
    assert (server.stats()["peak"], server.stats()["served"]) == (5, 42)


@pytest.mark.parametrize(
    "refusal",
    [
        error(429, details=[{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.2s"}]),
        (*error(429), {"Retry-After": "0.2"}),
        (*error(429), {"retry-after-ms": "200"}),
        (*error(503), {"Retry-After": "0.2"}),
    ],
)
def test_retry_hints_are_honoured(server, refusal):
    server.script.append(refusal)
    assert score(ONE_VOTE).value == 1
    assert server.received[1]["time"] - server.received[0]["time"] >= 0.2


@pytest.fixture
def dead_url():
    """A port that this test holds, and on which nothing listens."""
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{own.getsockname()[1]}"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("key", "Check GEMINI_API_KEY"),
        ("model", "Check the model's name"),
        ("dead", "Cannot reach"),
        ("hung", "did not reply"),
        ("down", "HTTP 503"),
        ("daily", "quota is used up"),
        ("throttling", "fewer requests"),
        ("page", "not a model's reply"),
        ("redirect", "HTTP 307"),
    ],
)
def test_a_lasting_fault_stops_the_scorer_with_one_message(server, monkeypatch, dead_url, fault, message):
    match fault:
        case "key":
            monkeypatch.setenv("GEMINI_API_KEY", "bad-key")
        case "dead":
            monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", dead_url)
        case "hung":
            server.latency = 30
            monkeypatch.setattr("scoring.llm.transport.REPLY_TIMEOUT", 0.05)
        case "down":
            server.fail_every = 1
        case "daily":
            daily = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}]
            server.script.extend([error(429, details=daily)] * 600)
        case "throttling":
            server.quota = 0
            monkeypatch.setattr("scoring.llm.channel.LONGEST_THROTTLING", 0.1)
        case "page":
            server.script.extend([(200, b"<html>")] * 600)
        case "redirect":
            server.script.extend([(307, {}, {"Location": f"{server.url}/elsewhere"})] * 600)
    scores, usage = score_all(f"{JUDGE}:model=no-such-model" if fault == "model" else JUDGE, many(200))
    assert ({result.state for result in scores}, usage.requests) == ({"error"}, 0)
    assert all(message in result.explanation for result in scores)
    assert len({result.explanation for result in scores}) == 1
    assert server.stats()["requests"] <= 6 * FIRST_LIMIT


def test_cases_that_fail_before_the_scorer_stops_have_the_same_message(server):
    server.script.extend([(200, b"<html>")] * 600)
    scores, _ = score_all(JUDGE, many(4), concurrency=1)
    assert [bool(result.detail) for result in scores] == [True, False, False, False]
    assert len({result.explanation for result in scores}) == 1


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("status", "message"), [(200, "over the limit of 4 MB"), (400, "HTTP 400")])
def test_a_huge_reply_is_not_read_and_spoils_only_its_vote(server, status, message, packed):
    body = b"x" * 100_000_000
    score(ONE_VOTE)
    server.script.append((status, gzip.compress(body, 1), {"content-encoding": "gzip"}) if packed else (status, body))
    tracemalloc.start()
    try:
        scores, _ = score_all(ONE_VOTE, many(2), concurrency=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert message in scores[0].explanation
    assert scores[1].value == 1
    assert peak < len(body) / 2


@pytest.mark.parametrize(
    ("scorer", "reply"),
    [
        ("Rubric:criteria=Is polite,num_samples=1", "Well." + "\n" * 10**6 + criterion_block(1, "Is polite", True)),
        ("Hallucination:num_samples=1", "<sentence>Yes.</sentence>" + "<sentence>" * 10**5),
    ],
    ids=["blanks", "tags"],
)
def test_a_reply_in_which_the_model_got_stuck_is_read(server, scorer, reply):
    server.script.append(reply)
    assert score(scorer).value == 1


def test_a_request_that_breaks_the_service_does_not_stop_the_others(server):
    server.script.extend([500] * 4)
    scores, _ = score_all(ONE_VOTE, many(3), concurrency=1)
    assert [result.value for result in scores] == [None, 1, 1]


def test_a_key_that_the_service_quotes_is_hidden(server):
    server.script.append(error(401, f"Incorrect key: {server.env['GEMINI_API_KEY']}"))
    assert score(ONE_VOTE).explanation.endswith("Incorrect key: [hidden]")


@pytest.mark.parametrize("scorer", [JUDGE, "Hallucination", "Rubric:criteria=Is polite", "Safety"])
def test_a_repeat_is_free(server, scorer):
    cache = {}
    first, paid = score_all(scorer, many(2), cache=cache)
    second, free = score_all(scorer, many(2), cache=cache, budget=0)
    assert (second, server.stats()["requests"], len(cache)) == (first, paid.requests, paid.requests)
    assert (free.requests, free.cached_replies, free.model_versions) == (0, paid.requests, paid.model_versions)
    assert free.saved_cost == pytest.approx(paid.cost)


def test_the_cache_tells_models_prompts_and_votes_apart(server):
    cache = {}
    runs = [(JUDGE, "a"), (JUDGE, "b"), (f"{JUDGE}:model=gemini-2.5-pro", "a"), (f"{JUDGE}:num_samples=7", "a")]
    assert [score_all(scorer, [attempt(text)], cache=cache)[1].requests for scorer, text in runs] == [3, 3, 3, 1]


def test_usage_counts_thinking_and_prices_the_version_that_answered(server):
    parts = [{"text": validity("invalid"), "thought": True}, {"text": validity("valid")}]
    tokens = {"promptTokenCount": 1000, "candidatesTokenCount": 10, "thoughtsTokenCount": 90}
    reply = {"candidates": [{"content": {"parts": parts}}], "usageMetadata": tokens, "modelVersion": "gemini-2.5-pro"}
    server.script.append((200, reply))
    (result,), usage = score_all(ONE_VOTE, many(1))
    assert (result.value, usage.output_tokens, usage.model_versions) == (1, 100, {"gemini-2.5-pro"})
    assert usage.cost == price("gemini-2.5-pro", 1000, 100) > 0
    assert score_all(f"{ONE_VOTE},model=openai/local", many(1))[1].unpriced_requests == 1


def test_a_reply_that_was_cut_off_or_only_thought_is_no_verdict(server):
    cut = {"candidates": [{"content": {"parts": [{"text": validity("valid")}]}, "finishReason": "MAX_TOKENS"}]}
    server.script.extend([(200, cut), f"<think>{validity('valid')}</think>{validity('invalid')}"])
    assert "cut off" in score(ONE_VOTE).explanation
    assert score(f"{ONE_VOTE},model=openai/local").value == 0


def test_the_budget_is_used_but_not_passed_and_what_was_paid_is_kept(server):
    each = score_all(ONE_VOTE, many(1))[1].cost
    cache = {}
    scores, usage = score_all(JUDGE, many(50), budget=10.5 * each, cache=cache)
    assert (usage.requests, len(cache)) == (10, 10)
    assert sum(isinstance(result, BudgetReached) for result in scores) == 47
    assert score_all(JUDGE, many(50), cache=cache)[1].requests == 140


def test_cancelled_requests_give_their_places_back(server):
    server.latency = 30

    async def run():
        async with Judges(2, budget=1) as judges:
            session, scorer = judges.session({}, lambda key, reply: None), parse(JUDGE)
            job = asyncio.gather(*(scorer.score(*one, session) for one in many(5)), return_exceptions=True)
            while not server.stats()["peak"]:
                await asyncio.sleep(0.01)
            job.cancel()
            await asyncio.gather(job, return_exceptions=True)
            server.latency = 0
            return await asyncio.wait_for(scorer.score(*attempt(), session), 20)

    assert asyncio.run(run()).value == 1
