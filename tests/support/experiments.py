"""An MLflow experiment ahead of any run."""

from scoring.tracking.connection import connected
from scoring.tracking.experiments import active_experiment


def ensure_experiment(name):
    """Its id."""
    with connected() as mlflow:
        return str(active_experiment(mlflow, name).experiment_id)
