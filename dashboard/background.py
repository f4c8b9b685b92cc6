"""Work that no page waits for: MLflow's experiment list, and publications that are behind."""

import logging
import threading
import time
from contextlib import suppress

from cachetools import TTLCache, cached

from scoring.errors import ScoredeckError
from scoring.redaction import redact
from scoring.runs import launching, publishing
from scoring.tracking.experiments import list_experiments

_PUBLISH_EVERY_SECONDS = 5
_LIST_KEPT_SECONDS = 20
_LIST_AWAITED_SECONDS = 0.15


class MlflowExperiments:
    """The latest list that MLflow gave. Asking for it starts a fresh one on its way, and waits only a moment."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self._names: list[str] = []

    def names(self) -> list[str]:
        self._refreshing()
        return self._names

    @cached(TTLCache(1, _LIST_KEPT_SECONDS), lock=threading.Lock())
    def _refreshing(self) -> bool:
        thread = threading.Thread(target=self.refresh, daemon=True)
        thread.start()
        thread.join(_LIST_AWAITED_SECONDS)
        return True

    def refresh(self) -> None:
        try:
            self._names, self.problem = list_experiments(), None
        except ScoredeckError as error:
            self.problem = str(error)


experiments = MlflowExperiments()


def start() -> None:
    for job in (_warm_up, _keep_publishing):
        threading.Thread(target=job, daemon=True).start()


def _warm_up() -> None:
    """Load now what the first visitor would otherwise wait for."""
    import scipy.special  # noqa: F401

    from scoring.scorers.response_match import overlap

    overlap("warming", "warmed")
    experiments.refresh()


def _keep_publishing() -> None:
    while True:
        time.sleep(_PUBLISH_EVERY_SECONDS)
        try:
            with suppress(ScoredeckError):
                if run := publishing.next_due():
                    launching.spawn("publish", run.id).wait()
        except Exception as error:
            logging.getLogger(__name__).error("Publishing could not be tried: %s", redact(repr(error)))
