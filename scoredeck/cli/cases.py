"""The command that shows one case, step by step."""

from typing import Annotated

from typer import Argument, Option, Typer

from scoredeck.cli import options

commands = Typer()


@commands.command("case")
def show_case(
    run: options.RunName,
    case: Annotated[str, Argument(metavar="CASE", help="A case's id, or else its number, from 1.")],
    repeat: Annotated[int, Option(metavar="N", help="Which try, from 0, as in an export.")] = 0,
    as_json: options.AsJson = False,
) -> None:
    """Show every step that the agent took in one case."""
    from scoredeck.case_forms import case_json, case_lines
    from scoring.services import runs
    from scoring.services.case_steps import find_attempt

    stored = runs.named(run)
    attempt = find_attempt(stored, case, repeat)
    if as_json:
        options.print_json(case_json(stored, attempt))
    else:
        from scoredeck.cli import terminal

        terminal.say("\n".join(case_lines(stored, attempt)))
