"""Watching a run's process through the store, and reading back what it left."""

from contextlib import suppress

import psutil

from scoring.runs import exporting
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
    records = list(exporting.result_records(run))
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
