from mlflow import MlflowClient

from scoredeck import evaluate
from scoring.core import settings
from scoring.core.labels import Label
from scoring.runner import execution
from scoring.scorers import registry
from scoring.services import publishing, running
from scoring.store import labels, runs
from tests.support.stored import rows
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
    publishing.catch_up(execution.execute(running.rescore(run, [registry.parse("ToolTrajectory:args=ignore")])))
    published = MlflowClient(settings.tracking_uri()).get_run(run.mlflow_run_id).data
    assert published.metrics["ToolTrajectory/pass_rate"] == 1
    assert published.tags["mlflow.note.content"].endswith("logged: ToolTrajectory.args is now ignore.")
