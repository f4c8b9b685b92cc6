"""The command that keeps a run as a file: baseline."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from scoredeck.cli import options
lazy from scoredeck.cli import terminal
lazy from scoring.core.text import counted
lazy from scoring.services import baseline_files, runs

commands = Typer()

# Enough to prove a break among a handful of cases, and among some hundreds.
_FEWEST_TRIES, _ADVISED_TRIES = 3, 5


@commands.command()
def baseline(
    run: options.RunName,
    output: Annotated[Path, Option("--output", "-o", help="The file to write, such as baseline.jsonl.")],
) -> None:
    """Write a finished run as a baseline file, for `check --against FILE`."""
    found = runs.named(run)
    tries = baseline_files.write(found, output)
    terminal.say(
        f"Wrote {found.spec.version} to {output}, with {counted(found.dataset.facts.cases, 'case')}. "
        "It holds the agent's instructions, answers and tool results, so read it before you commit it."
    )
    if tries < _FEWEST_TRIES:
        more = f"Run it with --repeats {_ADVISED_TRIES}" if found.spec.agent else "Record each case several times"
        terminal.note(
            f"It has as few as {counted(tries, 'try', 'tries')} of a case, and a file cannot be tried again. "
            f"{more}: more tries let a check prove a break in a single case."
        )
