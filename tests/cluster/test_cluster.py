import os
import signal
import socket
import sys
from collections import Counter

import pytest
from distributed import Client

import scoredeck as api
from benchmarks.workload import write_cases
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError, ServiceError
from scoring.runner import execution
from scoring.runner.cluster import connection
from scoring.services import running
from scoring.store import results, runs
from tests.cluster.dask_cluster import dask_cluster
from tests.faults.watching import exported, judged_as_expected, run_that, servers_of, write_questions
from tests.spending.priced_agent import CASE_COST, write_orders, write_priced_agent
from tests.store.samples import begun
from tests.support.agents import call, logged, wait_until, write_agent
from tests.support.commands import scoredeck, started
from tests.support.model_server import model_server

QUIET = "--no-publish", "--json"
LOCAL = {"SCOREDECK_CLUSTER": None}


@pytest.fixture(scope="module")
def services():
    with model_server() as judge, dask_cluster(2, judge.env) as cluster:
        yield judge, cluster


@pytest.fixture
def judge(services):
    """Only the workers have its address and key."""
    services[0].latency = 0
    services[0].reset()
    return services[0]


@pytest.fixture
def cluster(services, monkeypatch):
    services[1].have_workers(2)
    monkeypatch.setenv("SCOREDECK_CLUSTER", services[1].address)
    return services[1]


def test_free_scorers_give_a_local_runs_results_and_the_workers_keep_no_store(cluster, tmp_path):
    cases = write_cases(tmp_path / "cases.jsonl", 1500, japanese=True, words=10)
    command = "run", cases, "--scorer", "ToolTrajectory", "ResponseMatch", *QUIET
    logged_before = len(cluster.log.read_text())
    there, here = scoredeck(*command), scoredeck(*command, env=LOCAL)
    assert exported(there.json["run"]) == exported(here.json["run"])
    assert "Traceback" not in there.stderr and not (cluster.log.parent / "home").exists()
    with Client(cluster.address, set_as_default=False) as client:
        wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()))
        plugins = client.run(lambda dask_worker: [type(plugin).__name__ for plugin in dask_worker.plugins.values()])
    assert "EvaluatorActor" not in str(plugins)
    assert "Traceback" not in cluster.log.read_text()[logged_before:]


def test_the_ceiling_and_the_cache_hold_for_the_whole_run(cluster, judge, tmp_path):
    judge.latency = 0.05
    cases = write_cases(tmp_path / "cases.jsonl", 60)
    command = "run", cases, "--scorer", "ResponseEvaluation", "--concurrency", 5, *QUIET
    first = scoredeck(*command).json
    assert judged_as_expected(first, cases) and 0 < judge.stats()["peak"] <= 5
    assert first["judge_usage"]["requests"] == judge.stats()["requests"] == 180
    assert scoredeck(*command).json["judge_usage"]["cached_replies"] == judge.stats()["requests"] == 180


def test_the_budget_holds_for_the_whole_run(cluster, judge, tmp_path):
    cases = write_cases(tmp_path / "cases.jsonl", 40)
    dear = "ResponseEvaluation:model=openai/gpt-4"
    paused = scoredeck("run", cases, "--scorer", dear, "--budget", 2, *QUIET, check=3).json
    assert paused["status"] == "paused" and 1.8 < paused["judge_usage"]["cost"] <= 2
    finished = scoredeck("resume", paused["run"], "--budget", 100, "--json").json
    assert judged_as_expected(finished, cases)
    assert finished["judge_usage"]["requests"] == judge.stats()["requests"] == 120


def test_the_budget_covers_the_agent_too(cluster, judge, tmp_path):
    cases, agent = write_orders(tmp_path / "cases.jsonl", [1, 2] * 20), write_priced_agent(tmp_path / "desk")
    dear = "ResponseEvaluation:model=openai/gpt-4"
    paused = scoredeck("run", cases, "--agent", agent, "--scorer", dear, "--budget", 2, *QUIET, check=3).json
    assert paused["status"] == "paused" and 1.6 < paused["agent_usage"]["cost"] + paused["judge_usage"]["cost"] <= 2
    finished = scoredeck("resume", paused["run"], "--budget", 100, "--json").json
    assert finished["agent_usage"]["cost"] == pytest.approx(60 * CASE_COST)


