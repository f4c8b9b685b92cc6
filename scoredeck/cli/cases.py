"""The command that shows one case, step by step."""

from typing import Annotated

from typer import Argument, Option, Typer

from scoredeck.cli import options
lazy from scoredeck.case_forms import case_json, case_lines
lazy from scoredeck.cli import terminal
lazy from scoring.services import runs
lazy from scoring.services.case_steps import find_attempt

commands = Typer()


@commands.command("case")
def show_case(
    run: options.RunName,
    case: Annotated[str, Argument(metavar="CASE", help="A case's id, or else its number, from 1.")],
    repeat: Annotated[int, Option(metavar="N", help="Which try, from 0, as in an export.")] = 0,
    as_json: options.AsJson = False,
) -> None:
    """Show every step that the agent took in one case."""
    stored = runs.named(run)
    attempt = find_attempt(stored, case, repeat)
    if as_json:
        options.print_json(case_json(stored, attempt))
    else:
        terminal.say("\n".join(case_lines(stored, attempt)))
