"""One attempt as an MLflow trace: its summary, spans and assessments."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
lazy from mlflow.entities import (
    AssessmentError,
    AssessmentSource,
    Expectation,
    Feedback,
    Span,
    TraceInfo,
    TraceLocation,
    TraceState,
)

from scoring.core.outcomes import exchanges
from scoring.core.scores import Attempt, Score
from scoring.core.text import LONGEST_NAME, shorten
from scoring.formats.rows import mlflow_fields
from scoring.formats.traces.to_spans import spans_of
from scoring.tracking.run_fields import RUN_TAG, Grading, gradings_in, hex_id

# Marks the assessments that follow from a run's results, as against those that people added.
_ASSESSOR = "scoredeck"
# Changes when the agent has answered the case again.
OUTCOME_TAG = "scoredeck.outcome"
SOURCE_RUN = "mlflow.assessment.sourceRunId"

_LONGEST_PREVIEW = 1000
_LONGEST_TAG = 4096


class RunCopy(Struct):
    """A run's copy in MLflow, as far as its traces need to know it."""

    run_id: str
    mlflow_run_id: str
    experiment_id: str
    start_ms: int
    gradings: dict[str, Grading]

    @classmethod
    def of(cls, run: Any, new_tags: Mapping[str, str] | None = None) -> RunCopy:
        """Describe an MLflow run, as it is or as it will be with the new tags."""
        tags, info = run.data.tags, run.info
        return cls(tags[RUN_TAG], info.run_id, info.experiment_id, info.start_time, gradings_in(new_tags or tags))

    def trace_id(self, attempt: Attempt) -> str:
        """Return the id of the attempt's trace in this copy."""
        return trace_id(self.mlflow_run_id, attempt)


def trace_id(mlflow_run_id: str, attempt: Attempt) -> str:
    """Return the id of an attempt's trace. It is always the same, so writing a trace again cannot double it."""
    return f"tr-{hex_id(mlflow_run_id, attempt.case.id, attempt.repeat)}"


def is_from_results(assessment: Any) -> bool:
    """Say whether Scoredeck wrote this assessment from a run's results."""
    return bool(assessment.source.source_id == _ASSESSOR and assessment.source.source_type != "HUMAN")


def from_people(info: Any) -> list[Any]:
    """Return a trace's other assessments: reviewers' labels, and whatever was added in MLflow."""
    return [assessment for assessment in info.assessments if not is_from_results(assessment)]


def trace_info(copy: RunCopy, attempt: Attempt, start_ms: int) -> Any:
    """Return the attempt's trace without its spans."""
    case, outcome = attempt.case, attempt.outcome
    turns = exchanges(case, outcome)
    tags = {key: value for key, value in case.tags.items() if not key.startswith("mlflow.")}
    tags |= {
        "mlflow.traceName": case.id[:LONGEST_NAME],
        "scoredeck.case": case.id,
        "scoredeck.repeat": str(attempt.repeat),
        RUN_TAG: copy.run_id,
        OUTCOME_TAG: hex_id(outcome.failure and outcome.failure.message, outcome.replies),
    }
    return TraceInfo(
        trace_id=copy.trace_id(attempt),
        trace_location=TraceLocation.from_experiment_id(copy.experiment_id),
        request_time=start_ms,
        execution_duration=None if outcome.root.seconds is None else round(outcome.root.seconds * 1000),
        state=TraceState.ERROR if outcome.failure else TraceState.OK,
        request_preview=_preview(turns[0][0].question),
        response_preview=_preview(outcome.failure.message if outcome.failure else turns[-1][1].answer),
        trace_metadata={"mlflow.sourceRun": copy.mlflow_run_id, "mlflow.trace_schema.version": "3"},
        tags={key[:LONGEST_NAME]: value[:_LONGEST_TAG] for key, value in tags.items()},
        assessments=list(_assessments(copy, attempt)),
    )


def _preview(text: str) -> str:
    return shorten(text.replace("\0", " "), _LONGEST_PREVIEW)


def _assessments(copy: RunCopy, attempt: Attempt) -> Iterator[Any]:
    found = [
        _feedback(name, score, copy.gradings[name])
        for name, score in attempt.scores.items()
        if name in copy.gradings and score.state != "skipped"
    ]
    turns = attempt.outcome.turns or attempt.case.turns
    for number, turn in enumerate(turns, 1):
        prefix = f"turn {number}: " if len(turns) > 1 else ""
        found += [
            Expectation(prefix + name, value, AssessmentSource("CODE", _ASSESSOR))
            for name, value in mlflow_fields(turn, None)["expectations"].items()
            if value is not None
        ]
    trace = copy.trace_id(attempt)
    for assessment in found:
        assessment.assessment_id = f"a-{hex_id(trace, type(assessment).__name__, assessment.name)}"
        assessment.name = assessment.name[:LONGEST_NAME]
        assessment.trace_id, assessment.run_id = trace, copy.mlflow_run_id
        assessment.metadata = (assessment.metadata or {}) | {SOURCE_RUN: copy.mlflow_run_id}
        yield assessment


def _feedback(name: str, score: Score, grading: Grading) -> Any:
    source = AssessmentSource("LLM_JUDGE" if grading.by_judge else "CODE", _ASSESSOR)
    explanation = score.explanation.replace("\0", " ")
    if score.state == "error":
        return Feedback(name, error=AssessmentError("SCORER_ERROR", explanation), source=source)
    return Feedback(
        name,
        "yes" if score.status(grading.threshold) == "passed" else "no",
        source=source,
        rationale=explanation,
        metadata={"score": str(score.value), "threshold": str(grading.threshold)},
    )


def spans(copy: RunCopy, attempt: Attempt, start_ms: int) -> list[Any]:
    """Return a span for each step of the attempt, the first of which starts at `start_ms`."""
    case, outcome = attempt.case, attempt.outcome
    questions = [turn.input for turn in outcome.turns or case.turns]
    written = spans_of(copy.trace_id(attempt), case.id, outcome.root, questions, start_ms * 1_000_000)
    return [Span.from_dict(span) for span in written]
