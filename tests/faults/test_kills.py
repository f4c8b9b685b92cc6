"""kill -9, at any point."""

import signal
import subprocess
import sys
from collections import Counter
from itertools import count

from benchmarks.workload import write_cases
from scoring.core.actors import COMMAND_LINE
from scoring.formats.files import read_rows
from scoring.runner import execution
from scoring.services import running
from scoring.store import contents, datasets, results, runs, saving
from tests.faults import doomed
from tests.faults.watching import exported, judged_as_expected, run_that, servers_of, write_questions
from tests.support.agents import call, logged, wait_until, write_agent
from tests.support.commands import scoredeck, started
from tests.support.experiments import published


def killed_at(database, commit, *arguments):
    """False if the command ended first."""
    line = [sys.executable, "-m", doomed.__name__, database, str(commit), *map(str, arguments)]
    ended = subprocess.run(line, capture_output=True, text=True)
    assert ended.returncode in (0, -signal.SIGKILL), ended.stderr
    return bool(ended.returncode)


def test_a_kill_in_any_transaction_from_creating_the_store_to_finishing_loses_nothing(tmp_path, monkeypatch):
    cases = write_cases(tmp_path / "cases.jsonl", 1100, words=5)
    command = "run", cases, "--scorer", "ToolTrajectory", "--no-publish"
    whole, seen = exported(scoredeck(*command, "--json").json["run"]), set()
    for commit in count(1):
        monkeypatch.setenv("SCOREDECK_HOME", str(tmp_path / str(commit)))
        if not killed_at("scoredeck.db", commit, *command):
            break
        assert [len(list(contents.rows(dataset))) for dataset in datasets.find()] in ([], [1100])
        if not runs.listed():
            seen.add("imported" if datasets.find() else "importing")
            assert saving.add(cases.stem, read_rows(cases)).version == 1
            continue
        [run] = runs.listed()
        assert run.status == "interrupted"
        seen.add("scored" if run.done == run.total else "scoring" if run.done else "begun")
        assert exported(execution.execute(running.resume(COMMAND_LINE, run))) == whole
    assert seen == {"importing", "imported", "begun", "scoring", "scored"}


def test_a_judged_run_killed_twice_pays_again_for_a_second_of_replies_at_most(judge, cases):
    judge.latency, at_once = 0.1, 4
    arguments = "run", cases, "--scorer", "ResponseEvaluation", "--concurrency", at_once, "--no-cache", "--no-publish"
    for done in (20, 40):
        with started(*arguments) as command:
            run = run_that(lambda run, done=done: run.done >= done, command)
            command.kill()
        assert scoredeck("runs", "--json").json[0]["status"] == "interrupted"
        arguments = "resume", run.id
    judge.latency = 0
    assert judged_as_expected(scoredeck(*arguments, "--json").json, cases)
    assert len(exported(run)) == 150
    assert 0 <= judge.stats()["requests"] - 3 * 150 <= 2 * at_once / 0.1


def test_a_live_run_does_not_ask_its_agent_again_for_stored_outcomes(tmp_path):
    gate, log = tmp_path / "gate", tmp_path / "log"
    held = {f"question {n}": f"{call('block', until=str(gate))} | say question {n}" for n in range(20, 30)}
    agent = write_agent(tmp_path / "agent", log=log, answers=held)
    cases = write_questions(tmp_path / "cases.jsonl", [f"question {n}" for n in range(30)])
    arguments = "--agent", agent, "--agent-concurrency", 2, "--scorer", "ResponseMatch", "--no-publish"
    with started("run", cases, *arguments) as command:
        run = run_that(lambda run: run.done == 20 and len(logged(log)) == 22, command)
        assert servers_of(agent)
        command.kill()
    wait_until(lambda: not servers_of(agent))
    assert runs.get(run.id).status == "interrupted" and results.count_answered(run) == 20
    gate.touch()
    assert scoredeck("resume", run.id, "--json").json["scorers"]["ResponseMatch"]["passed"] == 30
    assert Counter(logged(log)) == {f"question {n}": 2 if n in (20, 21) else 1 for n in range(30)}


def test_publishing_that_was_killed_is_pending_and_completes_without_duplicates(tmp_path):
    cases = write_cases(tmp_path / "cases.jsonl", 30)
    # First while MLflow's store is being created, and then ever further into the publication.
    assert killed_at("mlflow.db.draft", 2, "run", cases, "--scorer", "ToolTrajectory")
    [run] = runs.listed()
    for commit in (9, 14):
        assert killed_at("mlflow.db", commit, "publish", run.id)
        assert runs.get(run.id).publishing_pending
    resumed = scoredeck("resume", run.id, "--json").json
    assert resumed["mlflow_run_id"] and not resumed["publishing_pending"]
    assert published("Default") == ([run.id], 30)
