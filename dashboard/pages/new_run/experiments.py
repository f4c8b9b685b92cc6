"""MLflow's experiments for the form, which must not wait for a slow server."""

import threading

from cachetools import TTLCache, cached

from scoring.core.errors import ScoredeckError
from scoring.services.sources import mlflow_experiments

_LIST_KEPT_SECONDS = 20
_LIST_AWAITED_SECONDS = 0.15


class MlflowExperiments:
    """The latest list that MLflow gave. Asking for it starts a fresh one on its way, and waits only a moment."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self._names: list[str] = []

    def names(self) -> list[str]:
        """Return the latest list."""
        self._refreshing()
        return self._names

    @cached(TTLCache(1, _LIST_KEPT_SECONDS), lock=threading.Lock())
    def _refreshing(self) -> bool:
        thread = threading.Thread(target=self.refresh, daemon=True)
        thread.start()
        thread.join(_LIST_AWAITED_SECONDS)
        return True

    def refresh(self) -> None:
        """Ask MLflow, and wait for its answer."""
        try:
            self._names, self.problem = mlflow_experiments(), None
        except ScoredeckError as error:
            self.problem = str(error)


in_mlflow = MlflowExperiments()
