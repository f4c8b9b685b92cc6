"""The process of a run that a page started: `python -m scoring.services.detached RUN TOKEN`."""

import os
import sys
import traceback

from scoring.core.errors import ScoredeckError
from scoring.core.redaction import redact
from scoring.core.signals import stop_on_signals
from scoring.services.running import Lease, carry_out
from scoring.store import runs


def _main(run_id: str, token: str) -> None:
    stop_on_signals()
    lease = Lease(runs.get(run_id), token)
    # Whoever started this process does so too, unless it ends first.
    lease.hand_to(os.getpid())
    carry_out(lease)


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except ScoredeckError as error:
        sys.exit(f"run {sys.argv[1]}: {redact(str(error))}")
    except Exception:
        sys.exit(redact(traceback.format_exc()))
