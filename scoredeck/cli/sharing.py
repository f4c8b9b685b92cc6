"""Commands for other people's eyes: report, share, links and unshare."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from scoredeck.cli import options
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
lazy from dashboard.views.urls import link_path
lazy from scoredeck.cli import terminal
lazy from scoring.core.settings import public_url
lazy from scoring.core.shares import Subject
lazy from scoring.services import rules, runs, sharing
lazy from scoring.services.sharing import exposure, lifetime

commands = Typer()

OptionalRun = Annotated[str | None, Argument(metavar="[RUN]", help="A run's id, or EXPERIMENT/VERSION.")]
Baseline = Annotated[str | None, Option(metavar="RUN", help="Compare with this run.")]
Experiment = Annotated[str | None, Option(help="An experiment's trend, in place of a run.")]
Note = Annotated[str, Option(help="A note for the readers.")]
WithCases = Annotated[bool, Option("--cases/--no-cases", help="Include the cases' questions and answers.")]
Thresholds = Annotated[
    list[str] | None, Option("--threshold", metavar="SCORER=X", help="Report at another threshold. Repeatable.")
]


@commands.command()
def report(
    output: Annotated[Path, Option("--output", "-o", help="The .html file to write.")],
    run: OptionalRun = None,
    baseline: Baseline = None,
    experiment: Experiment = None,
    note: Note = "",
    with_cases: WithCases = True,
    thresholds: Thresholds = None,
) -> None:
    """Write a report as one HTML file."""
    from dashboard.views import report

    subject = _subject(run, baseline, experiment, note, with_cases, thresholds)
    output.write_text(report.render(subject, sharing.runs_in(subject)), encoding="utf-8")


@commands.command()
def share(
    run: OptionalRun = None,
    baseline: Baseline = None,
    experiment: Experiment = None,
    note: Note = "",
    with_cases: WithCases = True,
    thresholds: Thresholds = None,
    days: Annotated[float | None, Option(help="Let the link expire after this many days.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Make a link to a report, which the dashboard serves."""
    base = public_url()
    token = sharing.create_link(COMMAND_LINE, _subject(run, baseline, experiment, note, with_cases, thresholds), days)
    if as_json:
        options.print_json({"token": token, "path": link_path(token)})
    else:
        terminal.say((base or "") + link_path(token))
    if not base:
        terminal.note(
            "Put the dashboard's address before this path, or set SCOREDECK_PUBLIC_URL. "
            "If others cannot reach the dashboard, send them the file from `scoredeck report` instead."
        )


@commands.command()
def links() -> None:
    """List the share links and what each exposes."""
    rows = [(link.id, *exposure(link.subject), lifetime(link)) for link in sharing.links()]
    terminal.table(("Id", "About", "Shows", "Lifetime"), rows)


@commands.command()
def unshare(token: Annotated[str, Argument(help="A link, its token, or its id from `scoredeck links`.")]) -> None:
    """Revoke a link."""
    sharing.revoke_link(COMMAND_LINE, token)


def _subject(
    run: str | None,
    baseline: str | None,
    experiment: str | None,
    note: str,
    with_cases: bool,
    thresholds: list[str] | None,
) -> Subject:
    if bool(run) == bool(experiment) or (baseline and not run):
        raise InputError("Name a run, with or without --baseline, or else an --experiment.")
    if experiment and experiment not in runs.experiments():
        raise InputError(f"No run belongs to an experiment named “{experiment}”.")
    if experiment and thresholds:
        raise InputError("An experiment's report follows its saved pass marks. Name a run to use --threshold.")
    shown = [runs.named(name) for name in (run, baseline) if name]
    marks, names = options.fractions("--threshold", thresholds), [check.name for check in rules.checks_of(shown)]
    if (for_all := marks.pop("", None)) is not None:
        marks = dict.fromkeys(names, for_all) | marks
    if unknown := marks.keys() - names:
        raise InputError(f"This run has no scorer named {min(unknown)}. It has: {', '.join(names)}.")
    first, second, *_ = *(found.id for found in shown), None, None
    return Subject(first, second, experiment or None, note, with_cases, tuple(marks.items()))
