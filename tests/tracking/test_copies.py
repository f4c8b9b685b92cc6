"""Copies that were deleted in MLflow, and runs that move to another experiment."""

import itertools

import pytest
from mlflow.entities import AssessmentSource, Expectation, Feedback, ViewType
from msgspec import structs

from scoring.core.errors import ServiceError
from scoring.tracking.publish import send_labels
from scoring.tracking.records import HumanLabel
from tests.support.experiments import published
from tests.tracking.faulty_proxy import breaking_write, faulty_proxy
from tests.tracking.publications import add_assessment, attempt, publication, publish, runs_in, traces_of

LEGAL = AssessmentSource("HUMAN", "legal")


def moved(sent, experiment, mlflow_run_id):
    return structs.replace(sent, spec=structs.replace(sent.spec, experiment=experiment), mlflow_run_id=mlflow_run_id)


def contents(client, experiment):
    """How many live runs and traces it has."""
    found = client.get_experiment_by_name(experiment).experiment_id
    return len(client.search_runs([found])), len(client.search_traces(locations=[found], include_spans=False))


def test_a_deleted_experiment_stays_deleted(client, experiment):
    sent = publication([attempt(0)], experiment)
    sent.mlflow_run_id = publish(sent)
    experiment_id = client.get_run(sent.mlflow_run_id).info.experiment_id
    client.delete_experiment(experiment_id)

    advice = f"was deleted in MLflow.*mlflow experiments restore --experiment-id {experiment_id}"
    for refused in (sent, publication([attempt(0)], experiment)):
        with pytest.raises(ServiceError, match=advice):
            publish(refused, even_if_deleted=True)
    with pytest.raises(ServiceError, match=advice):
        send_labels(sent.run_id, sent.mlflow_run_id, [HumanLabel(attempt(0), "support", True, "")])
    publish(moved(sent, f"{experiment} too", sent.mlflow_run_id))

    assert client.get_experiment(experiment_id).lifecycle_stage == "deleted"
    assert published(f"{experiment} too") == ([sent.run_id], 1)


def test_a_deleted_copy_gets_a_successor_only_when_asked(client, experiment):
    sent = publication([attempt(0)], experiment)
    deleted = sent.mlflow_run_id = publish(sent)
    client.delete_run(deleted)

    advice = f"was deleted in MLflow.*mlflow runs restore --run-id {deleted}.*scoredeck publish {sent.run_id}"
    with pytest.raises(ServiceError, match=advice):
        publish(sent)
    with pytest.raises(ServiceError, match=advice):
        send_labels(sent.run_id, deleted, [HumanLabel(attempt(0), "support", True, "")])
    assert runs_in(client, experiment) == []

    assert list(traces_of(client, publish(sent, even_if_deleted=True))) == ["case-0"]
    assert client.get_run(deleted).info.lifecycle_stage == "deleted"


def test_a_copy_that_is_nowhere_is_not_made_again_unasked(embedded, experiment):
    sent = structs.replace(publication([attempt(0)], experiment), mlflow_run_id="f" * 32)

    with pytest.raises(ServiceError, match="is not in this MLflow"):
        publish(sent)
    assert embedded.get_experiment_by_name(experiment) is None


def test_renaming_an_experiment_in_mlflow_moves_nothing(embedded, experiment):
    sent = publication([attempt(0)], experiment)
    sent.mlflow_run_id = publish(sent)
    embedded.rename_experiment(embedded.get_run(sent.mlflow_run_id).info.experiment_id, f"{experiment} renamed")

    assert publish(structs.replace(sent, edition="2")) == sent.mlflow_run_id
    assert embedded.get_experiment_by_name(experiment) is None


def test_an_export_to_another_experiment_is_left_alone(embedded, experiment):
    sent = publication([attempt(0)], experiment)
    sent.mlflow_run_id = publish(sent)
    tags = embedded.get_run(sent.mlflow_run_id).data.tags
    export = embedded.create_run(embedded.create_experiment(f"{experiment} archive"), tags=tags)
    publish(structs.replace(sent, edition="2"))

    assert embedded.get_run(export.info.run_id).info.lifecycle_stage == "active"


def test_a_move_there_and_back_takes_along_what_people_added(client, experiment):
    attempts = [attempt(0), attempt(1), attempt(2)]
    sent = publication(attempts, experiment, traced=attempts[:2])
    run_id = publish(sent)
    trace = traces_of(client, run_id)["case-0"]
    [verdict] = [found for found in trace.info.assessments if found.name == "ResponseMatch"]
    for assessment in (
        Feedback("ResponseMatch", "no", source=LEGAL, rationale="Misleading.", overrides=verdict.assessment_id),
        Expectation("fare", {"euros": 90}, LEGAL, span_id=trace.search_spans(name="price")[0].span_id),
    ):
        add_assessment(trace.info.trace_id, assessment)
    client.set_trace_tag(trace.info.trace_id, "ticket", "T-7")
    client.set_tag(run_id, "owner", "support")
    send_labels(sent.run_id, run_id, [HumanLabel(attempts[2], "support", False, "Rude.")])

    for origin, destination in ((experiment, f"{experiment} too"), (f"{experiment} too", experiment)):
        run_id = publish(moved(sent, destination, run_id))

        assert (contents(client, origin), contents(client, destination)) == ((0, 0), (1, 3))
        assert client.get_run(run_id).data.tags["owner"] == "support"
        traces = traces_of(client, run_id)
        trace = traces["case-0"]
        found = {(one.name, one.source.source_id): one for one in trace.info.assessments}
        verdict, override = found["ResponseMatch", "scoredeck"], found["ResponseMatch", "legal"]
        assert (len(trace.info.assessments), trace.info.tags["ticket"]) == (6, "T-7")
        assert (verdict.valid, override.overrides, override.rationale) == (False, verdict.assessment_id, "Misleading.")
        assert found["fare", "legal"].value == {"euros": 90}
        assert found["fare", "legal"].span_id == trace.search_spans(name="price")[0].span_id
        assert [one.rationale for one in traces["case-2"].info.assessments if one.name == "Human review"] == ["Rude."]


def test_a_move_that_fails_at_any_write_and_is_then_reversed_loses_and_doubles_nothing(
    server, server_url, experiment, monkeypatch
):
    with faulty_proxy(server_url) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.url)
        # The earlier writes are those of any publication.
        for number in itertools.count(7):
            here, there = f"{experiment} {number}", f"{experiment} {number} too"
            sent = publication([attempt(0)], here)
            sent.mlflow_run_id = publish(sent)
            trace_id = traces_of(server, sent.mlflow_run_id)["case-0"].info.trace_id
            add_assessment(trace_id, Feedback("tone", "curt", source=LEGAL))
            proxy.fault = breaking_write(number)
            try:
                publish(moved(sent, there, sent.mlflow_run_id))
                break
            except ServiceError:
                [trace] = traces_of(server, publish(sent)).values()
            assert [one.value for one in trace.info.assessments if one.source == LEGAL] == ["curt"]
            assert (contents(server, there), published(here)) == ((0, 0), ([sent.run_id], 1))
    assert number > 14


def test_a_copy_from_a_killed_first_publication_is_found_after_a_move(embedded, experiment):
    sent = publication([attempt(0)], experiment)
    unrecorded = embedded.get_run(publish(sent)).info
    publish(moved(sent, f"{experiment} too", None))

    assert contents(embedded, experiment) == (0, 0)
    assert len(embedded.search_runs([unrecorded.experiment_id], run_view_type=ViewType.DELETED_ONLY)) == 1
