"""The process of a run that a page started, or of a publication that is tried again."""

import os
import sys
import traceback

from scoring.core.errors import ScoredeckError
from scoring.core.redaction import redact
from scoring.core.signals import stop_on_signals
from scoring.services import publishing
from scoring.store import runs
from scoring.store.leases import Lease


def main(action: str, run_id: str, token: str = "") -> None:
    stop_on_signals()
    run = runs.get(run_id)
    if action == "execute":
        from scoring.runner.execution import execute

        lease = Lease(run, token)
        # Whoever started this process does so too, unless it ends first.
        lease.hand_to(os.getpid())
        run = execute(lease)
    publishing.catch_up(run)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except ScoredeckError as error:
        sys.exit(f"run {sys.argv[2]}: {redact(str(error))}")
    except Exception:
        sys.exit(redact(traceback.format_exc()))
