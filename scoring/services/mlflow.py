"""What pages and commands need of MLflow besides publishing. It is light, so that it can be imported first."""

from scoring.tracking.experiments import run_url
from scoring.tracking.process import start_early

__all__ = ["run_url", "start_early"]
