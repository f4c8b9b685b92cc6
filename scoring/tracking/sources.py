"""MLflow's evaluation datasets and traces as rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from scoring.core import settings
from scoring.core.cases import Case
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome, Row
from scoring.core.steps import Step
from scoring.core.text import shorten
from scoring.formats.rows import to_row
from scoring.formats.traces.from_spans import CAPTURE_SETTING, read_trace
from scoring.tracking.connection import PAGE, Connection, connected, error_code, paged
from scoring.tracking.database import is_not_created_yet
from scoring.tracking.run_fields import RUN_TAG
from scoring.tracking.run_traces import SPANS_TAG, batches

_SESSION = "mlflow.trace.session"
# Their ids travel in a URL.
_TRACES_AT_ONCE = 50
# Tags that MLflow and OpenTelemetry add, which say nothing about a case.
_MACHINE_TAGS = ("mlflow.", "service.", "telemetry.", "process.", "host.", "os.")


class _Listed(Struct, gc=False):
    """What is kept of a trace until its spans are fetched."""

    id: str
    start_ms: int
    # Where its spans are, if MLflow keeps them in a file.
    file: str | None


def list_datasets() -> list[tuple[str, str]]:
    """The id and name of each evaluation dataset."""
    if is_not_created_yet(settings.tracking_uri()):
        return []
    with connected() as mlflow:
        found = {dataset.dataset_id: dataset.name for dataset in paged(mlflow.store.search_datasets)}
    return sorted(found.items(), key=lambda dataset: (dataset[1].casefold(), dataset[0]))


def dataset_rows(name_or_id: str) -> Iterator[Row]:
    dataset_id = _dataset_id(name_or_id)
    count, token = 0, None
    while True:
        with connected() as mlflow:
            # The public way loads every record at once, through the process-wide tracking URI.
            records, token = mlflow.store._load_dataset_records(dataset_id, max_results=PAGE, page_token=token)
        for record in records:
            count += 1
            fields = {
                "inputs": record.inputs,
                "outputs": None if record.outputs == {} else record.outputs,
                "expectations": record.expectations,
                "tags": _own_tags(record.tags or {}),
            }
            yield to_row(fields, f"record {count}")
        if not token:
            break
    if not count:
        raise InputError(f'The MLflow dataset "{name_or_id}" has no records. Add some in MLflow first.')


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
    """A row for each trace, or for each session's traces together. With a limit, the newest rows."""
    if limit is not None and limit < 1:
        raise InputError("The limit on traces must be at least 1.")
    with connected() as mlflow:
        sessions = _sessions(mlflow, _experiment_id(mlflow, experiment), filter.strip(), limit)
    count = 0
    for batch in batches(sessions, _TRACES_AT_ONCE):
        with connected() as mlflow:
            traces = _fetch(mlflow, [listed for session in batch for listed in session])
        for session in batch:
            # MLflow holds back a trace whose spans are still arriving.
            if all(listed.id in traces for listed in session):
                count += 1
                yield _conversation([_row(traces[listed.id]) for listed in session])
    if not count:
        which = "that match the filter" if filter.strip() else "apart from any that Scoredeck published"
        raise InputError(f'The MLflow experiment "{experiment}" has no finished traces {which}.')


def _experiment_id(mlflow: Connection, name: str) -> str:
    experiment = mlflow.store.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        names = (other.name for other in paged(mlflow.store.search_experiments))
        raise InputError(f'MLflow has no experiment "{name}". {_choices(names)}')
    return str(experiment.experiment_id)


def _sessions(mlflow: Connection, experiment_id: str, filter: str, limit: int | None) -> list[list[_Listed]]:
    """Oldest first. A trace without a session is a session by itself."""
    # By id, because pages overlap when traces arrive meanwhile.
    sessions: dict[tuple[str | None, str | None], dict[str, _Listed]] = {}
    for info in _search(mlflow, experiment_id, filter):
        session = info.trace_metadata.get(_SESSION) or None
        key = (session, None if session else info.trace_id)
        if len(sessions) == limit and key not in sessions:
            for (name, _), traces in sessions.items():
                if name:
                    traces |= _whole_session(mlflow, experiment_id, filter, name)
            break
        sessions.setdefault(key, {})[info.trace_id] = _listed(info)
    return [sorted(traces.values(), key=lambda listed: listed.start_ms) for traces in reversed(sessions.values())]


def _whole_session(mlflow: Connection, experiment_id: str, filter: str, session: str) -> dict[str, _Listed]:
    # A filter cannot hold every character, so an unusual id is looked for the slow way.
    clauses = [filter, "" if set(session) & set("'\"\\") else f"metadata.`{_SESSION}` = '{session}'"]
    found = _search(mlflow, experiment_id, " AND ".join(clause for clause in clauses if clause))
    return {info.trace_id: _listed(info) for info in found if info.trace_metadata.get(_SESSION) == session}


def _search(mlflow: Connection, experiment_id: str, filter: str) -> Iterator[Any]:
    """Newest first."""
    try:
        for info in paged(mlflow.store.search_traces, locations=[experiment_id], filter_string=filter or None):
            if RUN_TAG not in info.tags and info.state != "IN_PROGRESS":
                yield info
    except Exception as error:
        if not filter or error_code(error) != "INVALID_PARAMETER_VALUE":
            raise
        cause = shorten(str(error).removeprefix("INVALID_PARAMETER_VALUE: "), 300).rstrip(".")
        raise InputError(
            f"MLflow cannot use this filter. {cause}. A filter looks like: tags.version = 'v2' AND trace.status = 'OK'"
        ) from None


def _listed(info: Any) -> _Listed:
    in_file = info.tags.get(SPANS_TAG, "ARTIFACT_REPO") == "ARTIFACT_REPO"
    return _Listed(info.trace_id, info.request_time, info.tags.get("mlflow.artifactLocation") if in_file else None)


def _fetch(mlflow: Connection, wanted: Sequence[_Listed]) -> dict[str, Any]:
    from mlflow.entities import Trace, TraceData

    traces = []
    for ids in batches([listed.id for listed in wanted if not listed.file], _TRACES_AT_ONCE):
        traces += mlflow.store.batch_get_traces(list(ids))
    for listed in wanted:
        if listed.file:
            spans = TraceData.from_dict(mlflow.download_spans(listed.file))
            traces.append(Trace(mlflow.store.get_trace_info(listed.id), spans))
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
    )
    outcome = Outcome(whole, list({agent.name: agent for outcome in outcomes for agent in outcome.agents}.values()))
    return Row(case, outcome, f"the session of {rows[0].place}")
