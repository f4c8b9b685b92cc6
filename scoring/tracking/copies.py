"""A run's copies in MLflow: finding the one to write to, and retiring any other."""

from collections.abc import Iterator
from typing import Any

lazy from mlflow import MlflowClient
lazy from mlflow.entities import ViewType

from scoring.core.errors import ServiceError
from scoring.tracking import run_fields
from scoring.tracking.client import PAGE, batches, paged
from scoring.tracking.experiments import ensure_experiment, find_experiment
from scoring.tracking.explanations import error_code
from scoring.tracking.records import Publication
from scoring.tracking.run_fields import EDITION_TAG, EXPERIMENT_TAG, REPLACED_TAG, RUN_TAG


def all_experiments(client: MlflowClient) -> dict[str, Any]:
    """Return every experiment by its id, deleted ones too."""
    return {found.experiment_id: found for found in paged(client.search_experiments, view_type=ViewType.ALL)}


def all_copies(client: MlflowClient, run_id: str, experiment_ids: list[str]) -> Iterator[Any]:
    """Yield the MLflow runs that are tagged with a Scoredeck run's id, deleted ones too."""
    query = f"tags.`{RUN_TAG}` = '{run_id}'"
    for ids in batches(experiment_ids, PAGE):
        yield from paged(client.search_runs, experiment_ids=ids, filter_string=query, run_view_type=ViewType.ALL)


def choose_copy(client: MlflowClient, publication: Publication, even_if_deleted: bool) -> tuple[Any, list[Any]]:
    """Return the MLflow run to write to, which may be new, and the live copies that it replaces."""
    wanted, experiments = publication.spec.experiment, all_experiments(client)

    def published_to(run: Any) -> str:
        # By the tag, so that renaming an experiment in MLflow does not look like a move.
        return str(run.data.tags.get(EXPERIMENT_TAG) or experiments[run.info.experiment_id].name)

    def is_ours(run: Any) -> bool:
        # Someone's export to another experiment has the same tags.
        in_place = published_to(run) == experiments[run.info.experiment_id].name
        known = run.info.run_id == publication.mlflow_run_id
        return known or (in_place and (EXPERIMENT_TAG in run.data.tags or published_to(run) == wanted))

    copies = list(filter(is_ours, all_copies(client, publication.run_id, list(experiments))))
    live = [run for run in copies if _is_live(run) and experiments[run.info.experiment_id].lifecycle_stage == "active"]
    # A request that was given up on may yet have created a second run, which stays empty.
    live.sort(key=lambda run: (run.info.run_id != publication.mlflow_run_id, EDITION_TAG not in run.data.tags))
    if chosen := next((run for run in live if published_to(run) == wanted), None):
        return chosen, [run for run in live if run is not chosen]

    find_experiment(client, wanted)
    if not even_if_deleted:
        deleted = [run for run in copies if published_to(run) == wanted and not run.data.tags.get(REPLACED_TAG)]
        if deleted or (publication.mlflow_run_id and not copies):
            raise _gone(publication.run_id, deleted[0] if deleted else None)
    return _create(client, publication), live


def live_copy(client: MlflowClient, run_id: str, mlflow_run_id: str) -> Any:
    """Return the MLflow run with this id, or raise a ServiceError if someone deleted it."""
    try:
        run = client.get_run(mlflow_run_id)
    except Exception as error:
        if error_code(error) == "RESOURCE_DOES_NOT_EXIST":
            raise _gone(run_id, None) from None
        raise
    if not _is_live(run):
        find_experiment(client, client.get_experiment(run.info.experiment_id).name)
        raise _gone(run_id, run)
    return run


def retire(client: MlflowClient, run: Any, replacement: Any) -> None:
    """Delete a copy that another has replaced, marked so that this is not taken for someone else's deletion."""
    client.set_tag(run.info.run_id, REPLACED_TAG, replacement.info.run_id, synchronous=True)
    client.delete_run(run.info.run_id)


def _is_live(run: Any) -> bool:
    return bool(run.info.lifecycle_stage == "active")


def _gone(run_id: str, deleted: Any) -> ServiceError:
    anew = f"`scoredeck publish {run_id}` makes a new copy."
    if deleted is None:
        return ServiceError(f"The copy of run {run_id} is not in this MLflow. {anew}")
    return ServiceError(
        f"The copy of run {run_id} was deleted in MLflow. "
        f"`mlflow runs restore --run-id {deleted.info.run_id}` brings it back, or {anew}"
    )


def _create(client: MlflowClient, publication: Publication) -> Any:
    tags = {
        RUN_TAG: publication.run_id,
        EXPERIMENT_TAG: publication.spec.experiment,
        "mlflow.runType": "genai_evaluate",
        "mlflow.source.name": "Scoredeck",
        "mlflow.user": "scoredeck",
    }
    experiment_id = ensure_experiment(client, publication.spec.experiment)
    start_ms = round(publication.created_at * 1000)
    return client.create_run(experiment_id, start_ms, tags, run_fields.run_name(publication))
