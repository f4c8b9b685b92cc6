"""The command line. Commands import the engine lazily, so that `--help` and `runs` stay quick."""

import atexit
import gc
import io
import sys
lazy import traceback

import typer

from scoredeck.cli import baselines, cases, deciding, evaluating, inspecting, operating, serving, sharing, tidying
from scoredeck.cli.exits import BAD_INPUT, UNFINISHED
from scoring.core.errors import InputError, ScoredeckError
from scoring.core.redaction import redact
from scoring.core.signals import stop_on_signals
from scoring.core.text import printable

app = typer.Typer(
    help="Find out whether a new version of an AI agent is better than the last, and what broke.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (serving, evaluating, deciding, baselines, inspecting, cases, sharing, tidying, operating):
    app.add_typer(group.commands)


def main() -> None:
    """Run the command line, and turn every failure into a message and an exit status."""
    # Imports make many objects and no garbage. Looking through them, then and at exit, slows every command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    stop_on_signals()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="scoredeck")
    except InputError as error:
        _fail(str(error), BAD_INPUT)
    except ScoredeckError as error:
        _fail(str(error), UNFINISHED)
    except OSError as error:
        _fail(f"{error.filename or 'A file'}: {error.strerror or error}.", BAD_INPUT)
    except Exception:
        # Python's own status for a crash is 1, which here would say that a gate failed.
        _fail(f"Scoredeck hit a fault of its own.\n{traceback.format_exc()}", UNFINISHED)


def _fail(message: str, status: int) -> None:
    print(f"Error: {printable(redact(message))}", file=sys.stderr)
    sys.exit(status)
