"""One worker against two, and against no cluster."""

import os

from benchmarks.harness import FREE_SCORERS, fresh_home, scoredeck
from benchmarks.workload import write_cases
from tests.cluster.dask_cluster import dask_cluster

# Cases, and words in an answer. The longer the answers, the larger the workers' part of the work.
WORKLOADS = {"short answers": (30_000, 60), "long answers": (3_000, 3_000)}


def measure() -> dict:
    """Whole commands, from a file to stored results, on workers that have had one run before."""
    figures, scores = {"cores": os.cpu_count()}, {}
    with dask_cluster(0) as cluster:
        for workers, setting in enumerate(("no cluster", "one worker", "two workers")):
            cluster.have_workers(workers)
            address = cluster.address if workers else ""
            _run(1000, 60, address)
            for workload, (count, words) in WORKLOADS.items():
                found, timing = _run(count, words, address)
                assert found == scores.setdefault(workload, found)
                figures.setdefault(workload, {"cases": count})[setting] = timing
    return figures


def _run(count, words, address):
    with fresh_home() as folder:
        cases = write_cases(folder / "cases.jsonl", count, words=words)
        before = os.times()
        run = scoredeck("run", cases, *FREE_SCORERS, "--no-publish", "--json", env={"SCOREDECK_CLUSTER": address})
        after = os.times()
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    return run.json["scorers"], {
        "seconds": run.seconds,
        "cases a second": round(count / run.seconds),
        "processor seconds of the run's process": round(busy, 2),
    }
