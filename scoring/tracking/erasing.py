"""Erases runs from the MLflow store that is embedded in Scoredeck's home."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

lazy from mlflow import MlflowClient

from scoring.core import settings
from scoring.tracking import sqlite_store, undocumented
from scoring.tracking.client import ARTIFACTS_FOLDER, batches, progress, trace_infos
from scoring.tracking.connection import SQLITE
from scoring.tracking.copies import all_copies, all_experiments
from scoring.tracking.drafts import TRACES_AT_ONCE, draft_folder
from scoring.tracking.process import call_with
from scoring.tracking.run_fields import RUN_TAG

# These may lead to a team's MLflow.
_OTHER_STORE_SETTINGS = ("MLFLOW_TRACE_STORE_URI", "MLFLOW_WORKSPACE", "MLFLOW_ENABLE_WORKSPACES")
_SLOWEST_REWRITE_BYTES_A_SECOND = 2_000_000


def erase(run_ids: Sequence[str]) -> None:
    """Remove every copy of these runs from the embedded store and its files, whichever MLflow is in use now."""
    for run_id in run_ids:
        # Waits for a publication that is under way, and clears the draft of one that was killed.
        with draft_folder(run_id):
            pass
    file = settings.home() / "mlflow.db"
    if run_ids and file.exists():
        environment = {name: value for name, value in os.environ.items() if name not in _OTHER_STORE_SETTINGS}
        environment["MLFLOW_TRACKING_URI"] = f"{SQLITE}{file}"
        call_with(_erase, (list(run_ids), file), environment, file.stat().st_size / _SLOWEST_REWRITE_BYTES_A_SECOND)


def _erase(client: MlflowClient, run_ids: list[str], file: Path) -> None:
    experiment_ids = list(all_experiments(client))
    for run_id in run_ids:
        # Not through their MLflow run, which traces outlive when someone purges it.
        for experiment_id in experiment_ids:
            found = [info.trace_id for info in trace_infos(client, experiment_id, f"tags.`{RUN_TAG}` = '{run_id}'")]
            for trace_ids in batches(found, TRACES_AT_ONCE):
                client.delete_traces(experiment_id, trace_ids=trace_ids)
                progress.set()
        for run in list(all_copies(client, run_id, experiment_ids)):
            # Not by the run's own address for them, which in a copied home leads to the original.
            for folder in (file.parent / ARTIFACTS_FOLDER).glob(f"*/{run.info.run_id}"):
                shutil.rmtree(folder)
            undocumented.purge_run(run.info.run_id)
    sqlite_store.erase_deleted_rows(file)
