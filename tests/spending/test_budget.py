import pytest
from mlflow import MlflowClient
from sqlalchemy import update

from scoring.core.settings import tracking_uri
from scoring.store import database, runs, schema, spendings
from tests.spending.priced_agent import CASE_COST, write_orders, write_priced_agent
from tests.support.commands import scoredeck

QUIET = "--no-publish", "--json"


@pytest.fixture
def agent(tmp_path):
    return write_priced_agent(tmp_path / "desk")


def run(tmp_path, agent, sizes, *options, scorer="ResponseMatch", check=0):
    cases = write_orders(tmp_path / "cases.jsonl", sizes)
    return scoredeck("run", cases, "--agent", agent, "--scorer", scorer, *options, check=check)


def test_a_live_run_prices_nested_calls_publishes_them_and_foretells_the_next(tmp_path, agent):
    first = run(tmp_path, agent, [1, 3], "--repeats", 2, "--version", "v1", "--json")
    assert "no estimate" in first.stderr
    usage = first.json["agent_usage"]
    assert (usage["model_calls"], usage["tool_calls"], usage["input_tokens"]) == (12, 4, 8 * 70_000)
    assert usage["cost"] == pytest.approx(8 * CASE_COST) and 0.06 < usage["p50_seconds"] <= usage["p95_seconds"]
    metrics = MlflowClient(tracking_uri()).get_run(first.json["mlflow_run_id"]).data.metrics
    assert {name: metrics[f"agent.{name}"] for name in usage} == usage

    def foretold(at_once):
        return run(tmp_path, agent, [1] * 100, "--dry-run", "--json", "--budget", 5, "--agent-concurrency", at_once)

    together, alone = foretold(20), foretold(1)
    assert (
        f"about ${200 * CASE_COST:.2f}" in together.stderr
        and "v1" in together.stderr
        and "over the budget" in together.stderr
    )
    assert alone.json[0]["agent"]["seconds"] == pytest.approx(20 * together.json[0]["agent"]["seconds"])
    assert "no estimate" in run(tmp_path, write_priced_agent(tmp_path / "other"), [1], "--dry-run").stderr

    refused = run(tmp_path, agent, [1, 3], "--budget", CASE_COST / 2, *QUIET, check=3).json
    assert (refused["status"], refused["agent_usage"]["model_calls"]) == ("paused", None)


def test_a_first_run_pauses_within_its_budget_and_goes_on_with_a_larger_one(tmp_path, agent):
    # The first case is the cheapest, so what it teaches is too low.
    sizes = [1, 3, 2, 3] * 10
    paused = run(tmp_path, agent, sizes, "--budget", 1, *QUIET, check=3).json
    assert paused["status"] == "paused" and "on the agent" in paused["message"]
    assert 1 - 3 * CASE_COST < paused["agent_usage"]["cost"] <= 1
    assert scoredeck("resume", paused["run"], "--json", check=3).json["agent_usage"] == paused["agent_usage"]
    assert (
        2 - 3 * CASE_COST
        < scoredeck("resume", paused["run"], "--budget", 2, "--json", check=3).json["agent_usage"]["cost"]
        <= 2
    )
    finished = scoredeck("resume", paused["run"], "--budget", sum(sizes) * CASE_COST + 0.01, "--json").json
    assert finished["agent_usage"]["cost"] == pytest.approx(sum(sizes) * CASE_COST)


def test_the_agent_and_the_judges_share_one_budget(tmp_path, agent, judge):
    dear = "ResponseEvaluation:model=openai/gpt-4"
    paused = run(tmp_path, agent, [1] * 40, "--budget", 2, *QUIET, scorer=dear, check=3).json
    played, judged = paused["agent_usage"]["cost"], paused["judge_usage"]["cost"]
    assert min(played, judged) > 0.3 and 1.7 < played + judged <= 2
    assert scoredeck("resume", paused["run"], "--budget", 100, "--json").json["agent_usage"]["model_calls"] == 120


def test_a_price_that_is_unknown_is_said_to_escape_the_budget(tmp_path):
    agent = write_priced_agent(tmp_path / "desk", "home-made", "home-made")
    ended = run(tmp_path, agent, [1] * 3, "--budget", 0.01, "--no-publish")
    assert "budget cannot cap" in ended.stderr and "home-made" in ended.stderr
    assert "Cost in all: unknown" in ended.stdout and "budget cannot cap" in ended.stdout
    assert "budget cannot cap" in run(tmp_path, agent, [1], "--budget", 1, "--dry-run").stderr


def test_a_try_that_is_played_again_after_an_outage_stays_paid_for(tmp_path, agent, store):
    stored = runs.get(run(tmp_path, agent, [1, 3], *QUIET).json["run"])
    with database.writing() as connection:
        cut = update(schema.live_outcomes).where(schema.live_outcomes.c.position == 1)
        connection.execute(cut.values(outage=True, seconds=None))
        spendings.drop_outages(connection, stored)
    usage = spendings.read(stored).usage()
    assert (usage.cost, usage.cost_per_case, usage.outages) == pytest.approx((4 * CASE_COST, CASE_COST, 1))
