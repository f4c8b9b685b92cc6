"""Whole runs beside the peers, in cases a second. Each checks that both sides reach the same pass rates."""

import json
import re
from math import isclose

import requests

from benchmarks.harness import FREE_SCORERS, fresh_home, scoredeck, stand_in_judge, timed
from benchmarks.workload import write_cases
from tests.support.agents import call, write_agent
from tests.support.mlflow_server import mlflow_server

# Its best setting found: no rate limits, and enough connections for 64 workers not to starve each other.
_PEER_TUNED = {
    "MLFLOW_GENAI_EVAL_SCORER_RATE_LIMIT": "0",
    "MLFLOW_GENAI_EVAL_PREDICT_RATE_LIMIT": "0",
    "MLFLOW_SQLALCHEMYSTORE_POOL_SIZE": "200",
}


def _peer(*arguments, **options):
    return timed("-m", "benchmarks.peers", *arguments, **options).json


def _rate(run):
    return round(run.json["cases"] / run.seconds, 1)


def _assert_agreement(run, peer):
    for name, rate in peer["pass_rates"].items():
        assert isclose(run.json["scorers"][name]["pass_rate"], rate, abs_tol=1e-3), (run.json, peer)


def free_scorers():
    shapes = {
        "50,000 cases": (50_000, {}),
        "10,000 in Japanese": (10_000, {"japanese": True}),
        "2,000 with 1,500-word answers": (2000, {"words": 1500}),
        "5,000 with 60 tool calls": (5000, {"calls": 60}),
    }
    figures = {}
    for name, (count, shape) in shapes.items():
        with fresh_home() as folder:
            file = write_cases(folder / "cases.jsonl", count, seed=7, **shape)
            run, peer = scoredeck("run", file, *FREE_SCORERS, "--no-publish", "--json"), _peer("loop", "free", file, 1)
            _assert_agreement(run, peer)
            figures[name] = {"scoredeck": _rate(run), "bare loop": peer["rate"]}
    return figures


def published():
    with fresh_home() as folder:
        file = write_cases(folder / "cases.jsonl", 1000, seed=7)
        # MLflow's usual ten workers can starve its own SQLite connections.
        run, peer = scoredeck("run", file, *FREE_SCORERS, "--json"), _peer("evaluate", "free", file, 4)
        _assert_agreement(run, peer)
        (folder / "server").mkdir()
        with mlflow_server(folder / "server", workers=4) as url:
            served = scoredeck("run", file, *FREE_SCORERS, "--json", env={"MLFLOW_TRACKING_URI": url})
    assert run.json["mlflow_run_id"] and served.json["mlflow_run_id"]
    return {"scoredeck": _rate(run), "scoredeck, to a server": _rate(served), "mlflow.genai.evaluate": peer["rate"]}


def judged():
    def traffic(env):
        url = env["GOOGLE_GEMINI_BASE_URL"]
        counts = requests.get(f"{url}/stats").json()
        requests.post(f"{url}/reset")
        return counts

    judge = "--scorer", "ResponseEvaluation", "--no-publish", "--json"
    with fresh_home() as folder:
        many, few = (write_cases(folder / f"{count}.jsonl", count, seed=7) for count in (2000, 200))
        with stand_in_judge("--latency", 0.5) as env:
            run, asked = scoredeck("run", many, *judge, env=env), traffic(env)
            again, asked_again = scoredeck("run", many, *judge, env=env), traffic(env)
            small, _ = scoredeck("run", few, *judge, "--no-cache", env=env), traffic(env)
            peer, peer_asked = _peer("evaluate", "judge", few, 64, env=env | _PEER_TUNED), traffic(env)
            _assert_agreement(small, peer)
        with stand_in_judge("--latency", 0.5, "--quota", 8, "--fail-every", 25) as env:
            squeezed, quota = scoredeck("run", few, *judge, env=env), traffic(env)
    return {
        "scoredeck, 2,000 cases": _rate(run),
        "scoredeck, 200 cases": _rate(small),
        "mlflow.genai.evaluate with 64 workers, 200 cases": peer["rate"],
        "requests a case": {"scoredeck": asked["requests"] / 2000, "peer": round(peer_asked["requests"] / 201, 1)},
        "a repeat": {"rate": _rate(again), "requests": asked_again["requests"]},
        "quota of 8": {
            "errors": squeezed.json["scorers"]["ResponseEvaluation"]["errors"],
            "share throttled": round(quota["throttled"] / quota["requests"], 3),
            "rate": _rate(squeezed),
        },
    }


def _write_eval_set(file, count):
    def case(number):
        turn = {
            "user_content": {"role": "user", "parts": [{"text": _weather(number)}]},
            "final_response": {"parts": [{"text": "Sunny."}]},
            "intermediate_data": {"tool_uses": [{"name": "lookup", "args": {"city": f"c{number}"}}]},
        }
        return {"eval_id": str(number), "conversation": [turn]}

    file.write_text(json.dumps({"eval_set_id": "shop", "eval_cases": [case(number) for number in range(count)]}))
    return file


def _weather(number):
    return f"{call('lookup', city=f'c{number}')} | say Sunny."


def _slow_agent(folder, **settings):
    agent = write_agent(folder, latency=0.5, **settings)
    (agent / "__init__.py").write_text("from . import agent")
    return agent


def check():
    """Seconds to a decision when one case broke. The peer only runs each version once, and decides nothing."""
    figures = {}
    for count in (5, 100):
        with fresh_home() as folder:
            file, old = _write_eval_set(folder / "shop.evalset.json", count), _slow_agent(folder / "old")
            new = _slow_agent(folder / "new", answers={_weather(0): _weather(1)})
            line = "check", file, "--agent", new, "--against", old, *FREE_SCORERS, "--no-publish", "--json"
            checked = scoredeck(*line, allowed=(1,))
            peers = [timed("-m", "google.adk.cli", "eval", a, file, cwd=folder, allowed=(0, 1)) for a in (old, new)]
        assert checked.json["confirmed_broken"] == ["0"] and re.search(r"failed: 1\b", peers[1].output)
        peer = round(sum(one.seconds for one in peers), 1)
        figures[f"{count} cases"] = {"check": checked.seconds, "tries": checked.json["tries"], "adk eval, twice": peer}
    return figures


def live_agent():
    with fresh_home() as folder:
        agent, file = _slow_agent(folder / "shop"), _write_eval_set(folder / "shop.evalset.json", 500)
        command = "run", file, "--agent", agent, *FREE_SCORERS, "--no-publish", "--json"
        usual, wide = scoredeck(*command), scoredeck(*command, "--agent-concurrency", 64)
        peer = timed("-m", "google.adk.cli", "eval", agent, file, cwd=folder)
    assert [found["passed"] for run in (usual, wide) for found in run.json["scorers"].values()] == [500] * 4
    assert re.search(r"passed: 500\b", peer.output), peer.output[-500:]
    return {"scoredeck": _rate(usual), "64 at once": _rate(wide), "adk eval": round(500 / peer.seconds, 1)}


def scale():
    figures = {}
    for count in (100_000, 1_000_000):
        with fresh_home() as folder:
            run = scoredeck("run", write_cases(folder / "cases.jsonl", count), *FREE_SCORERS, "--json")
            assert run.json["mlflow_run_id"]
            stored = sum(file.stat().st_size for file in (folder / "home").glob("scoredeck.db*")) >> 20
            figures[f"{count:,} cases"] = {"seconds": run.seconds, "peak MB": run.megabytes, "store MB": stored}
    return figures
