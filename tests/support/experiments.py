"""Putting things into the MLflow that Scoredeck is using, and seeing what is there."""

from scoring.core import settings
from scoring.tracking import experiments, process
from scoring.tracking.run_fields import RUN_TAG

_KILL_AT_COMMIT = """
import itertools, os, sqlalchemy
commits = itertools.count(1)
@sqlalchemy.event.listens_for(sqlalchemy.Engine, "commit")
def die(connection):
    if connection.engine.url.database.endswith({database!r}) and next(commits) == {commit}:
        os.kill(os.getppid(), 9)
        os.kill(os.getpid(), 9)
"""


def ensure_experiment(name):
    """Create the experiment if need be, and return its id."""
    return process.call(experiments.ensure_experiment, name)


def mlflow_client():
    """Return MLflow's own client. An embedded store is first created, as Scoredeck would create it."""
    from mlflow import MlflowClient

    process.call(experiments.experiment_names)
    return MlflowClient(settings.tracking_uri())


def create_dataset(name, records):
    """Create an evaluation dataset, and return its id."""
    return process.call(_create_dataset, name, records)


def _create_dataset(client, name, records):
    dataset = client.create_dataset(name)
    if records:
        dataset.merge_records(records)
    return dataset.dataset_id


def published(experiment):
    """Return the Scoredeck run of each MLflow run in the experiment, and the number of traces. All must be whole."""
    client = mlflow_client()
    ids = [client.get_experiment_by_name(experiment).experiment_id]
    found, traces = client.search_runs(ids), client.search_traces(locations=ids, max_results=500)
    assert {run.info.status for run in found} == {"FINISHED"}
    for trace in traces:
        assert trace.data.spans
        assert len(trace.info.assessments) == len({one.name for one in trace.info.assessments}) > 0
    return sorted(run.data.tags[RUN_TAG] for run in found), len(traces)


def kill_at_mlflow_commit(database, commit):
    """Have this process and its worker killed as the worker is about to make its Nth commit to the database."""
    process.PROGRAM = _KILL_AT_COMMIT.format(database=database, commit=commit) + process.PROGRAM
