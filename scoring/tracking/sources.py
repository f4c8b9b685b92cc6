"""MLflow's evaluation datasets and traces as rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct
lazy from mlflow import MlflowClient

from scoring.core import settings
from scoring.core.cases import Case
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome, Row
from scoring.core.steps import Step
from scoring.core.text import shorten
from scoring.formats.rows import to_row
from scoring.formats.traces.from_spans import CAPTURE_SETTING, read_trace
from scoring.tracking.client import batches, each, paged, trace_infos
from scoring.tracking.connection import is_not_created_yet
from scoring.tracking.experiments import experiment_names
from scoring.tracking.explanations import error_code
from scoring.tracking.process import call, call_with
from scoring.tracking.run_fields import RUN_TAG
from scoring.tracking.run_traces import SPANS_TAG

_SESSION = "mlflow.trace.session"
_TRACES_AT_ONCE = 100
# MLflow's client loads all of a dataset's records in one call.
_WHOLE_DATASET_SECONDS = 600
# Tags that MLflow and OpenTelemetry add, which say nothing about a case.
_MACHINE_TAGS = ("mlflow.", "service.", "telemetry.", "process.", "host.", "os.")


class _ListedTrace(Struct, gc=False):
    """What is kept of a trace until its spans are fetched."""

    id: str
    start_ms: int
    # Whether MLflow keeps its spans in a file, and not in its database.
    in_file: bool


def list_datasets() -> list[tuple[str, str]]:
    """Return the id and name of each evaluation dataset."""
    return [] if is_not_created_yet(settings.tracking_uri()) else call(_datasets)


def _datasets(client: MlflowClient) -> list[tuple[str, str]]:
    found = {dataset.dataset_id: dataset.name for dataset in paged(client.search_datasets)}
    return sorted(found.items(), key=lambda dataset: (dataset[1].casefold(), dataset[0]))


def dataset_rows(name_or_id: str) -> Iterator[Row]:
    """Yield a row for each record of an evaluation dataset."""
    records = call_with(_records, (_dataset_id(name_or_id),), extra_seconds=_WHOLE_DATASET_SECONDS)
    if not records:
        raise InputError(f'The MLflow dataset "{name_or_id}" has no records. Add some in MLflow first.')
    for number, record in enumerate(records, 1):
        yield to_row(record, f"record {number}")


def _records(client: MlflowClient, dataset_id: str) -> list[dict[str, Any]]:
    return [
        {
            "inputs": record.inputs,
            "outputs": None if record.outputs == {} else record.outputs,
            "expectations": record.expectations,
            "tags": _own_tags(record.tags or {}),
        }
        for record in client.get_dataset(dataset_id).records
    ]


def _dataset_id(name_or_id: str) -> str:
    datasets = list_datasets()
    matches = [dataset_id for dataset_id, name in datasets if name_or_id in (dataset_id, name)]
    if len(matches) > 1:
        raise InputError(f'Several MLflow datasets are named "{name_or_id}". Give one id: {", ".join(matches)}.')
    if not matches:
        raise InputError(f'MLflow has no dataset "{name_or_id}". {_choices(name for _, name in datasets)}')
    return matches[0]


def _choices(names: Iterable[str]) -> str:
    return f"It has: {shorten(', '.join(names), 300) or 'none'}."


def _own_tags(tags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in tags.items() if not key.startswith(_MACHINE_TAGS)}


def trace_rows(experiment: str, filter: str = "", limit: int | None = None) -> Iterator[Row]:
    """Yield a row for each trace, or for each session's traces together. With a limit, the newest rows."""
    if limit is not None and limit < 1:
        raise InputError("The limit on traces must be at least 1.")
    experiment_id = call(_experiment_id, experiment)
    count = 0
    for sessions in batches(call(_sessions, experiment_id, filter.strip(), limit), _TRACES_AT_ONCE):
        rows = call(_session_rows, experiment_id, sessions)
        count += len(rows)
        yield from rows
    if not count:
        which = "that match the filter" if filter.strip() else "apart from any that Scoredeck published"
        raise InputError(f'The MLflow experiment "{experiment}" has no finished traces {which}.')