def test_a_worker_killed_mid_run_changes_no_result(cluster, judge, tmp_path):
    judge.latency = 0.1
    cases = write_cases(tmp_path / "cases.jsonl", 150)
    command = "run", cases, "--scorer", "ResponseEvaluation", "ToolTrajectory", "--concurrency", 4, "--no-cache", *QUIET
    with started(*command) as going:
        run = run_that(lambda run: run.done > 60, going)
        cluster.workers[0].kill()
        cluster.workers[0].wait()
        judge.latency = 0
        assert "Traceback" not in going.wait().stderr
    assert judge.stats()["requests"] - 450 <= 2 / 0.1
    assert exported(run) == exported(scoredeck(*command, env=judge.env | LOCAL).json["run"])


def test_replies_that_were_paid_for_outlive_their_worker(cluster, judge, tmp_path):
    judge.latency = 1.5
    cases = write_cases(tmp_path / "cases.jsonl", 1)
    with started("run", cases, "--scorer", "ResponseEvaluation", "--concurrency", 1, *QUIET) as going:
        run_that(lambda run: run.usage.requests == 2, going)
        for worker in cluster.workers:
            worker.kill()
            worker.wait()
        judge.latency = 0
        cluster.have_workers(1)
        report = going.wait().json
    assert judged_as_expected(report, cases) and report["judge_usage"]["requests"] == 3
    # Only the third vote, which was in flight, is asked for again.
    assert judge.stats()["requests"] <= 4


def test_a_worker_that_falls_silent_is_replaced(tmp_path, monkeypatch):
    file, first = tmp_path / "freeze.py", tmp_path / "first"
    file.write_text(
        "import os, pathlib\ndef freeze(outputs):\n"
        f"    if os.getpid() != {os.getpid()} and not os.path.exists({str(first)!r}):\n"
        f"        pathlib.Path({str(first)!r}).touch()\n"
        f"        os.kill(os.getpid(), {signal.SIGSTOP:d})\n"
        "    return True\n"
    )
    with dask_cluster(2, {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "5s"}) as cluster:
        monkeypatch.setenv("SCOREDECK_CLUSTER", cluster.address)
        run = api.evaluate(write_cases(tmp_path / "cases.jsonl", 3), [f"{file}::freeze"], publish=False)
        assert "failed to heartbeat" in cluster.log.read_text()
    assert run.scorers["freeze"].passed == 3


def test_a_worker_answers_while_its_scorer_computes(cluster, tmp_path):
    file, busy, gate = tmp_path / "slow.py", tmp_path / "busy", tmp_path / "gate"
    file.write_text(
        "import pathlib\ndef slow(outputs):\n"
        f"    pathlib.Path({str(busy)!r}).touch()\n"
        f"    while not pathlib.Path({str(gate)!r}).exists():\n        sum(range(10_000))\n"
        "    return True\n"
    )
    with started("run", write_cases(tmp_path / "cases.jsonl", 1), "--scorer", f"{file}::slow", *QUIET) as going:
        wait_until(busy.exists, 120)
        with Client(cluster.address, set_as_default=False) as client:
            assert set(client.run(os.getpid, callback_timeout=20).values()) == {w.pid for w in cluster.workers}
        gate.touch()
        assert going.wait().json["scorers"]["slow"]["passed"] == 1


