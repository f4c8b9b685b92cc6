"""Commands that make results: run, resume, rescore and publish."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option, Typer
lazy from msgspec import to_builtins

from scoredeck.cli import options
from scoredeck.cli.exits import DONE, UNFINISHED
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
from scoring.core.spec import (
    DEFAULT_AGENT_CONCURRENCY,
    DEFAULT_CONCURRENCY,
    DEFAULT_EXPERIMENT,
    DEFAULT_TIMEOUT,
    DEFAULT_TRACE_LIMIT,
)
lazy from scoredeck.cli import terminal
lazy from scoredeck.json_forms import run_json
lazy from scoring.core.runs import Run
lazy from scoring.core.spec import RunSpec
lazy from scoring.services import agents, mlflow, planning, running, runs, scorers
lazy from scoring.services.results import RunResults, cases_to_replay, summary_of
lazy from scoring.services.running import Lease, Report
lazy from scoring.services.scorers import Scorer
lazy from scoring.services.sources import Cases
lazy from scoring.wording.figures import replays, superseded

commands = Typer()


@commands.command()
def run(
    dataset: options.DatasetName,
    more_scorers: options.MoreScorers = None,
    scorers: options.Scorers = None,
    config: options.Config = None,
    experiment: options.Experiment = DEFAULT_EXPERIMENT,
    version: options.Version = None,
    agent: options.Agent = None,
    repeats: options.Repeats = 1,
    concurrency: options.Concurrency = DEFAULT_CONCURRENCY,
    agent_concurrency: options.AgentConcurrency = DEFAULT_AGENT_CONCURRENCY,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    budget: options.Budget = None,
    cache: options.Cache = True,
    publish: options.Publish = True,
    trace_limit: options.TraceLimit = DEFAULT_TRACE_LIMIT,
    dry_run: options.DryRun = False,
    encoding: options.Encoding = "utf-8-sig",
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    trace_filter: options.TraceFilter = "",
    as_json: options.AsJson = False,
) -> None:
    """Score a dataset's recorded answers, or an agent's live ones."""
    if publish and not dry_run:
        # It then loads while the engine does, and the cases are read.
        mlflow.start_early()
    chosen = chosen_scorers([*(scorers or []), *(more_scorers or [])], config, dataset)
    location = agents.locate(agent) if agent else None
    source = options.source(dataset, encoding, columns, sheet, trace_filter)
    limits = {"concurrency": concurrency, "agent_concurrency": agent_concurrency, "timeout": timeout, "budget": budget}
    switches = {"use_cache": cache, "publish": publish, "trace_limit": trace_limit}
    with source.checked() as cases:
        spec = planning.plan(cases, chosen, experiment, version, agent=location, repeats=repeats, **limits, **switches)
        estimates = show_estimates(cases, spec, chosen)
        lease = None if dry_run else running.start(COMMAND_LINE, spec, cases)
    if lease:
        _carry_out(lease, chosen, as_json)
    elif as_json:
        options.print_json(estimates)


@commands.command()
def resume(
    run: options.RunName,
    budget: options.Budget = None,
    concurrency: Annotated[int | None, Option(help="The most judge requests in flight.")] = None,
    agent_concurrency: Annotated[int | None, Option(help="The most cases that the agent gets at once.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Do what a run is missing, and try its scorer errors and outages again."""
    stored = runs.named(run)
    given = {"budget": budget, "concurrency": concurrency, "agent_concurrency": agent_concurrency}
    changes = {name: value for name, value in given.items() if value is not None}
    begun = cases_to_replay(stored)
    try:
        lease = running.resume(COMMAND_LINE, stored, scorers=(), predict_fn=None, **changes)
    except running.AlreadyRunning:
        terminal.note("Another process is working on this run. Waiting for it.")
        _report(terminal.follow(stored), as_json)
    else:
        if begun:
            terminal.note(replays(begun))
        _carry_out(lease, [], as_json)


@commands.command()
def rescore(
    run: options.RunName,
    more_scorers: options.MoreScorers = None,
    scorers: options.Scorers = None,
    as_json: options.AsJson = False,
) -> None:
    """Add a scorer to a run, or change one, without running the agent again."""
    chosen = chosen_scorers([*(scorers or []), *(more_scorers or [])], None)
    stored = runs.named(run)
    lease = running.rescore(COMMAND_LINE, stored, chosen)
    if stored.rescoring:
        terminal.note(superseded(stored.rescoring))
    _carry_out(lease, chosen, as_json)


@commands.command()
def publish(run: options.RunName) -> None:
    """Publish a run to MLflow, or bring its copy there up to date."""
    terminal.say(f"Published as MLflow run {running.publish(COMMAND_LINE, runs.named(run))}.")


def chosen_scorers(specs: list[str], config: Path | None, dataset: str = "") -> list[Scorer]:
    """Build the scorers that a command names, or else those of the ADK config beside its dataset."""
    chosen = [scorers.parse(spec) for spec in specs]
    if config:
        configured, unused = scorers.from_adk_config(config)
        for sentence in unused:
            terminal.note(sentence)
        named = {scorer.spec().name for scorer in chosen}
        chosen += [scorer for scorer in configured if scorer.spec().name not in named]
    elif not chosen:
        chosen, notes = scorers.found_beside(dataset)
        for sentence in notes:
            terminal.note(sentence)
    if not chosen:
        raise InputError(f"Choose at least one scorer with --scorer: {', '.join(scorers.BUILT_IN)}.")
    return chosen


def show_estimates(cases: Cases, spec: RunSpec, scorers: list[Scorer]) -> list[dict[str, Any]]:
    """Print what a run's scorers and its agent can do and may cost. Returns that as `--dry-run --json` prints it."""
    pace = {"repeats": spec.repeats, "concurrency": spec.concurrency}
    checks = [planning.preflight(cases, scorer, live=bool(spec.agent), **pace) for scorer in scorers]
    played = planning.agent_preflight(cases, spec, checks)
    terminal.show_preflight(checks, played)
    return [to_builtins(check) | {"agent": to_builtins(played)} for check in checks]


def watch(lease: Lease, scorers: list[Scorer]) -> Report:
    """Do a lease's work, with its progress on standard error."""
    terminal.note(f"Run {lease.run.id}")
    terminal.announce_wait(lease)
    report = running.carry_out(
        lease,
        scorers=scorers,
        while_scoring=terminal.progress(lease.run),
        before_publishing=lambda: terminal.note("Publishing to MLflow…"),
    )
    if problem := report.publishing_problem:
        terminal.note(f"{problem}\nThe results are stored. `scoredeck publish {report.run.id}` tries again.")
    if lease.run.rescoring and lease.ended_as == "cancelled":
        terminal.note("Scoring was cancelled. The run is as it was before.")
    return report


def _carry_out(lease: Lease, scorers: list[Scorer], as_json: bool) -> None:
    report = watch(lease, scorers)
    _report(report.run, as_json, completed=report.completed)


def _report(run: Run, as_json: bool, *, completed: bool = True) -> None:
    summary = summary_of(run)
    if as_json:
        options.print_json(run_json(run, summary))
    else:
        terminal.show_run(RunResults(run))
    whole = completed and run.progress.status == "finished" and not any(s.errors for s in summary.values())
    raise Exit(DONE if whole else UNFINISHED)
