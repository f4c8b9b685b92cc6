import json

import pytest

from scoring.core.cases import ToolCall
from scoring.core.errors import InputError, ServiceError
from scoring.tracking.client import put_spans
from scoring.tracking.sources import dataset_rows, list_datasets, trace_rows
from scoring.tracking.undocumented import put_trace_info
from tests.support.experiments import create_dataset, ensure_experiment
from tests.tracking.publications import add_assessment, attempt, publication, publish, root_span


def log(experiment, spans):
    put_spans(ensure_experiment(experiment), spans)


def questions(rows):
    return [[turn.input for turn in row.case.turns] for row in rows]


def test_traces_are_read_past_mlflows_largest_page(client, experiment):
    log(experiment, [root_span(f"q{number}", number + 1) for number in range(510)])

    assert questions(trace_rows(experiment)) == [[f"q{number}"] for number in range(510)]
    assert questions(trace_rows(experiment, limit=2)) == [["q508"], ["q509"]]


@pytest.mark.parametrize("session", ["s1", "it's"])
def test_a_limit_does_not_cut_a_conversation(client, experiment, session):
    turn = {"session.id": session}
    log(experiment, [root_span("first", 1, **turn), root_span("other", 2), root_span("second", 3, **turn)])

    assert questions(trace_rows(experiment, limit=1)) == [["first", "second"]]


def test_expectations_and_tags_come_along_and_published_traces_do_not(client, experiment):
    from mlflow.entities import Expectation, Feedback

    span = root_span({"question": "Where?"}, 1)
    log(experiment, [span, root_span("untagged", 2)])
    client.set_trace_tag(span.trace_id, "topic", "flights")
    for assessment in (
        Expectation("expected_response", "Oslo", last_update_time_ms=1),
        Expectation("expected_response", "Rome", last_update_time_ms=2),
        Expectation("expected_tool_calls", [{"name": "find", "args": {"n": 1}}]),
        Feedback("tone", "yes"),
    ):
        add_assessment(span.trace_id, assessment)
    publish(publication([attempt(0)], experiment))

    assert len(list(trace_rows(experiment))) == 2
    [row] = trace_rows(experiment, "tags.topic = 'flights'")
    [turn] = row.case.turns
    assert (turn.expected_response, turn.expected_tool_calls, turn.extra) == ("Rome", [ToolCall("find", {"n": 1})], {})
    assert (row.case.tags, row.outcome.replies[0].answer) == ({"topic": "flights"}, "Done.")


def test_a_trace_whose_spans_are_in_a_file(client, experiment):
    from mlflow.entities import TraceInfo, TraceLocation, TraceState
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    span = root_span("filed", 1)
    place = TraceLocation.from_experiment_id(ensure_experiment(experiment))
    put_trace_info(TraceInfo(span.trace_id, place, 1000, TraceState.OK))
    info = client.search_traces(locations=[ensure_experiment(experiment)], include_spans=False)[0].info
    files = get_artifact_repository(info.tags["mlflow.artifactLocation"], tracking_uri=client.tracking_uri)
    with pytest.raises(ServiceError, match="could not be used"):
        list(trace_rows(experiment))
    files.upload_trace_data(json.dumps({"spans": [span.to_dict()]}))

    assert questions(trace_rows(experiment)) == [["filed"]]


@pytest.mark.parametrize("bad", ["topic is flights", "colour = 'red'", "tags.a = 'b' OR tags.a = 'c'", "tags.a = 'b"])
def test_a_bad_filter_is_explained(client, experiment, bad):
    ensure_experiment(experiment)

    with pytest.raises(InputError, match=r"cannot use this filter.*looks like"):
        list(trace_rows(experiment, bad))


def test_missing_and_empty_sources_are_explained(client, experiment):
    with pytest.raises(InputError, match="has no experiment"):
        list(trace_rows(experiment))
    with pytest.raises(InputError, match="has no dataset"):
        list(dataset_rows(experiment))

    ensure_experiment(experiment)
    dataset_id = create_dataset(experiment, [])
    with pytest.raises(InputError, match="no finished traces"):
        list(trace_rows(experiment))
    with pytest.raises(InputError, match="no records"):
        list(dataset_rows(experiment))

    create_dataset(experiment, [])
    with pytest.raises(InputError, match=f"Several .*{dataset_id}"):
        list(dataset_rows(experiment))


def test_a_dataset_is_read_by_name_or_id(client, experiment):
    records = [{"inputs": {"question": f"q{n}"}, "expectations": {"expected_response": f"a{n}"}} for n in range(5)]
    records[0] |= {"outputs": "recorded", "tags": {"topic": "flights"}}
    dataset_id = create_dataset(experiment, records)

    assert (dataset_id, experiment) in list_datasets()
    rows = {row.case.turns[0].question: row for row in dataset_rows(experiment)}
    assert {question: row.case.turns[0].expected_response for question, row in rows.items()} == {
        f"q{n}": f"a{n}" for n in range(5)
    }
    assert (rows["q0"].outcome.replies[0].output, rows["q0"].case.tags) == ("recorded", {"topic": "flights"})
    assert rows["q1"].outcome is None
    assert list(dataset_rows(dataset_id)) == list(rows.values())
