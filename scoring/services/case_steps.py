"""Finding one try at one case of a run, to read its steps."""

from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.core.scores import Attempt
from scoring.core.text import counted, quoted
from scoring.services.results import attempts, scores_of


def find_attempt(run: Run, case: str, repeat: int = 0) -> Attempt:
    """Fetch an attempt. `case` is a case's id, or else its number from 1. Repeats count from 0."""
    cases = scores_of(run).cases
    position = cases.position_of(case.encode(errors="replace").decode())
    if position is None and case.isdecimal() and len(case) < 20 and 1 <= int(case) <= len(cases):
        position = int(case) - 1
    if position is None:
        raise InputError(
            f"The run has no case {quoted(case)}. Give a case's id, or its number from 1 to {len(cases):,}."
        )
    found = list(attempts(run, [position]))
    if not 0 <= repeat < len(found):
        choices = f"from 0 to {len(found) - 1}" if len(found) > 1 else "0"
        raise InputError(f"This case has {counted(len(found), 'try', 'tries')}, so the repeat must be {choices}.")
    return found[repeat]