def _experiment_id(client: MlflowClient, name: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(f'MLflow has no experiment "{name}". {_choices(experiment_names(client))}')
    return str(experiment.experiment_id)


def _sessions(client: MlflowClient, experiment_id: str, filter: str, limit: int | None) -> list[list[_ListedTrace]]:
    """Oldest first. A trace without a session is a session by itself."""
    # By id, because pages overlap when traces arrive meanwhile.
    sessions: dict[tuple[str | None, str | None], dict[str, _ListedTrace]] = {}
    for info in _search(client, experiment_id, filter):
        session = info.trace_metadata.get(_SESSION) or None
        key = (session, None if session else info.trace_id)
        if len(sessions) == limit and key not in sessions:
            for (name, _), traces in sessions.items():
                if name:
                    traces |= _whole_session(client, experiment_id, filter, name)
            break
        sessions.setdefault(key, {})[info.trace_id] = _listed(info)
    return [sorted(traces.values(), key=lambda listed: listed.start_ms) for traces in reversed(sessions.values())]


def _whole_session(client: MlflowClient, experiment_id: str, filter: str, session: str) -> dict[str, _ListedTrace]:
    # A filter cannot hold every character, so an unusual id is looked for the slow way.
    clauses = [filter, "" if set(session) & set("'\"\\") else f"metadata.`{_SESSION}` = '{session}'"]
    found = _search(client, experiment_id, " AND ".join(clause for clause in clauses if clause))
    return {info.trace_id: _listed(info) for info in found if info.trace_metadata.get(_SESSION) == session}


def _search(client: MlflowClient, experiment_id: str, filter: str) -> Iterator[Any]:
    """Newest first."""
    try:
        for info in trace_infos(client, experiment_id, filter):
            if RUN_TAG not in info.tags and info.state != "IN_PROGRESS":
                yield info
    except Exception as error:
        if not filter or error_code(error) != "INVALID_PARAMETER_VALUE":
            raise
        cause = shorten(str(error).removeprefix("INVALID_PARAMETER_VALUE: "), 300).rstrip(".")
        raise InputError(
            f"MLflow cannot use this filter. {cause}. A filter looks like: tags.version = 'v2' AND trace.status = 'OK'"
        ) from None


def _listed(info: Any) -> _ListedTrace:
    return _ListedTrace(info.trace_id, info.request_time, info.tags.get(SPANS_TAG, "ARTIFACT_REPO") == "ARTIFACT_REPO")


def _session_rows(client: MlflowClient, experiment_id: str, sessions: list[list[_ListedTrace]]) -> list[Row]:
    traces = _fetch(client, experiment_id, [listed for session in sessions for listed in session])
    # MLflow holds back a trace whose spans are still arriving.
    whole = (session for session in sessions if all(listed.id in traces for listed in session))
    return [_conversation([_row(traces[listed.id]) for listed in session]) for session in whole]


def _fetch(client: MlflowClient, experiment_id: str, wanted: Sequence[_ListedTrace]) -> dict[str, Any]:
    traces: list[Any] = []
    for ids in batches([listed.id for listed in wanted if not listed.in_file], _TRACES_AT_ONCE):
        query = f"trace.request_id IN ({', '.join(map(repr, ids))})"
        traces += paged(client.search_traces, locations=[experiment_id], filter_string=query)
    # One by one, because a search silently leaves out a trace whose file cannot be read.
    each(lambda listed: traces.append(client.get_trace(listed.id, display=False)), (t for t in wanted if t.in_file))
    return {trace.info.trace_id: trace for trace in traces}


def _row(trace: Any) -> Row:
    place = f"trace {trace.info.trace_id}"
    question, outcome = read_trace(trace)
    if question is None and outcome.failure:
        # Leaving a crash out would flatter the agent.
        question = f"(The agent failed before the question of {place} was recorded.)"
    if question is None:
        raise InputError(
            f"The question and answer were not captured in {place}. For an ADK agent, set {CAPTURE_SETTING} "
            "where it runs and record new traces; a filter can leave out the old ones."
        )
    assessments = sorted(trace.info.assessments, key=lambda assessment: assessment.last_update_time_ms)
    expectations = {
        found.name: found.expectation.value for found in assessments if found.expectation and found.valid is not False
    }
    fields = {"inputs": question, "expectations": expectations, "tags": _own_tags(trace.info.tags), "trace": trace}
    return to_row(fields, place)


def _conversation(rows: list[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    outcomes = [row.outcome or Outcome() for row in rows]

    def total(field: str) -> Any:
        known = [value for outcome in outcomes if (value := getattr(outcome.root, field)) is not None]
        return sum(known) if known else None

    case = Case(
        "", [row.case.turns[0] for row in rows], {key: value for row in rows for key, value in row.case.tags.items()}
    )
    whole = Step(
        steps=[turn for outcome in outcomes for turn in outcome.root.steps],
        error=next((outcome.failure for outcome in outcomes if outcome.failure), None),
        seconds=total("seconds"),
        input_tokens=total("input_tokens"),
        output_tokens=total("output_tokens"),
        cached_tokens=total("cached_tokens"),
        started_at=outcomes[0].root.started_at,
        source="spans",
    )
    outcome = Outcome(whole, list({agent.name: agent for outcome in outcomes for agent in outcome.agents}.values()))
    return Row(case, outcome, f"the session of {rows[0].place}")
