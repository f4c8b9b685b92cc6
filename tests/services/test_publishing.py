import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mlflow import MlflowClient

from scoredeck import evaluate
from scoring.core import settings
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import ServiceError
from scoring.core.labels import Label
from scoring.runner import execution
from scoring.scorers import registry
from scoring.services import deleting, publishing, running
from scoring.store import database, labels, runs
from scoring.store import deleting as store_deleting
from scoring.tracking import process
from scoring.tracking.drafts import draft_folder
from tests.support.experiments import mlflow_client, published
from tests.support.mlflow_server import free_port
from tests.support.stored import row, rows, stored
from tests.tracking.publications import traces_of


def test_a_label_that_is_taken_back_leaves_mlflow_too():
    run = runs.get(evaluate(rows("+"), ["ResponseMatch"]).id)

    def reviewers_in_mlflow():
        publishing.catch_up(run)
        [trace] = traces_of(MlflowClient(settings.tracking_uri()), run.mlflow_run_id).values()
        return sorted(found.source.source_id for found in trace.info.assessments if found.source.source_type == "HUMAN")

    mistaken, kept = (Label(0, 0, reviewer, True, "", "random") for reviewer in ("legal", "support"))
    labels.put(run, mistaken)
    labels.put(run, kept)
    assert reviewers_in_mlflow() == ["legal", "support"]
    labels.remove(run, mistaken)
    assert reviewers_in_mlflow() == ["support"]
    assert ([label.reviewer for label in labels.of_run(run)], labels.counts()) == (["support"], {run.number: 1})


def test_mlflow_says_which_parameters_a_rescoring_has_outdated():
    run = runs.get(evaluate(rows("+-"), ["ToolTrajectory"]).id)
    publishing.catch_up(
        execution.execute(running.rescore(COMMAND_LINE, run, [registry.parse("ToolTrajectory:args=ignore")]))
    )
    published = MlflowClient(settings.tracking_uri()).get_run(run.mlflow_run_id).data
    assert published.metrics["ToolTrajectory/pass_rate"] == 1
    assert published.tags["mlflow.note.content"].endswith("logged: ToolTrajectory.args is now ignore.")


def results_in_mlflow(mlflow_run_id, folder):
    table = json.loads(Path(mlflow_client().download_artifacts(mlflow_run_id, "results.json", str(folder))).read_text())
    return [dict(zip(table["columns"], cells, strict=True)) for cells in table["data"]]


def remove_from_the_store(run):
    store_deleting.hide([run])
    store_deleting.remove_rows()


def rescore_leniently(run):
    execution.execute(running.rescore(COMMAND_LINE, run, [registry.parse("ToolTrajectory:args=ignore")]))


@pytest.mark.parametrize("change", [remove_from_the_store, rescore_leniently])
def test_a_run_that_changes_while_it_is_published_gives_a_whole_copy_of_one_state(change, tmp_path, monkeypatch):
    run, prepare = stored("+-" * 5), publishing.prepare

    def prepare_after_a_change(*arguments):
        with ThreadPoolExecutor(1) as elsewhere:
            elsewhere.submit(change, run).result()
        return prepare(*arguments)

    monkeypatch.setattr(publishing, "prepare", prepare_after_a_change)
    mlflow_run_id = publishing.publish(run)

    assert [row["ToolTrajectory/status"] for row in results_in_mlflow(mlflow_run_id, tmp_path)] == [
        "passed",
        "failed",
    ] * 5
    assert mlflow_client().get_run(mlflow_run_id).data.metrics["ToolTrajectory/pass_rate"] == 0.5
    assert published("travel") == ([run.id], 10)
    assert all(now.published_edition != now.edition for now in runs.listed())


def test_what_is_published_is_the_run_as_it_is_now():
    run = stored("+-")
    rescore_leniently(run)
    assert mlflow_client().get_run(publishing.publish(run)).data.metrics["ToolTrajectory/pass_rate"] == 1

    deleting.delete(COMMAND_LINE, deleting.of_run(run))
    with pytest.raises(ServiceError, match="deleted"):
        publishing.publish(run)


