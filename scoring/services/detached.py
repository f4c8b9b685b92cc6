"""The process of work that a page started.

`python -m scoring.services.detached TOKEN run RUN`, or `… TOKEN settle BASELINE CANDIDATE TERMS`, where
TERMS is the budget and the rules, as JSON.
"""

import os
import sys
import traceback

import msgspec

from scoring.core.errors import ScoredeckError
from scoring.core.redaction import redact
from scoring.core.rules import Rules
from scoring.core.signals import stop_on_signals
from scoring.services.running import Lease, carry_out
from scoring.store import runs
lazy from scoring.services import settling


def _main(token: str, job: str, *arguments: str) -> None:
    stop_on_signals()
    held = [Lease(run, token) for run in runs.held_by(token)]
    for lease in held:
        # Whoever started this process does so too, unless it ends first.
        lease.hand_to(os.getpid())
    if held and job == "run":
        carry_out(held[0])
    elif held:
        baseline, candidate, terms = arguments
        budget, rules = msgspec.json.decode(terms, type=tuple[float | None, Rules])
        settling.carry_out(settling.contest_of(runs.get(baseline), runs.get(candidate), held, budget, rules))


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except ScoredeckError as error:
        sys.exit(f"{' '.join(sys.argv[2:4])}: {redact(str(error))}")
    except Exception:
        sys.exit(redact(traceback.format_exc()))
