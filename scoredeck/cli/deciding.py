"""Commands that say ship, hold or don't ship, in words and in their exit status: check, compare, settle and gate."""

from pathlib import Path
from typing import Annotated, NamedTuple, NoReturn

from typer import Argument, Exit, Option, Typer

from scoredeck.cli import evaluating, options
from scoredeck.cli.exits import DONE, GATE_FAILED, UNFINISHED
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
from scoring.core.rules import Rules
from scoring.core.settling import DEFAULT_MAX_TRIES
from scoring.core.spec import (
    DEFAULT_AGENT_CONCURRENCY,
    DEFAULT_CONCURRENCY,
    DEFAULT_EXPERIMENT,
    DEFAULT_TIMEOUT,
    DEFAULT_TRACE_LIMIT,
    RunSpec,
)
lazy from scoredeck import gate_files
lazy from scoredeck.cli import terminal
lazy from scoredeck.json_forms import decision_json
lazy from scoring.core.runs import Run
lazy from scoring.services import agents, checking, decisions, planning, runs, settling
lazy from scoring.services.comparisons import RunComparison
lazy from scoring.services.decisions import Decision
lazy from scoring.services.rules import checked, read_rules
lazy from scoring.services.settling import Contest

commands = Typer()

_MAX_TRIES = "The most fresh tries of a changed case, on each version."
_AGAINST = "The old version: a folder, a URL, git:REF, a run or a baseline file. Without it, only the rules decide."
Baseline = Annotated[str, Argument(help="The run to measure against.")]
Candidate = Annotated[str, Argument(help="The new run.")]
RulesFile = Annotated[Path | None, Option("--rules", metavar="FILE", help="A file from an experiment's Rules page.")]
MinPassRate = Annotated[list[str] | None, Option(metavar="[SCORER=]X", help="Fail below this pass rate. Repeatable.")]
MaxDrop = Annotated[
    list[str] | None, Option(metavar="[SCORER=]X", help="Fail if a pass rate drops by more. Repeatable.")
]
MaxCost = Annotated[float | None, Option(metavar="DOLLARS", help="Fail if the mean case costs more.")]
MaxSeconds = Annotated[float | None, Option(help="Fail unless 95% of cases end within this time.")]
MaxCostRise = Annotated[str | None, Option(metavar="X", help="Fail if a case's cost rises by more, as in 0.5 or 50%.")]
MaxTimeRise = Annotated[str | None, Option(metavar="X", help="Fail if the median time rises by more.")]
Junit = Annotated[Path | None, Option(help="Write the decision's checks as JUnit XML.")]
Markdown = Annotated[Path | None, Option(help="Write a summary for a pull request.")]


class _Outputs(NamedTuple):
    junit: Path | None
    markdown: Path | None
    as_json: bool