def test_past_the_limit_traces_are_a_fair_sample_and_the_same_for_each_run_of_a_dataset():
    data = rows("-" * 100 + "+" * 300)
    run = stored(data, trace_limit=100)
    traces = traces_of(mlflow_client(), publishing.publish(run))
    other = stored(data, scorers=["ResponseMatch"], trace_limit=20)

    failed = [case for case in traces if int(case.removeprefix("case-")) < 100]
    # A quarter, to within three standard deviations.
    assert len(traces) == 100 and 14 <= len(failed) <= 36
    assert set(traces_of(mlflow_client(), publishing.publish(other))) < set(traces)


def test_only_a_person_publishes_a_deleted_copy_again_and_it_has_the_labels():
    run = runs.get(evaluate(rows("+"), ["ResponseMatch"]).id)
    labels.put(run, Label(0, 0, "legal", True, "", "random"))
    publishing.catch_up(run)
    mlflow_client().delete_run(run.mlflow_run_id)
    runs.rename(run, "v9", "")

    with pytest.raises(ServiceError, match="was deleted in MLflow"):
        publishing.catch_up(runs.get(run.id))
    assert f"scoredeck publish {run.id}" in runs.get(run.id).publish_error
    [trace] = traces_of(mlflow_client(), publishing.publish(run)).values()
    assert "legal" in {found.source.source_id for found in trace.info.assessments}
    assert not runs.get(run.id).publishing_pending


def move(run, experiment):
    with database.writing() as connection:
        runs.change_spec(connection, run, experiment=experiment)
    return publishing.publish(run)


def test_forgetting_leaves_no_byte_of_a_run_in_the_embedded_mlflow(home, tmp_path, monkeypatch):
    # Scoredeck's own store is kept out of the home, so that whatever is found there is MLflow's.
    monkeypatch.setenv("SCOREDECK_DATABASE_URL", f"sqlite:///{tmp_path / 'store.db'}")
    doomed = stored([row(n, inputs=f"zebra question {n} " * 400, outputs="zebra answer") for n in range(5)])
    kept = stored([row(0, inputs="walrus question")])
    runs.rename(doomed, "zebra version", "zebra note")
    labels.put(doomed, Label(0, 0, "legal", True, "zebra label", "random"))
    publishing.publish(doomed)
    mlflow_client().delete_run(move(doomed, "second"))
    move(doomed, "third")
    mlflow_client().delete_experiment(mlflow_client().get_experiment_by_name("third").experiment_id)
    publishing.publish(kept)
    with draft_folder(doomed.id) as folder:
        pass
    folder.mkdir()
    (folder / "results.json").write_text("zebra, left by a killed publication")

    def holding(word):
        return {file.name for file in home.rglob("*") if file.is_file() and word in file.read_bytes()}

    assert "results.json" in holding(b"zebra") and holding(b"zebra label")
    # The team has since moved to a server, which is down.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    publishing.forget([doomed.id])
    publishing.forget([doomed.id])

    assert holding(b"zebra") == set()
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert published("travel") == ([kept.id], 1)
    assert holding(b"walrus") == {"mlflow.db", "results.json"}
    assert mlflow_client().get_experiment_by_name("third").lifecycle_stage == "deleted"


def test_forgetting_needs_no_mlflow_when_there_is_no_embedded_store(home, monkeypatch):
    process.end_idle()
    monkeypatch.setattr(process, "PROGRAM", "raise SystemExit")
    publishing.forget(["abc"])

    assert not (home / "mlflow.db").exists()


def test_a_run_that_is_moved_while_it_is_published_follows_with_the_next_publication(monkeypatch):
    run, send = runs.get(evaluate(rows("+-"), ["ToolTrajectory"], "travel").id), publishing.send
    runs.rename(run, "renamed", "")

    def send_after_a_move(draft):
        runs.move(run, "elsewhere")
        return send(draft)

    with monkeypatch.context() as patch:
        patch.setattr(publishing, "send", send_after_a_move)
        publishing.publish(run)
    publishing.catch_up(runs.get(run.id))
    assert published("elsewhere") == ([run.id], 2) and not runs.get(run.id).publishing_pending
