"""Commands that only read: inspect, runs, show and export."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from scoredeck.cli import options
from scoring.core.actors import COMMAND_LINE
lazy from scoredeck.cli import terminal
lazy from scoredeck.json_forms import run_json
lazy from scoring.services import exports, runs
lazy from scoring.services.results import RunResults, save_thresholds, summary_of
lazy from scoring.wording.figures import contents

commands = Typer()


@commands.command()
def inspect(
    dataset: options.DatasetName,
    encoding: options.Encoding = "utf-8-sig",
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    trace_filter: options.TraceFilter = "",
    as_json: options.AsJson = False,
) -> None:
    """Report what a dataset holds, without storing it."""
    source = options.source(dataset, encoding, columns, sheet, trace_filter)
    facts = source.count()
    if as_json:
        options.print_json({name: getattr(facts, name) for name in ("cases", "turns", "expected_tool_calls")})
    else:
        terminal.say(f"{source.label}: {contents(facts)}")


@commands.command("runs")
def list_runs(
    experiment: Annotated[str | None, Option(help="Only this experiment's.")] = None, as_json: options.AsJson = False
) -> None:
    """List the runs, newest first."""
    found = runs.listed(experiment)
    for run in found:
        if run.summary is None:
            run.summary = summary_of(run)
    if as_json:
        options.print_json([run_json(run, run.summary or {}) for run in found])
    else:
        terminal.show_runs(found)


@commands.command()
def show(
    run: options.RunName,
    thresholds: Annotated[
        list[str] | None, Option("--threshold", metavar="SCORER=X", help="Try another threshold. Repeatable.")
    ] = None,
    save: Annotated[bool, Option("--save", help="Keep these thresholds on the run.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show a run's pass rates and what failed."""
    stored, moved = runs.named(run), options.fractions("--threshold", thresholds)
    if (for_all := moved.pop("", None)) is not None:
        moved = {scorer.name: for_all for scorer in stored.spec.scorers} | moved
    results = RunResults(stored, moved)
    if save:
        save_thresholds(COMMAND_LINE, stored, moved)
    if as_json:
        options.print_json(run_json(stored, results.summary, results.scorers))
    else:
        terminal.show_run(results, moved)


@commands.command()
def export(
    run: options.RunName, output: Annotated[Path, Option("--output", "-o", help="A .jsonl, .csv or .xlsx file.")]
) -> None:
    """Write a run's results to a file."""
    exports.export_run(runs.named(run), output)