@commands.command()
def check(
    dataset: options.DatasetName,
    more_scorers: options.MoreScorers = None,
    agent: options.Agent = None,
    against: Annotated[str | None, Option(metavar="OLD", help=_AGAINST)] = None,
    scorers: options.Scorers = None,
    config: options.Config = None,
    max_tries: Annotated[int, Option(help=_MAX_TRIES)] = DEFAULT_MAX_TRIES,
    stop_early: Annotated[bool, Option(help="On a large set, stop once the decision is safe.")] = True,
    budget: options.Budget = None,
    rules: RulesFile = None,
    min_pass_rate: MinPassRate = None,
    max_drop: MaxDrop = None,
    max_cost: MaxCost = None,
    max_seconds: MaxSeconds = None,
    max_cost_rise: MaxCostRise = None,
    max_time_rise: MaxTimeRise = None,
    junit: Junit = None,
    markdown: Markdown = None,
    experiment: options.Experiment = DEFAULT_EXPERIMENT,
    version: options.Version = None,
    repeats: options.Repeats = 1,
    concurrency: options.Concurrency = DEFAULT_CONCURRENCY,
    agent_concurrency: options.AgentConcurrency = DEFAULT_AGENT_CONCURRENCY,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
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
    """Run a new version against an old one, settle what changed, and say whether it can ship."""
    outputs = _outputs(junit, markdown, as_json)
    limits = _limits(rules, min_pass_rate, max_drop, max_cost, max_seconds, max_cost_rise, max_time_rise)
    chosen = evaluating.chosen_scorers([*(scorers or []), *(more_scorers or [])], config, dataset)
    location = agents.locate(agent) if agent else None
    old = None if against is None else checking.old_version(against, location)
    pace = {"concurrency": concurrency, "agent_concurrency": agent_concurrency, "timeout": timeout, "budget": budget}
    settings = {"repeats": repeats, "use_cache": cache, "publish": publish, "trace_limit": trace_limit, **pace}
    choices = checking.Choices(chosen, experiment, version, location, old, limits, max_tries, stop_early, settings)
    with options.source(dataset, encoding, columns, sheet, trace_filter).checked() as cases:
        planned = checking.plan(cases, choices)
        estimates = evaluating.show_estimates(cases, planned.new, chosen)
        if isinstance(planned.old, RunSpec) and (cost := planning.agent_preflight(cases, planned.old, [])):
            terminal.note(f"Old version: {cost.forecast}")
        for sentence in planned.told:
            terminal.note(sentence)
        if dry_run:
            if as_json:
                options.print_json(estimates)
            return
        contest = checking.start(COMMAND_LINE, planned, cases)
    _hold(contest, limits, outputs)


@commands.command()
def compare(
    baseline: Baseline,
    candidate: Candidate,
    rules: RulesFile = None,
    min_pass_rate: MinPassRate = None,
    max_drop: MaxDrop = None,
    max_cost: MaxCost = None,
    max_seconds: MaxSeconds = None,
    max_cost_rise: MaxCostRise = None,
    max_time_rise: MaxTimeRise = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: options.AsJson = False,
) -> None:
    """Decide between two stored runs, running nothing. Exits 0 for Ship, 1 for Don't ship and 3 for Hold."""
    outputs = _outputs(junit, markdown, as_json)
    limits = _limits(rules, min_pass_rate, max_drop, max_cost, max_seconds, max_cost_rise, max_time_rise)
    old, new = runs.named(baseline), runs.named(candidate)
    decisions.refuse_unknown_scorers(limits, new.spec.scorers)
    _decide(new, old, limits, outputs)


@commands.command()
def settle(
    baseline: Baseline,
    candidate: Candidate,
    max_tries: Annotated[int | None, Option(help=_MAX_TRIES)] = None,
    budget: options.Budget = None,
    rules: RulesFile = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: options.AsJson = False,
) -> None:
    """Finish two stored runs, try the cases that changed between them again, and decide."""
    outputs, limits = _outputs(junit, markdown, as_json), _limits(rules)
    old, new = runs.named(baseline), runs.named(candidate)
    planned = settling.plan(RunComparison(old, new, limits.pass_marks), max_tries)
    terminal.note("\n".join(planned.told))
    if not planned.has_work:
        _decide(new, old, limits, outputs, tries=0)
    _hold(settling.begin(COMMAND_LINE, planned, budget, limits), limits, outputs)


@commands.command()
def gate(
    run: options.RunName,
    rules: RulesFile = None,
    min_pass_rate: MinPassRate = None,
    max_cost: MaxCost = None,
    max_seconds: MaxSeconds = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: options.AsJson = False,
) -> None:
    """Decide on one stored run by the rules alone, with no baseline."""
    outputs, limits = _outputs(junit, markdown, as_json), _limits(rules, min_pass_rate, None, max_cost, max_seconds)
    stored = runs.named(run)
    decisions.refuse_unknown_scorers(limits, stored.spec.scorers)
    _decide(stored, None, limits, outputs)


def _outputs(junit: Path | None, markdown: Path | None, as_json: bool) -> _Outputs:
    """Refuses a file that could not be written, before anything is spent."""
    for path in filter(None, (junit, markdown)):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{path} cannot be written. Name a file in a folder that exists.")
    return _Outputs(junit, markdown, as_json)


def _limits(
    file: Path | None,
    min_pass_rate: list[str] | None = None,
    max_drop: list[str] | None = None,
    max_cost: float | None = None,
    max_seconds: float | None = None,
    max_cost_rise: str | None = None,
    max_time_rise: str | None = None,
) -> Rules:
    typed = Rules(
        min_pass_rate=options.fractions("--min-pass-rate", min_pass_rate),
        max_drop=options.fractions("--max-drop", max_drop),
        max_cost=max_cost,
        max_seconds=max_seconds,
        max_cost_rise=options.rise("--max-cost-rise", max_cost_rise),
        max_time_rise=options.rise("--max-time-rise", max_time_rise),
    )
    return (read_rules(file) if file else Rules()).overridden_by(checked(typed))


def _hold(contest: Contest, limits: Rules, outputs: _Outputs) -> NoReturn:
    playing = contest.new.missing
    terminal.announce_wait(contest.leases[0])
    settled = settling.carry_out(contest, terminal.note, terminal.progress(playing.run) if playing else None)
    for problem in filter(None, [settled.problem, *settled.publishing_problems]):
        terminal.note(problem)
    _decide(settled.candidate, settled.baseline, limits, outputs, settled.tries)


def _decide(run: Run, baseline: Run | None, limits: Rules, outputs: _Outputs, tries: int | None = None) -> NoReturn:
    decision = Decision(run, baseline, limits)
    if outputs.junit:
        outputs.junit.write_bytes(gate_files.junit(decision))
    if outputs.markdown:
        outputs.markdown.write_text(gate_files.markdown(decision), encoding="utf-8")
    if outputs.as_json:
        options.print_json(decision_json(decision, tries))
    else:
        terminal.show_decision(decision)
    raise Exit({"ship": DONE, "stop": GATE_FAILED, "hold": UNFINISHED}[decision.choice])
