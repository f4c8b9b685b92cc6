"""Brings the traces of one MLflow run up to date, from whatever state an earlier try left them in."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

lazy from mlflow import MlflowClient

from scoring.core.scores import Attempt
from scoring.formats.traces.to_spans import first_moment
from scoring.tracking import undocumented
from scoring.tracking.assessments import carry_over, update_results
from scoring.tracking.client import batches, each, progress, put_spans, trace_infos
from scoring.tracking.drafts import TRACES_AT_ONCE
from scoring.tracking.run_fields import RUN_TAG, tags_by_people
from scoring.tracking.trace_content import OUTCOME_TAG, RunCopy, from_people, spans, trace_info

SPANS_TAG = "mlflow.trace.spansLocation"
# MLflow takes at most 10,000 in one request.
_SPANS_AT_ONCE = 1000


class RunTraces:
    """The traces of one copy of a run. What people added to those of `replaced` copies is carried over."""

    def __init__(self, client: MlflowClient, copy: RunCopy, replaced: Sequence[RunTraces] = ()) -> None:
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
            wanted = [(attempt, self._wanted(attempt)) for attempt in batch]
            self._written |= {info.trace_id for _, info in wanted}
            # A trace's summary can only be written once, so a new outcome needs a new trace where nothing is lost.
            answered_anew = {info.trace_id for _, info in wanted if self._has_other_outcome(info)}
            self._delete([self._found.pop(key) for key in answered_anew if not from_people(self._found[key])])

            each(undocumented.put_trace_info, [info for _, info in wanted if info.trace_id not in self._found])
            self._write_spans(
                [(a, info) for a, info in wanted if info.trace_id in answered_anew or not self.is_whole(a)]
            )
            each(self._update, [info for _, info in wanted if info.trace_id in self._found])

    def carry_feedback(self, attempts: Sequence[Attempt]) -> None:
        """Add the assessments that people left on the replaced copies' traces of these written attempts."""

        def carry(attempt: Attempt) -> None:
            for old, info in self._earlier(attempt):
                if from_people(info):
                    new = self._client.get_trace(self._copy.trace_id(attempt), display=False)
                    carry_over(info, new.info, self._copy.mlflow_run_id, len(new.data.spans))
                    old._carried.update(_versions(from_people(info)))

        each(carry, attempts if self._replaced else [])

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

    def _earlier(self, attempt: Attempt) -> list[tuple[RunTraces, Any]]:
        return [(old, info) for old in self._replaced if (info := old._found.get(old._copy.trace_id(attempt)))]

    def _wanted(self, attempt: Attempt) -> Any:
        found = self._found.get(self._copy.trace_id(attempt))
        info = trace_info(self._copy, attempt, found.request_time if found else self._start_ms(attempt))
        for other in filter(None, [*(old for _, old in self._earlier(attempt)), found]):
            info.tags |= tags_by_people(other.tags)
        return info

    def _start_ms(self, attempt: Attempt) -> int:
        """When the agent began, if it ran in this run. MLflow's pages would hide a trace dated by an old recording."""
        if (began_ms := round((first_moment(attempt.outcome.root) or 0) * 1000)) >= self._copy.start_ms:
            return began_ms
        # MLflow lists the newest first, so each starts a moment before the one ahead of it.
        self._next_start_ms -= 1
        return self._next_start_ms + 1

    def _has_other_outcome(self, info: Any) -> bool:
        if not (found := self._found.get(info.trace_id)):
            return False
        # Traces from release 0.1.0 lack the tag.
        written = found.tags.get(OUTCOME_TAG)
        return bool(written != info.tags[OUTCOME_TAG] if written else found.state != info.state)

    def _write_spans(self, batch: Sequence[tuple[Attempt, Any]]) -> None:
        if not batch:
            return
        self._client.link_traces_to_run([info.trace_id for _, info in batch], self._copy.mlflow_run_id)
        requests: list[list[Any]] = [[]]
        for attempt, info in batch:
            if len(requests[-1]) >= _SPANS_AT_ONCE:
                requests.append([])
            # A trace's spans travel together, so that it has all of them or none.
            requests[-1] += spans(self._copy, attempt, info.request_time)
        each(partial(put_spans, self._copy.experiment_id), requests)

    def _update(self, info: Any) -> None:
        found = self._found[info.trace_id]
        update_results(found, info)
        for key in tags_by_people(info.tags).keys() - found.tags.keys() if self._replaced else ():
            self._client.set_trace_tag(info.trace_id, key, info.tags[key])
        if self._has_other_outcome(info):
            self._client.set_trace_tag(info.trace_id, OUTCOME_TAG, info.tags[OUTCOME_TAG])

    def _delete(self, infos: Iterable[Any]) -> None:
        for trace_ids in batches(sorted(info.trace_id for info in infos), TRACES_AT_ONCE):
            self._client.delete_traces(self._copy.experiment_id, trace_ids=trace_ids)
            progress.set()


def _versions(assessments: Iterable[Any]) -> set[tuple[str, int]]:
    return {(assessment.assessment_id, assessment.last_update_time_ms) for assessment in assessments}
