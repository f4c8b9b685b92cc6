"""Commands for whoever looks after an installation."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer
lazy from msgspec import to_builtins

from scoredeck.cli import options
from scoredeck.cli.exits import DONE, UNFINISHED
from scoring.core.actors import COMMAND_LINE
from scoring.core.text import counted
lazy from scoredeck.cli import terminal
lazy from scoredeck.json_forms import act_json
lazy from scoring.services import acts, installation
lazy from scoring.services.doctor import examine
lazy from scoring.wording.figures import moment

commands = Typer()


@commands.command()
def doctor(
    agents: Annotated[
        list[str] | None, Option(metavar="DIR_OR_URL", help="An agent, or a folder of them, to check. Repeatable.")
    ] = None,
    scorers: options.Scorers = None,
    as_json: options.AsJson = False,
) -> None:
    """Check the store, MLflow, the judges, agents and the cluster."""
    # A custom scorer's file may print as it loads.
    with redirect_stdout(sys.stderr):
        findings = examine(agents or [], scorers or [])
    problems = sum(found.status == "problem" for found in findings)
    if as_json:
        options.print_json({"ok": not problems, "checks": to_builtins(findings)})
    else:
        for found in findings:
            terminal.say(f"{found.status:<10}  {found.subject}: {' '.join(found.message.splitlines())}")
        terminal.say(f"\n{counted(problems, 'problem')} to fix." if problems else "\nNo problems found.")
    raise Exit(UNFINISHED if problems else DONE)


@commands.command()
def backup(path: Annotated[Path, Argument(help="A new folder.")]) -> None:
    """Copy the store and the embedded MLflow, even while runs are going."""
    with_mlflow = installation.back_up(COMMAND_LINE, path.expanduser())
    what = "the store and the embedded MLflow" if with_mlflow else "the store (your MLflow needs a backup of its own)"
    terminal.say(f"Backed up {what} to {path}.")
    terminal.say("To restore it, stop Scoredeck and put a copy of that folder in place of SCOREDECK_HOME.")
    terminal.say("With PostgreSQL, then run `scoredeck copy-store URL` on an empty database.")


@commands.command()
def copy_store(url: Annotated[str, Argument(help="An empty database, as postgresql://user@host/name.")]) -> None:
    """Copy the SQLite store into PostgreSQL."""
    rows = installation.copy_to_postgres(COMMAND_LINE, url)
    copied = [counted(rows[f"{noun}s"], noun) for noun in ("dataset", "run", "result")]
    terminal.say(f"Copied {copied[0]}, {copied[1]} and {copied[2]}. The SQLite store is as it was.")
    terminal.say("Set SCOREDECK_DATABASE_URL to the new database, and start Scoredeck again.")


@commands.command()
def audit(as_json: options.AsJson = False) -> None:
    """List who changed what, oldest first."""
    if as_json:
        options.print_json(list(map(act_json, acts.listed())))
    else:
        terminal.table(
            ("When", "Who", "Act", "On"), ((moment(a.at), a.actor, a.action, a.subject) for a in acts.listed())
        )
