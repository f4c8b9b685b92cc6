"""A real server of the oldest MLflow that Scoredeck supports. `make test` installs it."""

import sys
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.entities import AssessmentSource, Feedback
from msgspec import structs

from scoring.formats.traces.from_spans import read_trace
from scoring.tracking.client import put_spans
from scoring.tracking.publish import send_labels
from scoring.tracking.readiness import check_mlflow
from scoring.tracking.records import HumanLabel
from scoring.tracking.server import OLDEST_VERSION
from scoring.tracking.sources import dataset_rows, trace_rows
from tests.support.experiments import create_dataset, ensure_experiment, published
from tests.support.mlflow_server import mlflow_server
from tests.tracking.publications import add_assessment, assessed, attempt, publication, publish, root_span, traces_of

PYTHON = Path(sys.prefix) / "oldest-mlflow/bin/python"
pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="`make test` has not installed the oldest MLflow")


@pytest.fixture(scope="module")
def oldest_url(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("oldest"), python=PYTHON) as url:
        yield url


@pytest.fixture
def oldest(oldest_url, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", oldest_url)
    # This client would otherwise spend minutes looking for spans that are not there.
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    return MlflowClient(oldest_url)


def test_it_is_the_oldest_that_is_accepted(oldest):
    assert "(MLflow {}.{})".format(*OLDEST_VERSION) in check_mlflow()


def test_a_run_is_published_labelled_scored_again_and_moved(oldest):
    attempts = [attempt(0), attempt(1)]
    first = publication(attempts, "travel")
    run_id = publish(first)
    trace = traces_of(oldest, run_id)["case-1"]
    assert read_trace(trace)[1].replies == attempts[1].outcome.replies
    add_assessment(trace.info.trace_id, Feedback("tone", "curt", source=AssessmentSource("HUMAN", "legal")))
    send_labels(first.run_id, run_id, [HumanLabel(attempts[1], "support", True, "Fine.")])

    for experiment in ("travel", "trips"):
        run_id = publish(
            structs.replace(publication(attempts, experiment, first.run_id, "2", 0.9), mlflow_run_id=run_id)
        )
        found = assessed(traces_of(oldest, run_id)["case-1"])
        assert [found[name].value for name in ("ResponseMatch", "tone", "Human review")] == ["no", "curt", "yes"]
        assert published(experiment) == ([first.run_id], 2)
    assert oldest.search_traces(locations=[ensure_experiment("travel")], include_spans=False) == []


def test_cases_are_read_from_its_traces_and_datasets(oldest):
    put_spans(ensure_experiment("live"), [root_span("Where?", 1), root_span("When?", 2)])
    create_dataset("golden", [{"inputs": {"question": "Why?"}}])

    rows = [*trace_rows("live"), *dataset_rows("golden")]
    assert [row.case.turns[0].question for row in rows] == ["Where?", "When?", "Why?"]
