"""Watching a run's process through the store, and reading back what it left."""

import json
from contextlib import suppress

import psutil

from scoring.services import exports
from scoring.store import runs
from tests.support.agents import wait_until

PATIENCE_SECONDS = 180


def run_that(condition, command=None):
    """The newest run, once it meets the condition. The command must keep going until then."""
    found = []

    def met():
        ended = command and command.process.poll() is not None
        found[:] = [run for run in runs.listed()[:1] if condition(run)]
        assert found or not ended, command.stderr
        return found

    wait_until(met, PATIENCE_SECONDS)
    return found[0]


def exported(run):
    """Every result. The run's own count of them must be right."""
    run = runs.get(run if isinstance(run, str) else run.id)
    records = list(exports.result_records(run))
    assert len(records) == run.done
    return [
        [record[name] for name in ("case", "repeat", "scorer", "status", "score", "explanation")] for record in records
    ]


def servers_of(agent):
    """The processes that serve an agent's folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            line = process.cmdline()
            if str(agent) in line and any(word.endswith("host/__main__.py") for word in line):
                found.append(process)
    return found


def judged_as_expected(report, cases):
    """Whether a finished run of the benchmarks' workload has the counts that the stand-in judge's rule gives."""
    wrong = cases.read_text("utf-8").count("WRONG_ANSWER")
    counts = {(found["passed"], found["failed"], found["errors"]) for found in report["scorers"].values()}
    return report["status"] == "finished" and counts == {(report["cases"] - wrong, wrong, 0)}


def write_questions(path, questions):
    """Cases for the scripted agent, which answers a plain question with itself."""
    rows = ({"inputs": {"query": text}, "expectations": {"expected_response": text}} for text in questions)
    path.write_text("\n".join(map(json.dumps, rows)), "utf-8")
    return path
