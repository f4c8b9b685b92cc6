"""Reviewers' labels as human feedback on a published run's traces."""

from typing import Any

lazy import mlflow
lazy from mlflow import MlflowClient
lazy from mlflow.entities import AssessmentSource

from scoring.core.text import LONGEST_NAME
from scoring.tracking.client import each
from scoring.tracking.copies import live_copy
from scoring.tracking.records import HumanLabel
from scoring.tracking.run_traces import RunTraces
from scoring.tracking.trace_content import SOURCE_RUN, RunCopy

LABEL_NAME = "Human review"


def write_labels(client: MlflowClient, run_id: str, mlflow_run_id: str, labels: list[HumanLabel]) -> None:
    """Replace each reviewer's label on each attempt. A labelled attempt that has no trace gets one."""
    copy = RunCopy.of(live_copy(client, run_id, mlflow_run_id))
    traces = RunTraces(client, copy)
    latest = {(copy.trace_id(label.attempt), label.reviewer): label for label in labels}.values()
    traces.write([label.attempt for label in latest if label.right is not None and not traces.is_whole(label.attempt)])
    each(lambda label: _write_label(copy, label, traces.assessments(label.attempt)), latest)


def _write_label(copy: RunCopy, label: HumanLabel, assessments: list[Any]) -> None:
    source = AssessmentSource("HUMAN", label.reviewer[:LONGEST_NAME] or "reviewer")
    value = {True: "yes", False: "no", None: None}[label.right]
    earlier = [found for found in assessments if found.name == LABEL_NAME and found.source == source]
    if [(found.value, found.rationale or "") for found in earlier] == [(value, label.comment)]:
        return
    trace_id = copy.trace_id(label.attempt)
    for found in earlier:
        mlflow.delete_assessment(trace_id, found.assessment_id)
    if value is not None:
        mlflow.log_feedback(
            trace_id=trace_id,
            name=LABEL_NAME,
            value=value,
            source=source,
            rationale=label.comment or None,
            metadata={SOURCE_RUN: copy.mlflow_run_id},
        )
