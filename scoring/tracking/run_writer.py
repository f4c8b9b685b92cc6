"""Writes a draft to MLflow as an evaluation run."""

# mypy: allow-untyped-calls

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
lazy from mlflow import MlflowClient
lazy from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

from scoring.core import settings
from scoring.core.text import LONGEST_NAME
from scoring.tracking import copies, run_fields
from scoring.tracking.client import batches, progress
from scoring.tracking.connection import is_server
from scoring.tracking.drafts import read_attempts
from scoring.tracking.explanations import error_code
from scoring.tracking.records import Publication
from scoring.tracking.run_fields import EDITION_TAG, REPLACED_TAG, TABLE_FILE
from scoring.tracking.run_traces import RunTraces
from scoring.tracking.server import supported_version
from scoring.tracking.trace_content import RunCopy

# MLflow's limits.
_VALUES_AT_ONCE = 100
_LONGEST_DIGEST = 36


class Destination(Struct):
    """The MLflow run that a publication goes to, and what MLflow already holds."""

    mlflow_run_id: str
    # Whether its results are those of this edition.
    up_to_date: bool
    # The live copies that it replaces, as after a move to another experiment.
    replaces: list[str]
    # For each of these copies that has any, the traces on which people left feedback.
    traces_with_feedback: dict[str, set[str]]


def find_destination(client: MlflowClient, publication: Publication, even_if_deleted: bool) -> Destination:
    """Find or create the run's copy."""
    if is_server(settings.tracking_uri()):
        supported_version()
    run, replaced = copies.choose_copy(client, publication, even_if_deleted)
    if not replaced and run.data.tags.get(EDITION_TAG) == run_fields.edition(publication):
        return Destination(run.info.run_id, True, [], {})
    written = [copy for copy in (run, *replaced) if EDITION_TAG in copy.data.tags]
    feedback = {copy.info.run_id: RunTraces(client, RunCopy.of(copy)).with_feedback() for copy in written}
    old_ids = [copy.info.run_id for copy in replaced]
    return Destination(run.info.run_id, False, old_ids, {copy: ids for copy, ids in feedback.items() if ids})


def write(client: MlflowClient, publication: Publication, destination: Destination, folder: Path) -> None:
    """Bring the copy up to date, and then retire the copies that it replaces."""
    run = copies.live_copy(client, publication.run_id, destination.mlflow_run_id)
    tags = run_fields.tags(publication, run.data.params)
    if destination.up_to_date:
        _set_tags(client, run, tags)
        return

    replaced = [client.get_run(mlflow_run_id) for mlflow_run_id in destination.replaces]
    carried = {key: value for old in replaced for key, value in run_fields.tags_by_people(old.data.tags).items()}
    _set_tags(client, run, {EDITION_TAG: "", REPLACED_TAG: ""} | carried | tags)
    _log_figures(client, run, publication)
    client.log_artifact(run.info.run_id, str(folder / TABLE_FILE))
    progress.set()

    old_traces = [RunTraces(client, RunCopy.of(old)) for old in replaced]
    traces = RunTraces(client, RunCopy.of(run, tags), old_traces)
    for attempts in read_attempts(folder):
        traces.write(attempts)
        traces.carry_feedback(attempts)
    traces.delete_unwritten()
    client.set_terminated(run.info.run_id, "FINISHED", run.info.end_time)
    _set_tags(client, run, {EDITION_TAG: run_fields.edition(publication)})

    for old, its_traces in zip(replaced, old_traces, strict=True):
        # Should this stop halfway and the run move back, the old copy must not pass for whole.
        _set_tags(client, old, {EDITION_TAG: ""})
        its_traces.delete_carried()
        copies.retire(client, old, run)


def _set_tags(client: MlflowClient, run: Any, tags: Mapping[str, str]) -> None:
    for batch in batches([RunTag(*tag) for tag in tags.items()], _VALUES_AT_ONCE):
        client.log_batch(run.info.run_id, tags=batch, synchronous=True)


def _log_figures(client: MlflowClient, run: Any, publication: Publication) -> None:
    mlflow_run_id, now = run.info.run_id, round(time.time() * 1000)
    params = [Param(key, value) for key, value in run_fields.params(publication).items() if key not in run.data.params]
    for some_params in batches(params, _VALUES_AT_ONCE):
        client.log_batch(mlflow_run_id, params=some_params, synchronous=True)
    changed = run_fields.changed_metrics(publication, run.data.metrics)
    for metrics in batches([Metric(key, value, now, 0) for key, value in changed.items()], _VALUES_AT_ONCE):
        client.log_batch(mlflow_run_id, metrics=metrics, synchronous=True)
    source = json.dumps({"tags": {"mlflow.source.name": "Scoredeck"}})
    name = publication.dataset_name[:LONGEST_NAME] or "dataset"
    dataset = Dataset(name, publication.dataset_digest[:_LONGEST_DIGEST], "code", source)
    log_dataset(client, mlflow_run_id, DatasetInput(dataset, []))


def log_dataset(client: MlflowClient, mlflow_run_id: str, dataset: Any) -> None:
    """Note a run's dataset. MLflow looks one up and then adds it, so of two runs that bring it at once, one fails."""
    try:
        client.log_inputs(mlflow_run_id, [dataset])
    except Exception as error:
        if error_code(error) != "BAD_REQUEST":
            raise
        client.log_inputs(mlflow_run_id, [dataset])
