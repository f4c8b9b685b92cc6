"""Keeps MLflow's copy of a run in step with the store. Whatever fails stays pending and is tried again."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from scoring.core.errors import InputError, ScoredeckError, ServiceError
from scoring.core.identity import digest
from scoring.core.labels import Label
from scoring.core.repeating import repeating
from scoring.core.runs import Run
from scoring.core.summary import ScorerSummary
from scoring.services.results import agent_usage_of, scores_of, summary_of
from scoring.store import database, labels, results, runs
from scoring.tracking import erasing
from scoring.tracking.drafts import draft_folder
from scoring.tracking.publish import prepare, send, send_labels
from scoring.tracking.records import HumanLabel, Publication
from scoring.tracking.run_fields import NO_SCORER
from scoring.tracking.sampling import sample_attempts

# The wait before another try is a tenth of the run's age, within these bounds.
_RETRY_SECONDS = 5, 300
# A publication that has shown no sign of life for this long is presumed killed.
_PATIENCE_SECONDS = 30


def catch_up(run: Run) -> None:
    """Send MLflow whatever it lacks of a run or its labels. A copy that was deleted there is an error."""
    if run.publishing_pending:
        with _sole_publisher(run) as folder:
            _publish(run.id, folder, even_if_deleted=False)
    elif run.mlflow_run_id and labels.unpublished(run):
        with _sole_publisher(run):
            _publish_labels(run.id)


def publish(run: Run) -> str:
    """Publish a run because a person asked to, and return the MLflow run's id. A deleted copy gets a successor."""
    _require_finished(run)
    with _sole_publisher(run) as folder:
        return _publish(run.id, folder, even_if_deleted=True)


def forget(run_ids: Sequence[str]) -> None:
    """Erase the copies of deleted runs from the embedded MLflow. Any other MLflow is left alone."""
    try:
        erasing.erase(run_ids)
    except InputError as error:
        raise ServiceError(str(error)) from error


def next_due() -> Run | None:
    """Return a run whose copy is behind and that nobody is publishing. The caller then has it to itself."""
    relabelled = labels.runs_with_unpublished()
    behind = (r for r in runs.listed() if r.publishing_pending or (r.mlflow_run_id and r.number in relabelled))
    return next((run for run in behind if runs.postpone_publication(run, _PATIENCE_SECONDS, if_due=True)), None)


@contextmanager
def _sole_publisher(run: Run) -> Iterator[Path]:
    """Keep other publishers away, and record a failure with the time of the next try."""
    runs.postpone_publication(run, _PATIENCE_SECONDS)
    try:
        # The lock comes before any reading, so that an older state is never written over a newer.
        with (
            repeating(_PATIENCE_SECONDS / 6, lambda: runs.postpone_publication(run, _PATIENCE_SECONDS)),
            draft_folder(run.id) as folder,
        ):
            yield folder
    except ScoredeckError as error:
        soonest, latest = _RETRY_SECONDS
        wait = min(max((time.time() - run.created_at) / 10, soonest), latest)
        with suppress(ServiceError):
            runs.postpone_publication(run, wait, error=str(error))
        raise ServiceError(str(error)) from error
    runs.postpone_publication(run, 0, error="")


def _publish(run_id: str, folder: Path, even_if_deleted: bool) -> str:
    with database.one_moment():
        run = runs.get(run_id)
        _require_finished(run)
        draft = prepare(_publication(run), results.attempts(run), folder, even_if_deleted)
        waiting = labels.unpublished(run)
        is_new_copy = draft.destination.mlflow_run_id != run.mlflow_run_id
        to_send = _human_labels(run, labels.of_run(run) + waiting if is_new_copy else waiting)
    mlflow_run_id = send(draft)
    send_labels(run.id, mlflow_run_id, to_send)
    runs.record_publication(run, mlflow_run_id)
    labels.mark_published(run, waiting)
    return mlflow_run_id


def _publish_labels(run_id: str) -> None:
    with database.one_moment():
        run = runs.get(run_id)
        waiting = labels.unpublished(run)
        to_send = _human_labels(run, waiting)
    if run.mlflow_run_id:
        send_labels(run.id, run.mlflow_run_id, to_send)
        labels.mark_published(run, waiting)


def _require_finished(run: Run) -> None:
    if run.status != "finished":
        raise InputError(f"Run {run.id} is {run.status}. It can be published when it has finished.")


def _publication(run: Run) -> Publication:
    usage = agent_usage_of(run)
    figures = usage.headline() | {
        "cost_per_case": usage.cost_per_case,
        "unpriced_tokens": usage.unpriced_tokens or None,
    }
    spent = {name: value for name, value in figures.items() if value is not None}
    return Publication(
        run_id=run.id,
        edition=f"{digest((run.revision, run.spec.scorers)):016x}",
        spec=run.spec,
        created_at=run.created_at,
        note=run.note,
        dataset_name=run.dataset.label,
        dataset_digest=run.dataset.content_hash,
        metrics={name: _metrics(summary) for name, summary in summary_of(run).items()} | {NO_SCORER: spent},
        total_attempts=run.attempts,
        # Runs on one dataset then trace the same cases, which MLflow can show side by side.
        traced=sample_attempts(scores_of(run), run.spec.trace_limit, seed=run.dataset.content_hash),
        mlflow_run_id=run.mlflow_run_id,
    )


def _human_labels(run: Run, found: list[Label]) -> list[HumanLabel]:
    attempts = results.attempts_at(run, [(label.position, label.repeat) for label in found])
    return [
        HumanLabel(attempt, label.reviewer, None if label.queue == labels.WITHDRAWN else label.is_right, label.comment)
        for attempt, label in zip(attempts, found, strict=True)
    ]


def _metrics(summary: ScorerSummary) -> dict[str, float]:
    names = ("pass_rate", "mean_score", "passed", "failed", "errors", "skipped")
    figures = {name: getattr(summary, name) for name in names}
    if summary.interval:
        figures["pass_rate_low"], figures["pass_rate_high"] = summary.interval
    return {name: float(value) for name, value in figures.items() if value is not None}
