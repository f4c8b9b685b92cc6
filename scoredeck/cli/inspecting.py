"""Commands that only read: inspect, runs, show, export and compare."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from scoredeck.cli import options
from scoredeck.cli.exits import DONE, GATE_FAILED, UNFINISHED
from scoring.core.actors import COMMAND_LINE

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
        from scoredeck.cli import terminal
        from scoring.wording.figures import contents

        terminal.say(f"{source.label}: {contents(facts)}")


@commands.command("runs")
def list_runs(
    experiment: Annotated[str | None, Option(help="Only this experiment's.")] = None, as_json: options.AsJson = False
) -> None:
    """List the runs, newest first."""
    from scoredeck.json_forms import run_json
    from scoring.services import runs

    found = runs.listed(experiment)
    for run in found:
        if run.summary is None:
            from scoring.services.results import summary_of

            run.summary = summary_of(run)
    if as_json:
        options.print_json([run_json(run, run.summary or {}) for run in found])
    else:
        from scoredeck.cli import terminal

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
    from scoredeck.cli import terminal
    from scoredeck.json_forms import run_json
    from scoring.services import runs
    from scoring.services.results import RunResults, save_thresholds

    stored, moved = runs.named(run), options.fractions("--threshold", thresholds)
    if (for_all := moved.pop("", None)) is not None:
        moved = {scorer.name: for_all for scorer in stored.spec.scorers} | moved
    results = RunResults(stored, moved)
    if save:
        save_thresholds(COMMAND_LINE, stored, moved)
    if as_json:
        options.print_json(run_json(stored, results.summary, results.scorers))
    else:
        terminal.show_run(results)


@commands.command()
def export(
    run: options.RunName, output: Annotated[Path, Option("--output", "-o", help="A .jsonl, .csv or .xlsx file.")]
) -> None:
    """Write a run's results to a file."""
    from scoring.services import exports, runs

    exports.export_run(runs.named(run), output)


@commands.command()
def compare(
    baseline: Annotated[str, Argument(help="The run to measure against.")],
    candidate: Annotated[str, Argument(help="The new run.")],
    min_pass_rate: Annotated[
        list[str] | None, Option(metavar="[SCORER=]X", help="Fail below this pass rate. Repeatable.")
    ] = None,
    max_drop: Annotated[
        list[str] | None, Option(metavar="[SCORER=]X", help="Fail if a pass rate drops by more. Repeatable.")
    ] = None,
    junit: Annotated[Path | None, Option(help="Write the gate's checks as JUnit XML.")] = None,
    markdown: Annotated[Path | None, Option(help="Write a summary for a pull request.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Say whether the candidate is better. Exits 1 if it is worse, and 3 if that cannot be said."""

    from scoredeck import gate_files
    from scoredeck.cli import terminal
    from scoredeck.json_forms import comparison_json
    from scoring.services import runs
    from scoring.services.comparisons import RunComparison
    from scoring.services.decisions import overall

    limits = options.fractions("--min-pass-rate", min_pass_rate), options.fractions("--max-drop", max_drop)
    comparison = RunComparison(runs.named(baseline), runs.named(candidate))
    checks = comparison.gate(*limits)
    if junit:
        junit.write_bytes(gate_files.junit(comparison, checks))
    if markdown:
        markdown.write_text(gate_files.markdown(comparison, checks), encoding="utf-8")
    if as_json:
        options.print_json(comparison_json(comparison, checks))
    else:
        terminal.show_comparison(comparison, checks)
    raise Exit({"passed": DONE, "failed": GATE_FAILED, "undecided": UNFINISHED}[overall(checks)])
