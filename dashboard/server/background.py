"""Work that no page waits for: warming up, publications that are behind, links' reports, and tidying."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from dashboard.pages.new_run.experiments import in_mlflow
from dashboard.server import links
from dashboard.views import blocks, report
from scoring.core.errors import ScoredeckError
from scoring.core.redaction import redact
from scoring.core.scratch import clear_leftovers
from scoring.services import case_views, deleting, publishing


def start() -> None:
    """Start the threads, which end with the process."""
    threading.Thread(target=_warm_up, daemon=True).start()
    for chore, seconds in ((_publish_next, 5), (links.prepare, 5), (clear_leftovers, 60), (deleting.finish, 60)):
        threading.Thread(target=_keep_doing, args=[chore, seconds], daemon=True).start()


def _warm_up() -> None:
    """Load now what the first visitor would otherwise wait for."""
    import scipy.special  # noqa: F401

    blocks.compile_templates()
    report.warm_up()
    case_views.warm_up()
    in_mlflow.refresh()
    # The libraries' objects stay for good. Without this, the collector stalls a click now and then to look at them.
    gc.freeze()


def _publish_next() -> None:
    if run := publishing.next_due():
        publishing.catch_up(run)


def _keep_doing(chore: Callable[[], None], seconds: float) -> None:
    while True:
        time.sleep(seconds)
        try:
            with suppress(ScoredeckError):
                chore()
        except Exception as error:
            logging.getLogger(__name__).error("%s failed: %s", chore.__name__, redact(repr(error)))
