"""Carries what people added in MLflow from one copy of a trace to another. MLflow itself cannot move a trace."""

from collections.abc import Sequence
from copy import copy as shallow_copy
from typing import Any

from scoring.core.scores import Attempt
from scoring.formats.traces.to_spans import span_id
from scoring.tracking.run_fields import hex_id, tags_by_people
from scoring.tracking.trace_content import SOURCE_RUN, RunCopy, from_people, is_from_results, spans

# The id under which an assessment was first written, so that it arrives once by however many routes.
_FIRST_ID = "scoredeck.firstId"


def carry_over(old: Any, new: Any, copy: RunCopy, attempt: Attempt, present: Sequence[Any]) -> None:
    """Add the old trace's feedback and tags to `new`, the trace of the same attempt in `copy`.

    Feedback that is among the `present` assessments of that trace is left out, unless it has changed since.
    """
    new.tags = tags_by_people(old.tags) | new.tags
    if not (added := from_people(old)):
        return
    new_ids = {found.assessment_id: f"a-{hex_id(new.trace_id, _first_id(found))}" for found in added}
    arrived = {_first_id(found): found for found in (*present, *new.assessments)}
    new_ids |= {one.assessment_id: arrived[_first_id(one)].assessment_id for one in added if _first_id(one) in arrived}
    results = {(type(found), found.name): found for found in new.assessments if is_from_results(found)}
    for found in filter(is_from_results, old.assessments):
        if same := results.get((type(found), found.name)):
            new_ids[found.assessment_id] = same.assessment_id
            if found.valid is False:
                same.valid = False
    new_spans = {span_id(old.trace_id, n): span_id(new.trace_id, n) for n in range(len(spans(copy, attempt, 0)))}

    assessments = {found.assessment_id: found for found in new.assessments}
    for found in added:
        if (there := arrived.get(_first_id(found))) and there.last_update_time_ms >= found.last_update_time_ms:
            continue
        moved = shallow_copy(found)
        moved.assessment_id, moved.trace_id = new_ids[found.assessment_id], new.trace_id
        moved.span_id, moved.overrides = new_spans.get(found.span_id), new_ids.get(found.overrides)
        moved.metadata = (found.metadata or {}) | {_FIRST_ID: _first_id(found)}
        if SOURCE_RUN in moved.metadata:
            moved.run_id = moved.metadata[SOURCE_RUN] = copy.mlflow_run_id
        assessments[moved.assessment_id] = moved
    new.assessments = list(assessments.values())


def _first_id(assessment: Any) -> str:
    return str((assessment.metadata or {}).get(_FIRST_ID, assessment.assessment_id))
