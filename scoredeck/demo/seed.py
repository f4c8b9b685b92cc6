"""Fills the demo's experiment by really running its three agents."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from filelock import FileLock

from scoredeck.demo import AGENTS, CASES
from scoring.core import settings
from scoring.core.actors import COMMAND_LINE
from scoring.core.spec import DEMO_PREFIX
from scoring.services import datasets, planning, running, runs, sources
from scoring.services.running import Lease
from scoring.services.scorers import parse

EXPERIMENT = f"{DEMO_PREFIX}travel agent"
DATASET = f"{DEMO_PREFIX}travel questions"
_VERSIONS = {
    "v1": "The first release. Its models are scripted, so nothing was really spent.",
    "v2": "Reads dates and routes more carefully, and checks before it acts.",
    "v3": "Searches for several things at once, and has its instructions tidied up.",
}


def agent_folders() -> list[str]:
    """List the folders of the demo's three agents."""
    return [str(AGENTS / f"travel_{version}") for version in _VERSIONS]


def fill(tell: Callable[[str], None]) -> None:
    """Run the demo's agents. A later call adds nothing; it only finishes what the first left undone."""
    with FileLock(settings.home() / "demo.lock"):
        found = runs.listed(EXPERIMENT)
        undone = [
            running.resume(COMMAND_LINE, run)
            for run in found
            if run.status == "interrupted" and run.spec.version in _VERSIONS
        ]
        if waiting := undone if found else _begin_runs():
            tell("Running three versions of the demo's travel agent, on scripted models. This happens once.")
            with ThreadPoolExecutor() as pool:
                list(pool.map(running.carry_out, waiting))


def _begin_runs() -> list[Lease]:
    dataset = datasets.add(COMMAND_LINE, sources.from_location(str(CASES)), DATASET)
    scorers = [parse("ToolTrajectory"), parse("ResponseMatch")]
    # A team's own MLflow is no place for a demo.
    publish = not os.environ.get("MLFLOW_TRACKING_URI")
    # A script never waits, so more cases at once would only queue for the processor, and blur their times.
    choices = {"publish": publish, "agent_concurrency": 2}
    created = []
    for (version, note), agent in zip(_VERSIONS.items(), agent_folders(), strict=True):
        lease = running.start(
            COMMAND_LINE, planning.plan(dataset, scorers, EXPERIMENT, version, agent=agent, **choices)
        )
        runs.rename(COMMAND_LINE, lease.run, version, note)
        created.append(lease)
    return created
