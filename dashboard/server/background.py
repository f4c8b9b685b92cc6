"""Work that no page waits for: MLflow's experiment list, publications that are behind, and links' reports."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from cachetools import TTLCache, cached

from dashboard.server import links
from dashboard.views import blocks, report
from scoring.core.errors import ScoredeckError
from scoring.core.redaction import redact
from scoring.scorers.text.response_match import overlap
from scoring.services import publishing, running
from scoring.tracking.experiments import list_experiments

_EVERY_SECONDS = 5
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
    threading.Thread(target=_warm_up, daemon=True).start()
    for job in (_publish_next, links.prepare):
        threading.Thread(target=_keep_doing, args=[job], daemon=True).start()


def _warm_up() -> None:
    """Load now what the first visitor would otherwise wait for."""
    import scipy.special  # noqa: F401

    blocks.compile_templates()
    report.warm_up()
    overlap("warming", "warmed")
    experiments.refresh()
    # The libraries' objects stay for good. Without this, the collector stalls a click now and then to look at them.
    gc.freeze()


def _publish_next() -> None:
    if run := publishing.next_due():
        running.spawn("publish", run.id).wait()


def _keep_doing(job: Callable[[], None]) -> None:
    while True:
        time.sleep(_EVERY_SECONDS)
        try:
            with suppress(ScoredeckError):
                job()
        except Exception as error:
            logging.getLogger(__name__).error("%s failed: %s", job.__name__, redact(repr(error)))
