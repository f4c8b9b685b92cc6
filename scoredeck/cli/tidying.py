"""Commands that tidy up: delete and move."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

from scoredeck.cli import options
from scoredeck.cli.exits import UNFINISHED
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
lazy from scoredeck.cli import terminal
lazy from scoring.core.deletions import Deletion
lazy from scoring.services import deleting, runs
lazy from scoring.wording.deletions import what_goes, what_stays

commands = Typer()
delete = Typer(
    help="Delete a run, a dataset or an experiment for good, after saying what goes with it.", no_args_is_help=True
)
commands.add_typer(delete, name="delete")

Name = Annotated[str, Argument(metavar="NAME")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]


@delete.command("run")
def delete_run(run: options.RunName, yes: Yes = False) -> None:
    """Delete a run, with its results, labels and links."""
    _confirm_and_delete(deleting.of_run(runs.named(run)), yes)


@delete.command("dataset")
def delete_dataset(name: Name, yes: Yes = False) -> None:
    """Delete every version of a dataset, and every run on it."""
    _confirm_and_delete(deleting.of_dataset(name), yes)


@delete.command("experiment")
def delete_experiment(name: Name, yes: Yes = False) -> None:
    """Delete every run of an experiment."""
    _confirm_and_delete(deleting.of_experiment(name), yes)


@commands.command()
def move(run: options.RunName, experiment: Annotated[str, Argument(help="Where to; created if new.")]) -> None:
    """Move a run to another experiment."""
    moved = runs.move(COMMAND_LINE, runs.named(run), experiment)
    terminal.say(f"{moved.spec.version} is now in {moved.spec.experiment}.")
    if moved.publishing_pending:
        terminal.say(f"MLflow follows when the dashboard next runs, or after `scoredeck publish {moved.id}`.")


def _confirm_and_delete(deletion: Deletion, yes: bool) -> None:
    terminal.say(f"The {deletion.kind} {deletion.runs[0].label if deletion.kind == 'run' else deletion.name}")
    terminal.show_list("Would be deleted for good", what_goes(deletion))
    terminal.show_list("Would not be deleted", what_stays(deletion))
    terminal.say()
    if not yes:
        try:
            answer = input(f"Delete this {deletion.kind}? [y/N] ")
        except EOFError:
            raise InputError("Nothing was deleted. Where nobody can answer, add --yes.") from None
        if answer.strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was deleted.")
    unwiped = deleting.delete(COMMAND_LINE, deletion)
    terminal.say(f"Deleted. {unwiped or ''}".strip())
    if unwiped:
        raise Exit(UNFINISHED)
