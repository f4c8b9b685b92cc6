"""Writes a run to MLflow as an evaluation run. Every step may be repeated, so another try completes a broken one."""

import json
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from scoring.core import settings
from scoring.core.errors import ServiceError
from scoring.core.scores import Attempt
from scoring.core.text import LONGEST_NAME
from scoring.tracking import run_fields
from scoring.tracking.connection import Connection, connected
from scoring.tracking.experiments import active_experiment
from scoring.tracking.records import HumanLabel, Publication
from scoring.tracking.run_fields import RUN_TAG, TABLE_FILE, hex_id
from scoring.tracking.run_traces import RunTraces, batches
from scoring.tracking.table import write_table
from scoring.tracking.trace_content import SOURCE_RUN, Target

LABEL_NAME = "Human review"
# Set last, and blank while the run is being written.
_EDITION_TAG = "scoredeck.edition"
# MLflow's limits.
_VALUES_AT_ONCE = 100
_LONGEST_DIGEST = 36


def publish(publication: Publication) -> str:
    """Returns the MLflow run's id."""
    with connected() as mlflow, _exclusive(publication.run_id) as folder:
        store = mlflow.store
        experiment = active_experiment(mlflow, publication.spec.experiment)
        run = _find_run(store, experiment, publication.run_id) or _create_run(store, experiment, publication)
        run_id = str(run.info.run_id)
        tags = run_fields.tags(publication, run.data.params)
        edition = f"{publication.edition}/{len(publication.traced)}"
        if run.data.tags.get(_EDITION_TAG) == edition:
            _set_tags(store, run_id, tags)
            return run_id

        _set_tags(store, run_id, {_EDITION_TAG: ""} | tags)
        _log_figures(store, run, publication)
        _log_results(mlflow, run, _target(run, experiment, tags), publication, folder)
        _finish(store, run)
        _set_tags(store, run_id, {_EDITION_TAG: edition})
        return run_id


def publish_labels(run_id: str, experiment: str, labels: Sequence[HumanLabel]) -> None:
    """Add labels to a published run's traces. A reviewer has one label on a trace, the latest."""
    if not labels:
        return
    with connected() as mlflow, _exclusive(run_id):
        found = mlflow.store.get_experiment_by_name(experiment)
        run = found and _find_run(mlflow.store, found, run_id)
        if not run:
            raise ServiceError(f"The run is not in MLflow yet. Publish it with `scoredeck publish {run_id}`.")
        target = _target(run, found, run.data.tags)
        traces = RunTraces(mlflow, target)
        traces.write([label.attempt for label in labels if not traces.is_whole(label.attempt)])
        latest = {(target.trace_id(label.attempt), label.reviewer): label for label in labels}
        mlflow.each(
            lambda label: _log_label(mlflow.store, target, label, traces.assessments(label.attempt)),
            list(latest.values()),
        )


@contextmanager
def _exclusive(run_id: str) -> Iterator[Path]:
    """One writer for a run at a time, with a folder to work in. It is not in /tmp, which may be memory."""
    folder = settings.home() / "publishing" / hex_id(run_id)
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        folder.mkdir(exist_ok=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


def _find_run(store: Any, experiment: Any, run_id: str) -> Any:
    from mlflow.entities import ViewType

    query = f"tags.`{RUN_TAG}` = '{run_id}'"
    runs = store.search_runs([experiment.experiment_id], query, ViewType.ACTIVE_ONLY)
    # A request that was given up on may yet have created a run, which stays empty.
    runs.sort(key=lambda run: (_EDITION_TAG not in run.data.tags, run.info.run_id))
    for extra in runs[1:]:
        store.delete_run(extra.info.run_id)
    return runs[0] if runs else None


def _create_run(store: Any, experiment: Any, publication: Publication) -> Any:
    from mlflow.entities import RunTag

    tags = {
        RUN_TAG: publication.run_id,
        "mlflow.runType": "genai_evaluate",
        "mlflow.source.name": "Scoredeck",
    }
    return store.create_run(
        experiment.experiment_id,
        user_id="scoredeck",
        start_time=round(publication.created_at * 1000),
        tags=[RunTag(*tag) for tag in tags.items()],
        run_name=run_fields.tags(publication, {})["mlflow.runName"],
    )


def _set_tags(store: Any, mlflow_run_id: str, tags: Mapping[str, str]) -> None:
    from mlflow.entities import RunTag

    for some_tags in batches([RunTag(*tag) for tag in tags.items()], _VALUES_AT_ONCE):
        store.log_batch(mlflow_run_id, [], [], list(some_tags))


def _log_figures(store: Any, run: Any, publication: Publication) -> None:
    from mlflow.entities import Dataset, DatasetInput, Metric, Param

    run_id = run.info.run_id
    params = [Param(key, value) for key, value in run_fields.params(publication).items() if key not in run.data.params]
    for some_params in batches(params, _VALUES_AT_ONCE):
        store.log_batch(run_id, [], list(some_params), [])
    now = round(time.time() * 1000)
    changed = run_fields.changed_metrics(publication, run.data.metrics)
    for metrics in batches([Metric(key, value, now, 0) for key, value in changed.items()], _VALUES_AT_ONCE):
        store.log_batch(run_id, list(metrics), [], [])
    source = json.dumps({"tags": {"mlflow.source.name": "Scoredeck"}})
    name = publication.dataset_name[:LONGEST_NAME] or "dataset"
    dataset = Dataset(name, publication.dataset_digest[:_LONGEST_DIGEST], "code", source)
    store.log_inputs(run_id, [DatasetInput(dataset, [])])


def _target(run: Any, experiment: Any, tags: Mapping[str, str]) -> Target:
    return Target(
        run.data.tags[RUN_TAG], run.info.run_id, experiment, run.info.start_time, run_fields.gradings_in(tags)
    )


def _log_results(mlflow: Connection, run: Any, target: Target, publication: Publication, folder: Path) -> None:
    traces = RunTraces(mlflow, target)
    spared = traces.delete_all_but(publication.traced)
    traced = list(publication.traced)

    def every_attempt() -> Iterator[Attempt]:
        for attempt in publication.attempts():
            if spared and target.trace_id(attempt) in spared:
                traced.append(attempt)
            yield attempt

    write_table(folder / TABLE_FILE, publication.spec.scorers, every_attempt())
    mlflow.upload(folder / TABLE_FILE, run.info.artifact_uri)
    traces.write(traced)


def _finish(store: Any, run: Any) -> None:
    from mlflow.entities import RunStatus

    store.update_run_info(run.info.run_id, RunStatus.FINISHED, run.info.end_time or round(time.time() * 1000), None)


def _log_label(store: Any, target: Target, label: HumanLabel, assessments: list[Any]) -> None:
    from mlflow.entities import AssessmentSource, Feedback

    source = AssessmentSource("HUMAN", label.reviewer[:LONGEST_NAME] or "reviewer")
    value = {True: "yes", False: "no", None: None}[label.right]
    earlier = [found for found in assessments if found.name == LABEL_NAME and found.source == source]
    if [(found.value, found.rationale or "") for found in earlier] == [(value, label.comment)]:
        return
    trace_id = target.trace_id(label.attempt)
    for found in earlier:
        store.delete_assessment(trace_id, found.assessment_id)
    if value is None:
        return
    store.create_assessment(
        Feedback(
            LABEL_NAME,
            value,
            source=source,
            trace_id=trace_id,
            rationale=label.comment or None,
            metadata={SOURCE_RUN: target.mlflow_run_id},
        )
    )
