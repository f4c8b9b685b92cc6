"""Changes the assessments of a trace that MLflow already has, one at a time."""

from copy import copy as shallow_copy
from typing import Any

lazy import mlflow

from scoring.formats.traces.to_spans import span_id
from scoring.tracking.trace_content import SOURCE_RUN, from_people, is_from_results

# The id under which an assessment was first written, so that it arrives once by however many moves.
_FIRST_ID = "scoredeck.firstId"


def update_results(found: Any, wanted: Any) -> None:
    """Make the assessments that came from a run's results those of the wanted trace. People's are left alone."""
    present = _results(found)
    for key, new in _results(wanted).items():
        old = present.pop(key, None)
        if old is not None and _content(old) == _content(new):
            continue
        # An update cannot remove a field, but it keeps a person's override attached.
        if old is not None and (old.valid is False or _fields(old) == _fields(new)):
            mlflow.update_assessment(found.trace_id, old.assessment_id, new)
            continue
        if old is not None:
            mlflow.delete_assessment(found.trace_id, old.assessment_id)
        mlflow.log_assessment(found.trace_id, new)
    for old in present.values():
        mlflow.delete_assessment(found.trace_id, old.assessment_id)


def carry_over(old: Any, new: Any, mlflow_run_id: str, span_count: int) -> None:
    """Add people's assessments on the old trace to the new, which is the same attempt's in another MLflow run."""
    new_spans = {span_id(old.trace_id, n): span_id(new.trace_id, n) for n in range(span_count)}
    results = _results(new)
    new_ids = {one.assessment_id: results[key].assessment_id for key, one in _results(old).items() if key in results}
    arrived = {_first_id(one): one for one in from_people(new)}
    # Oldest first, so that an override follows what it overrides.
    for one in sorted(from_people(old), key=lambda one: (one.create_time_ms, bool(one.overrides))):
        there = arrived.get(_first_id(one))
        moved = shallow_copy(one)
        moved.assessment_id, moved.valid = None, True
        moved.span_id, moved.overrides = new_spans.get(one.span_id), new_ids.get(one.overrides)
        moved.metadata = (one.metadata or {}) | {_FIRST_ID: _first_id(one)}
        if SOURCE_RUN in moved.metadata:
            moved.run_id = moved.metadata[SOURCE_RUN] = mlflow_run_id
        if there is None:
            there = mlflow.log_assessment(new.trace_id, moved)
        elif there.last_update_time_ms < one.last_update_time_ms:
            mlflow.update_assessment(new.trace_id, there.assessment_id, moved)
        new_ids[one.assessment_id] = there.assessment_id


def _results(info: Any) -> dict[tuple[type, str], Any]:
    return {(type(one), one.name): one for one in info.assessments if is_from_results(one)}


def _content(assessment: Any) -> tuple[Any, ...]:
    error = getattr(assessment, "error_message", None) or ""
    return assessment.value, error, assessment.rationale or "", assessment.metadata, assessment.source


def _fields(assessment: Any) -> tuple[Any, ...]:
    return bool(assessment.rationale), set(assessment.metadata or {}), assessment.source


def _first_id(assessment: Any) -> str:
    return str((assessment.metadata or {}).get(_FIRST_ID, assessment.assessment_id))