def test_each_case_begins_at_once_on_a_worker_with_room(cluster, tmp_path):
    gate, log = tmp_path / "gate", tmp_path / "log"
    held = {f"question {n}": f"{call('block', until=str(gate))} | say question {n}" for n in range(6)}
    agent = write_agent(tmp_path / "agent", log=log, answers=held)
    cases = write_questions(tmp_path / "cases.jsonl", held)
    # One worker has room for one case, and the other for two.
    options = "--agent", agent, "--agent-concurrency", 3, "--scorer", "ResponseMatch", "ResponseEvaluation"
    with started("run", cases, *options, *QUIET) as going:
        run_that(lambda _: len(logged(log)) >= 3, going)
        assert sorted(logged(log)) == list(held)[:3]
        gate.touch()
        assert going.wait().json["scorers"]["ResponseMatch"]["passed"] == 6


def test_agents_stay_open_and_end_with_the_run_or_its_worker(cluster, tmp_path):
    gate, log, loads = tmp_path / "gate", tmp_path / "log", tmp_path / "loads"
    held = {f"question {n}": f"{call('block', until=str(gate))} | say question {n}" for n in range(20, 30)}
    agent = write_agent(tmp_path / "agent", log=log, answers=held, code=f"Path({str(loads)!r}).open('a').write('+')")
    cases = write_questions(tmp_path / "cases.jsonl", [f"question {n}" for n in range(30)])
    options = "--agent", agent, "--agent-concurrency", 2, "--scorer", "ResponseMatch"
    with started("run", cases, *options, *QUIET) as going:
        run = run_that(lambda run: run.done == 20 and len(logged(log)) == 22, going)
        assert loads.read_text() == "++" and servers_of(agent)
        going.kill()
    wait_until(lambda: not servers_of(agent))
    assert runs.get(run.id).status == "interrupted" and results.count_answered(run) == 20

    with started("resume", run.id, "--json") as going:
        run_that(lambda _: len(logged(log)) == 24, going)
        cluster.workers[0].kill()
        run_that(lambda _: len(logged(log)) == 25, going)
        gate.touch()
        assert going.wait().json["scorers"]["ResponseMatch"]["passed"] == 30
    wait_until(lambda: not servers_of(agent))
    assert sorted(Counter(logged(log)).values()) == [1] * 28 + [2, 3]


def test_a_scorer_from_a_file_runs_on_both_workers_and_a_missing_one_is_named(cluster, tmp_path):
    file = tmp_path / "own.py"
    file.write_text(
        "import os\nfrom mlflow.entities import Feedback\n"
        "def where(outputs):\n    return Feedback(value=True, rationale=str(os.getpid()))\n"
    )
    cases = write_cases(tmp_path / "cases.jsonl", 600, words=2)
    run = api.evaluate(cases, [f"{file}::where"], publish=False)
    assert {int(found["explanation"]) for found in run.results()} == {worker.pid for worker in cluster.workers}

    file.write_text(f"import os\nassert os.getpid() == {os.getpid()}, 'not here'\ndef where(outputs): ...")
    with pytest.raises(InputError, match=r"The worker tcp://.* cannot do this run. own.py cannot be loaded"):
        api.evaluate(cases, [f"{file}::where"], publish=False)
    assert runs.listed()[0].status == "failed"


def test_the_doctor_asks_the_workers_about_credentials(cluster, judge):
    checks = scoredeck("doctor", "--json").json["checks"]
    assert [c["status"] for c in checks if c["subject"] == "Gemini judges on every worker"] == ["ok"]
    assert [c["message"] for c in checks if c["subject"] == "Cluster"] == [f"{cluster.address} has 2 workers."]


def test_a_worker_with_another_release_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("scoring.runner.cluster.connection.version", lambda _: "99.0")
    with pytest.raises(InputError, match=r"Install 99\.0"):
        execution.execute(begun())


def test_a_worker_without_scoredeck_is_named_and_the_scheduler_needs_none(tmp_path, monkeypatch):
    (tmp_path / "scoring.py").write_text("raise ModuleNotFoundError('No module named scoring')")
    with dask_cluster(1, {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}) as cluster:
        monkeypatch.setenv("SCOREDECK_CLUSTER", cluster.address)
        with pytest.raises(InputError, match=r"The worker tcp://.* needs this release of Scoredeck installed"):
            execution.execute(begun())
        assert cluster.workers[0].poll() is None

        cluster.workers[0].kill()
        cluster.workers[0].wait()
        cluster.have_workers(0)
        cluster.environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        cluster.have_workers(1)
        assert execution.execute(begun()).status == "finished"


