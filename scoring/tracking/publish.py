"""Publishes a run in two steps: `prepare` reads it, and `send` writes it to MLflow.

Every write may be repeated, so another try completes a broken one. Call both within one `draft_folder`.
"""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from scoring.core.scores import Attempt
from scoring.tracking import feedback, run_writer
from scoring.tracking.drafts import ATTEMPTS_FILE
from scoring.tracking.process import call, call_with
from scoring.tracking.readiness import refuse_databricks
from scoring.tracking.records import HumanLabel, Publication
from scoring.tracking.run_fields import TABLE_FILE
from scoring.tracking.run_writer import Destination
from scoring.tracking.table import write_table
from scoring.tracking.trace_content import trace_id

_SLOWEST_UPLOAD_BYTES_A_SECOND = 100_000


class Draft(Struct):
    """A publication that needs nothing more from the store."""

    publication: Publication
    destination: Destination
    folder: Path


def prepare(publication: Publication, attempts: Iterable[Attempt], folder: Path, even_if_deleted: bool) -> Draft:
    """Find or create the run's copy, and write what it lacks into the folder.

    A copy that someone deleted in MLflow is an error, unless `even_if_deleted` asks for a new one.
    """
    refuse_databricks()
    destination = call(run_writer.find_destination, publication, even_if_deleted)
    if not destination.up_to_date:
        with (folder / ATTEMPTS_FILE).open("wb") as traced:

            def keeping_the_traced() -> Iterator[Attempt]:
                for attempt in attempts:
                    if (attempt.position, attempt.repeat) in publication.traced or _has_feedback(destination, attempt):
                        pickle.dump(attempt, traced)
                    yield attempt

            write_table(folder / TABLE_FILE, publication.spec.scorers, keeping_the_traced())
    return Draft(publication, destination, folder)


def send(draft: Draft) -> str:
    """Write a draft to MLflow, and return the MLflow run's id."""
    size = sum(file.stat().st_size for file in draft.folder.glob(TABLE_FILE))
    arguments = draft.publication, draft.destination, draft.folder
    call_with(run_writer.write, arguments, extra_seconds=size / _SLOWEST_UPLOAD_BYTES_A_SECOND)
    return draft.destination.mlflow_run_id


def send_labels(run_id: str, mlflow_run_id: str, labels: Sequence[HumanLabel]) -> None:
    """Add labels to a published run's traces. A reviewer has one label on a trace, the latest."""
    if labels:
        refuse_databricks()
        call(feedback.write_labels, run_id, mlflow_run_id, list(labels))


def _has_feedback(destination: Destination, attempt: Attempt) -> bool:
    return any(trace_id(copy, attempt) in traces for copy, traces in destination.traces_with_feedback.items())
