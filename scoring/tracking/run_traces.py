"""Brings the traces of one MLflow run up to date, from whatever state an earlier try left them in."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from scoring.core.scores import Attempt
from scoring.tracking import undocumented
from scoring.tracking.client import batches, each, progress, trace_infos
from scoring.tracking.drafts import TRACES_AT_ONCE
from scoring.tracking.moving import carry_over
from scoring.tracking.run_fields import RUN_TAG
from scoring.tracking.trace_content import CONTENT_TAG, RunCopy, from_people, is_from_results, spans, trace_info

if TYPE_CHECKING:
    from mlflow import MlflowClient

SPANS_TAG = "mlflow.trace.spansLocation"
# MLflow takes at most 10,000 in one request.
_SPANS_AT_ONCE = 1000


class RunTraces:
    """The traces of one copy of a run. What people added to those of `replaced` copies is carried over."""

    def __init__(self, client: "MlflowClient", copy: RunCopy, replaced: Sequence["RunTraces"] = ()) -> None:
        self._client = client
        self._copy = copy
        self._replaced = replaced
        self._found = self._search()
        self._written: set[str] = set()
        # The assessments that another copy has taken over, by id and time of last change.
        self._carried: set[tuple[str, int]] = set()
        self._next_start_ms = copy.start_ms - len(self._found)

    def assessments(self, attempt: Attempt) -> list[Any]:
        """Return the assessments that the attempt's trace had when this object was made."""
        info = self._found.get(self._copy.trace_id(attempt))
        return list(info.assessments) if info else []

    def with_feedback(self) -> set[str]:
        """Return the ids of the traces that people have assessed."""
        return {trace_id for trace_id, info in self._found.items() if from_people(info)}

    def is_whole(self, attempt: Attempt) -> bool:
        """Say whether the attempt's trace is complete. Spans are written last, so one that has them is."""
        info = self._found.get(self._copy.trace_id(attempt))
        return info is not None and SPANS_TAG in info.tags

    def write(self, attempts: Sequence[Attempt]) -> None:
        """Create, complete or update the traces of these attempts."""
        for batch in batches(list({self._copy.trace_id(one): one for one in attempts}.values()), TRACES_AT_ONCE):
            new, unfinished, outdated = [], [], []
            for attempt in batch:
                found = self._found.get(self._copy.trace_id(attempt))
                info = self._info(attempt, found)
                self._written.add(info.trace_id)
                if found is None:
                    new.append(info)
                elif _differs(info, found):
                    outdated.append((info, found))
                elif self.is_whole(attempt):
                    continue
                unfinished.append((attempt, info.request_time))
            each(undocumented.put_trace_info, new)
            self._finish(unfinished)
            # Last, because it writes the tag that says the trace is up to date.
            each(lambda pair: self._update(*pair), outdated)

    def delete_unwritten(self) -> None:
        """Delete the traces that `write` was not given, except those that people have assessed."""
        if self._found.keys() - self._written:
            others = (info for trace_id, info in self._search().items() if trace_id not in self._written)
            self._delete(info for info in others if not from_people(info))

    def delete_carried(self) -> None:
        """Delete the traces of a replaced copy, except any with feedback that the new copy lacks."""
        self._delete(info for info in self._search().values() if _versions(from_people(info)) <= self._carried)

    def _search(self) -> dict[str, Any]:
        query = f"metadata.`mlflow.sourceRun` = '{self._copy.mlflow_run_id}'"
        found = trace_infos(self._client, self._copy.experiment_id, query)
        return {info.trace_id: info for info in found if RUN_TAG in info.tags}

    def _info(self, attempt: Attempt, found: Any) -> Any:
        info = trace_info(self._copy, attempt, found.request_time if found else self._next_start_ms)
        # MLflow lists the newest first, so each new trace starts a moment before the one ahead of it.
        self._next_start_ms -= found is None
        for old in self._replaced:
            if old_info := old._found.get(old._copy.trace_id(attempt)):
                old._carried |= _versions(from_people(old_info))
                carry_over(old_info, info, self._copy, attempt, found.assessments if found else [])
        return info

    def _finish(self, batch: Sequence[tuple[Attempt, int]]) -> None:
        if not batch:
            return
        trace_ids = [self._copy.trace_id(attempt) for attempt, _ in batch]
        self._client.link_traces_to_run(trace_ids, self._copy.mlflow_run_id)
        requests: list[list[Any]] = [[]]
        for attempt, start_ms in batch:
            if len(requests[-1]) >= _SPANS_AT_ONCE:
                requests.append([])
            # A trace's spans travel together, so that it has all of them or none.
            requests[-1] += spans(self._copy, attempt, start_ms)
        each(partial(undocumented.put_spans, self._copy.experiment_id), requests)

    def _update(self, info: Any, found: Any) -> None:
        import mlflow

        wanted = {assessment.assessment_id: assessment for assessment in info.assessments}
        for assessment in found.assessments:
            if assessment.assessment_id in wanted:
                # One that a person overrode in MLflow stays overridden.
                if assessment.valid is False:
                    wanted[assessment.assessment_id].valid = False
            elif is_from_results(assessment):
                mlflow.delete_assessment(found.trace_id, assessment.assessment_id)
        undocumented.put_trace_info(info)

    def _delete(self, infos: Iterable[Any]) -> None:
        for trace_ids in batches(sorted(info.trace_id for info in infos), TRACES_AT_ONCE):
            self._client.delete_traces(self._copy.experiment_id, trace_ids=trace_ids)
            progress.set()


def _differs(info: Any, found: Any) -> bool:
    return bool(from_people(info) or info.tags[CONTENT_TAG] != found.tags.get(CONTENT_TAG))


def _versions(assessments: Iterable[Any]) -> set[tuple[str, int]]:
    return {(assessment.assessment_id, assessment.last_update_time_ms) for assessment in assessments}
