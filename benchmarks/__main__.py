"""python -m benchmarks [NAME...] prints each benchmark's figures as JSON. All of them take about 45 minutes."""

import json
import sys

from benchmarks import blame, cluster, decisions, features, leaderboard, pages, simulation, throughput
from tests.support.isolation import forget_operator_settings

BENCHMARKS = {
    "free": throughput.free_scorers,
    "published": throughput.published,
    "judged": throughput.judged,
    "agent": throughput.live_agent,
    "check": throughput.check,
    "scale": throughput.scale,
    "features": features.measure,
    "blame": blame.measure,
    "leaderboard": leaderboard.measure,
    "pages": pages.measure,
    "viewers": pages.viewers,
    "cluster": cluster.measure,
    "simulation": simulation.measure,
    "decisions": decisions.measure,
    "stopping": decisions.measure_stopping,
}

forget_operator_settings()
if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"No benchmark is named {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
for name in sys.argv[1:] or BENCHMARKS:
    print(json.dumps({name: BENCHMARKS[name]()}, indent=2), flush=True)
