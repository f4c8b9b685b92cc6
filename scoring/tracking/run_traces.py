"""Brings the traces of one MLflow run up to date, from whatever state an earlier try left them in."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from scoring.core.scores import Attempt
from scoring.tracking.connection import Connection, paged
from scoring.tracking.run_fields import RUN_TAG
from scoring.tracking.trace_content import CONTENT_TAG, SOURCE, Target, spans, trace_info

T = TypeVar("T")

SPANS_TAG = "mlflow.trace.spansLocation"
# MLflow links at most this many traces to a run at once, and takes at most 10,000 spans.
_TRACES_AT_ONCE = 100
_SPANS_AT_ONCE = 1000


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class RunTraces:
    def __init__(self, mlflow: Connection, target: Target) -> None:
        self._mlflow = mlflow
        self._store = mlflow.store
        self._target = target
        self._experiment_id = target.experiment.experiment_id
        found = paged(
            self._store.search_traces,
            locations=[self._experiment_id],
            filter_string=f"metadata.`mlflow.sourceRun` = '{target.mlflow_run_id}'",
        )
        self._found = {info.trace_id: info for info in found if RUN_TAG in info.tags}

    def assessments(self, attempt: Attempt) -> list[Any]:
        """Those that the attempt's trace had when this object was made."""
        info = self._found.get(self._target.trace_id(attempt))
        return list(info.assessments) if info else []

    def is_whole(self, attempt: Attempt) -> bool:
        """Spans are written last, so a trace that has them has everything."""
        info = self._found.get(self._target.trace_id(attempt))
        return info is not None and SPANS_TAG in info.tags

    def write(self, attempts: Sequence[Attempt]) -> None:
        by_id = {self._target.trace_id(attempt): attempt for attempt in attempts}
        new = [attempt for trace_id, attempt in by_id.items() if trace_id not in self._found]
        # MLflow lists the newest first, so each starts a moment before the one ahead of it.
        latest = self._target.start_ms - len(self._found)
        for batch in batches([(attempt, latest - place) for place, attempt in enumerate(new)], _TRACES_AT_ONCE):
            self._mlflow.start_traces(self._target.experiment, [trace_info(self._target, *pair) for pair in batch])
            self._finish(batch)

        old = [(attempt, self._found[trace_id]) for trace_id, attempt in by_id.items() if trace_id in self._found]
        outdated = [(attempt, info) for attempt, info in old if self._is_outdated(attempt, info)]
        unfinished = [
            (attempt, info.request_time)
            for attempt, info in old
            if not self.is_whole(attempt) or self._is_outdated(attempt, info)
        ]
        for batch in batches(unfinished, _TRACES_AT_ONCE):
            self._finish(batch)
        self._mlflow.each(lambda pair: self._renew(*pair), outdated)

    def delete_all_but(self, attempts: Sequence[Attempt]) -> set[str]:
        """Spares the traces that hold someone else's feedback, and returns their ids."""
        others = self._found.keys() - set(map(self._target.trace_id, attempts))
        spared = {
            trace_id
            for trace_id in others
            if any(assessment.source.source_id != SOURCE for assessment in self._found[trace_id].assessments)
        }
        for batch in batches(sorted(others - spared), _TRACES_AT_ONCE):
            self._store.delete_traces(self._experiment_id, trace_ids=list(batch))
        return spared

    def _is_outdated(self, attempt: Attempt, info: Any) -> bool:
        return bool(info.tags.get(CONTENT_TAG) != self._target.content(attempt))

    def _finish(self, batch: Sequence[tuple[Attempt, int]]) -> None:
        trace_ids = [self._target.trace_id(attempt) for attempt, _ in batch]
        self._store.link_traces_to_run(trace_ids, self._target.mlflow_run_id)
        pending: list[Any] = []
        for pair in batch:
            # A trace's spans travel together, so that it has all of them or none.
            pending += spans(self._target, *pair)
            if len(pending) >= _SPANS_AT_ONCE:
                self._store.log_spans(self._experiment_id, pending)
                pending = []
        self._store.log_spans(self._experiment_id, pending)

    def _renew(self, attempt: Attempt, old: Any) -> None:
        """Starting a trace again replaces the assessments that have the same ids, and leaves the rest."""
        info = trace_info(self._target, attempt, old.request_time)
        wanted = {assessment.assessment_id: assessment for assessment in info.assessments}
        for assessment in old.assessments:
            if assessment.assessment_id in wanted:
                # One that a person overrode in MLflow stays overridden.
                wanted[assessment.assessment_id].valid = assessment.valid
            elif assessment.source.source_id == SOURCE:
                self._store.delete_assessment(old.trace_id, assessment.assessment_id)
        self._store.start_trace(info)
