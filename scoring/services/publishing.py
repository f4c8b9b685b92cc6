"""Keeps MLflow's copy of a run in step with the store. Whatever fails stays pending and is tried again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from scoring.analysis.failures import worst_first
from scoring.core.errors import InputError, ScoredeckError, ServiceError
from scoring.core.identity import digest
from scoring.core.repeating import repeating
from scoring.core.summary import ScorerSummary
from scoring.services.results import scores_of, summary_of
from scoring.store import labels, results, runs
from scoring.store.runs import Run
from scoring.tracking import publish as mlflow
from scoring.tracking.records import HumanLabel, Publication

# The wait before another try is a tenth of the run's age, within these bounds.
_RETRY_SECONDS = 5, 300
# A publication that has shown no sign of life for this long is presumed killed.
_PATIENCE_SECONDS = 30


def catch_up(run: Run) -> None:
    if run.publishing_pending:
        publish(run)
    elif run.mlflow_run_id:
        with _attempt(run):
            _publish_labels(run)


def publish(run: Run) -> str:
    if run.status != "finished":
        raise InputError(f"Run {run.id} is {run.status}. It can be published when it has finished.")
    with _attempt(run):
        mlflow_run_id = mlflow.publish(_publication(run))
        runs.record_publication(run, mlflow_run_id)
        _publish_labels(run)
    return mlflow_run_id


def next_due() -> Run | None:
    """A run whose copy is behind and that nobody is publishing. The caller then has it to itself."""
    relabelled = labels.runs_with_unpublished()
    behind = (r for r in runs.listed() if r.publishing_pending or (r.mlflow_run_id and r.number in relabelled))
    return next((run for run in behind if runs.postpone_publication(run, _PATIENCE_SECONDS, if_due=True)), None)


@contextmanager
def _attempt(run: Run) -> Iterator[None]:
    runs.postpone_publication(run, _PATIENCE_SECONDS)
    try:
        with repeating(_PATIENCE_SECONDS / 6, lambda: runs.postpone_publication(run, _PATIENCE_SECONDS)):
            yield
    except ScoredeckError as error:
        soonest, latest = _RETRY_SECONDS
        wait = min(max((time.time() - run.created_at) / 10, soonest), latest)
        with suppress(ServiceError):
            runs.postpone_publication(run, wait, error=str(error))
        raise ServiceError(str(error)) from error
    runs.postpone_publication(run, 0, error="")


def _publication(run: Run) -> Publication:
    return Publication(
        run_id=run.id,
        edition=f"{digest((run.revision, run.spec.scorers)):016x}",
        spec=run.spec,
        created_at=run.created_at,
        note=run.note,
        dataset_name=run.dataset.label,
        dataset_digest=run.dataset.content_hash,
        metrics={name: _metrics(summary) for name, summary in summary_of(run).items()},
        total_attempts=run.attempts,
        traced=results.attempts_at(run, worst_first(scores_of(run), run.spec.trace_limit)),
        attempts=lambda: results.attempts(run),
    )


def _publish_labels(run: Run) -> None:
    if waiting := labels.unpublished(run):
        attempts = results.attempts_at(run, [(label.position, label.repeat) for label in waiting])
        sent = [
            HumanLabel(attempt, w.reviewer, None if w.queue == labels.WITHDRAWN else w.is_right, w.comment)
            for attempt, w in zip(attempts, waiting, strict=True)
        ]
        mlflow.publish_labels(run.id, run.spec.experiment, sent)
        labels.mark_published(run, waiting)


def _metrics(summary: ScorerSummary) -> dict[str, float]:
    names = ("pass_rate", "mean_score", "passed", "failed", "errors", "skipped")
    figures = {name: getattr(summary, name) for name in names}
    if summary.interval:
        figures["pass_rate_low"], figures["pass_rate_high"] = summary.interval
    return {name: float(value) for name, value in figures.items() if value is not None}
