"""Fills the demo's experiment by really running its three agents."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from filelock import FileLock

from scoredeck.demo import AGENTS, CASES
from scoring.core import settings
from scoring.core.errors import ServiceError
from scoring.core.spec import DEMO_PREFIX
from scoring.formats.files import read_rows
from scoring.runner import execution
from scoring.scorers import registry
from scoring.services import planning, publishing, running
from scoring.store import datasets, runs
from scoring.store.leases import Lease

EXPERIMENT = f"{DEMO_PREFIX}travel agent"
DATASET = f"{DEMO_PREFIX}travel questions"
_VERSIONS = {
    "v1": "The first release.",
    "v2": "Reads dates and routes more carefully, and checks before it acts.",
    "v3": "A tidy-up that was not meant to change anything.",
}


def agent_folders() -> list[str]:
    return [str(AGENTS / f"travel_{version}") for version in _VERSIONS]


def fill(tell: Callable[[str], None]) -> None:
    """A later start adds nothing; it only finishes what a first start left undone."""
    with FileLock(settings.home() / "demo.lock"):
        found = runs.listed(EXPERIMENT)
        undone = [running.reopen(run) for run in found if run.status == "interrupted" and run.spec.version in _VERSIONS]
        if waiting := undone if found else _begin_runs():
            tell("Running three versions of the demo's travel agent. This happens once.")
            with ThreadPoolExecutor() as pool:
                ended = list(pool.map(execution.execute, waiting))
            with suppress(ServiceError):
                for run in ended:
                    publishing.catch_up(run)


def _begin_runs() -> list[Lease]:
    dataset = datasets.add(DATASET, read_rows(CASES))
    scorers = [registry.parse("ToolTrajectory"), registry.parse("ResponseMatch")]
    # A team's own MLflow is no place for a demo.
    publish = not os.environ.get("MLFLOW_TRACKING_URI")
    created = []
    for (version, note), agent in zip(_VERSIONS.items(), agent_folders(), strict=True):
        lease = running.begin(planning.plan(dataset, scorers, EXPERIMENT, version, agent=agent, publish=publish))
        runs.rename(lease.run, version, note)
        created.append(lease)
    return created