def test_dasks_logs_hold_no_case_and_no_failure_of_a_scorer(cluster, tmp_path):
    file = tmp_path / "own.py"
    file.write_text("def own(outputs):\n    raise ValueError(outputs)\n")
    case = {"inputs": {"query": "Parcel zq7731?"}, "outputs": "zq7731 is late"}
    assert api.evaluate([case], [f"{file}::own"], publish=False).scorers["own"].errors == 1
    file.write_text(f"import os\nassert os.getpid() == {os.getpid()}, 'zq7731'\ndef own(outputs): ...")
    with pytest.raises(InputError, match="zq7731"):
        api.evaluate(write_cases(tmp_path / "cases.jsonl", 1), [f"{file}::own"], publish=False)
    with Client(cluster.address, set_as_default=False) as client:
        events = client.get_events()
    assert events and "zq7731" not in f"{events}{cluster.log.read_text()}"


def test_cases_that_end_their_workers_are_given_up(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("scoring.runner.cluster.remote.MOST_LOSSES", 1)
    file = tmp_path / "fatal.py"
    file.write_text(f"import os\ndef fatal(outputs):\n    os.getpid() == {os.getpid()} or os._exit(1)\n")
    with pytest.raises(ServiceError, match="were lost while they had the same cases"):
        api.evaluate(write_cases(tmp_path / "cases.jsonl", 1), [f"{file}::fatal"], publish=False)
    wait_until(lambda: sum(worker.poll() is None for worker in cluster.workers) == 1)


@pytest.fixture
def nowhere(monkeypatch):
    """A port of our own where nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SCOREDECK_CLUSTER", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        yield


def test_python_objects_stay_on_this_machine_and_say_so(nowhere, caplog):
    def short(outputs):
        return len(outputs) < 5

    run = api.evaluate([{"inputs": {"query": "Hello?"}}], [short], predict_fn=lambda query: "Hi", publish=False)
    assert run.scorers["short"].passed == 1
    assert "cannot be sent to the cluster: predict_fn, the scorer short" in caplog.text


def test_no_scheduler_a_bad_address_and_a_missing_extra_are_explained(nowhere, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    with pytest.raises(ServiceError, match="No Dask scheduler answers at tcp://"):
        execution.execute(begun())
    monkeypatch.setenv("SCOREDECK_CLUSTER", "carrier-pigeon://127.0.0.1")
    with pytest.raises(InputError, match="must be an address"):
        execution.execute(begun())
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="`cluster` extra"):
        execution.execute(begun())
    monkeypatch.delenv("SCOREDECK_CLUSTER")
    assert [run.status for run in runs.listed()] == ["failed"] * 3
    assert execution.execute(running.resume(COMMAND_LINE, runs.listed()[0])).status == "finished"


def test_no_workers_and_a_lost_scheduler_are_explained(judge, tmp_path, monkeypatch):
    with dask_cluster(0, judge.env) as cluster:
        monkeypatch.setenv("SCOREDECK_CLUSTER", cluster.address)
        monkeypatch.setattr(connection, "WORKER_SECONDS", 0.3)
        with pytest.raises(ServiceError, match="has no workers"):
            execution.execute(begun())
        assert "has no workers" in scoredeck("doctor", check=3).stdout

        cluster.have_workers(1)
        judge.latency = 0.2
        cases = write_cases(tmp_path / "cases.jsonl", 200)
        with started("run", cases, "--scorer", "ResponseEvaluation", "--concurrency", 3, *QUIET) as going:
            run = run_that(lambda run: run.done, going)
            cluster.scheduler.kill()
            message = going.wait(3).stderr
    assert "scheduler has stopped answering" in message and "Traceback" not in message
    assert runs.get(run.id).status == "failed" and len(exported(run)) >= run.done
