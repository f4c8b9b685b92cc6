"""One worker against two, and against no cluster."""

import os

from benchmarks.harness import FREE_SCORERS, fresh_home, scoredeck, stand_in_judge
from benchmarks.workload import write_cases
from tests.cluster.dask_cluster import dask_cluster

# Cases, words in an answer, and scorers. The longer the answers, the larger the workers' part of the work.
WORKLOADS = {
    "short answers": (30_000, 60, FREE_SCORERS),
    "long answers": (3_000, 3_000, FREE_SCORERS),
    "a judge that replies at once": (3_000, 60, ("--scorer", "ResponseEvaluation")),
}


def measure() -> dict:
    """Time whole commands, from a file to stored results, on workers that have had one run before."""
    figures, scores = {"cores": os.cpu_count()}, {}
    with stand_in_judge() as judge, dask_cluster(0, judge) as cluster:
        for workers, setting in enumerate(("no cluster", "one worker", "two workers")):
            cluster.have_workers(workers)
            env = judge | {"SCOREDECK_CLUSTER": cluster.address if workers else ""}
            for workload, (count, words, scorers) in WORKLOADS.items():
                _run(count // 30, words, scorers, env)
                found, timing = _run(count, words, scorers, env)
                assert found == scores.setdefault(workload, found)
                figures.setdefault(workload, {"cases": count})[setting] = timing
    return figures


def _run(count, words, scorers, env):
    with fresh_home() as folder:
        cases = write_cases(folder / "cases.jsonl", count, words=words)
        before = os.times()
        run = scoredeck("run", cases, *scorers, "--no-publish", "--json", env=env)
        after = os.times()
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    return run.json["scorers"], {
        "seconds": run.seconds,
        "cases a second": round(count / run.seconds),
        "processor seconds of the run's process": round(busy, 2),
    }
