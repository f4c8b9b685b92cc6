"""The process of work that a page started.

`python -m scoring.services.detached TOKEN run RUN`, or `… TOKEN settle BASELINE CANDIDATE BUDGET`.
"""

import os
import sys
import traceback

from scoring.core.errors import ScoredeckError
from scoring.core.redaction import redact
from scoring.core.signals import stop_on_signals
from scoring.services.running import Lease, carry_out
from scoring.store import runs


def _main(token: str, job: str, *arguments: str) -> None:
    stop_on_signals()
    held = [Lease(run, token) for run in runs.held_by(token)]
    for lease in held:
        # Whoever started this process does so too, unless it ends first.
        lease.hand_to(os.getpid())
    if held and job == "run":
        carry_out(held[0])
    elif held:
        from scoring.services import settling

        baseline, candidate, budget = arguments
        settling.carry_out(settling.contest_of(runs.get(baseline), runs.get(candidate), held, float(budget) or None))


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except ScoredeckError as error:
        sys.exit(f"{' '.join(sys.argv[2:])}: {redact(str(error))}")
    except Exception:
        sys.exit(redact(traceback.format_exc()))
