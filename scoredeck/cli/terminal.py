"""Results in a terminal. Everything passes through `printable`, and nothing is read as markup."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

from rich.cells import cell_len, set_cell_size
lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from scoring.core import settings
from scoring.core.errors import ScoredeckError
from scoring.core.repeating import repeating
from scoring.core.runs import Run
from scoring.core.text import counted, printable, quoted, shorten
from scoring.services import runs
from scoring.wording import figures, reliability, spending
lazy from scoring.services.decisions import Decision
lazy from scoring.services.leads import decision_on
lazy from scoring.services.planning import AgentPreflight, Preflight
lazy from scoring.services.results import RunResults, cases_to_replay
lazy from scoring.services.running import Lease
lazy from scoring.wording import blame, sentences, settling

_GROUPS_SHOWN = 5
_CASES_SHOWN = 15
_REFRESH_SECONDS = 0.25


def say(text: str = "") -> None:
    """Print a line on standard output."""
    print(printable(text), flush=True)


def note(text: str) -> None:
    """Print a line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table with one line a row and no borders, so that it is quick at any length and easy to grep."""
    lines = [[shorten(printable(cell), 200) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print("\n".join("  ".join(map(set_cell_size, line, widths, strict=False)).rstrip() for line in lines))


def show_preflight(checks: Sequence[Preflight], agent: AgentPreflight | None) -> None:
    """Print what each scorer can score, and what it and the agent may cost."""
    if agent:
        note(f"Agent: {agent.forecast}")
    for check in checks:
        note(
            " ".join(filter(None, (f"{check.scorer.name}:", check.reach, check.credentials_problem or check.forecast)))
        )


def announce_wait(lease: Lease) -> None:
    """Say if other runs go first. A log, unlike a terminal, shows no progress bar until the end."""
    if lease.runs_ahead() >= (limit := settings.most_runs_at_once()):
        note(f"Waiting its turn: SCOREDECK_MAX_RUNS lets {counted(limit, 'run')} go at once.")


@contextmanager
def progress(run: Run) -> Iterator[None]:
    """Show a bar on standard error. It follows the store, so it also shows another process's work."""
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False, auto_refresh=False)
    task = bar.add_task("Scoring", total=run.progress.total, completed=run.progress.done)

    def refresh() -> None:
        with suppress(ScoredeckError):
            now = runs.get(run.id)
            if bool(now.rescoring) == bool(run.rescoring):
                doing = "Waiting for other runs" if now.progress.status == "queued" else "Scoring"
                bar.update(task, completed=now.progress.done, description=doing, refresh=True)
            # A rescoring that has finished shows only in the results that it changed.
            elif now.revision != run.revision:
                bar.update(task, completed=run.progress.total, description="Scoring", refresh=True)

    with bar:
        try:
            # A log gets only the last state.
            with repeating(_REFRESH_SECONDS, refresh) if bar.console.is_terminal else nullcontext():
                yield
        finally:
            refresh()


def follow(run: Run) -> Run:
    """Wait, with a bar, for another process to stop working on a run."""
    with progress(run):
        while (run := runs.get(run.id)).busy:
            time.sleep(_REFRESH_SECONDS)
    return run


def show_runs(found: Sequence[Run]) -> None:
    """Print a table of runs."""

    def rates(run: Run) -> str:
        return "; ".join(
            f"{name} {figures.percent(s.pass_rate)}" + ("" if s.scored == s.total else f" ({figures.coverage(s)})")
            for name, s in (run.summary or {}).items()
        )

    if not found:
        say("No runs yet. Try `scoredeck demo`, or `scoredeck run --help`.")
        return
    table(
        ("Run", "Started", "Experiment", "Version", "Status", "Cases", "Pass rates"),
        (
            (r.id, figures.moment(r.created_at), r.spec.experiment, r.spec.version, r.status, f"{cases:,}", rates(r))
            for r in found
            for cases in [r.dataset.facts.cases]
        ),
    )


def show_run(results: RunResults, thresholds: dict[str, float] | None = None) -> None:
    """Print a run's decision, pass rates and failures."""
    run, summary = results.run, results.summary
    decision = decision_on(run, runs.listed(run.spec.experiment), thresholds)
    say(f"{decision.headline} {decision.warning}".strip())
    for group in decision.causes[:1]:
        say(group.told)
    status = run.status.replace("_", " ")
    say(f"{decision.subject} in {run.spec.experiment}: {counted(run.dataset.facts.cases, 'case')}, {status}")
    say()
    table(
        ("Scorer", "Pass rate", "Likely range", "Mean score", "Passed", "Failed", "Based on"),
        (
            (
                name,
                figures.percent(found.pass_rate, 1),
                figures.likely(found.interval),
                figures.score(found.mean_score),
                f"{found.passed:,}",
                f"{found.failed:,}",
                figures.coverage(found),
            )
            for name, found in summary.items()
        ),
    )
    show_list("Repeats", [f"{name}: {reliability.pass_k(s)}" for name, s in summary.items() if len(s.pass_k) > 1])
    usage = results.agent_usage
    spent = [f"{what}: {value}" for what, value in spending.facts(usage)]
    show_list("The agent's cost and time", spent and spent + spending.gaps(usage, run.spec))
    groups = results.failure_groups[:_GROUPS_SHOWN]
    show_list("What failed", [f"{sentences.failure(group)} ({group.scorer.name})" for group in groups])
    if outages := results.outages:
        show_list(f"An outage stopped {counted(outages, 'case')}", [results.first_outage])
    errors = [f"{name}: {results.first_error(name)}" for name, found in summary.items() if found.errors > outages]
    show_list("Scorer errors", errors)
    pending = run.publishing_pending and "Publishing to MLflow is pending."
    rescoring = (
        run.rescoring and f"Scoring with {', '.join(s.name for s in run.rescoring.scorers)}: {run.rescoring.status}."
    )
    unfinished = (
        (run.progress.status != "finished" or outages > 0)
        and not run.busy
        and f"`scoredeck resume {run.id}` finishes {'that scoring' if run.rescoring else 'it'}."
    )
    replays = figures.replays(begun) if (begun := cases_to_replay(run)) else None
    for line in filter(
        None, (figures.judge_use(run.usage), rescoring, run.progress.message, unfinished, replays, pending)
    ):
        say(f"\n{line}")


def show_decision(decision: Decision) -> None:
    """Print a decision, and all that it rests on."""
    run, comparison = decision.run, decision.comparison
    ids = f"{comparison.baseline.id} {run.id}" if comparison else run.id
    say(f"{decision.headline}\n{decision.subject} ({ids})")
    if comparison and comparison.spending_change:
        say(comparison.spending_change)
    show_list("Checks", [f"{check.result:<9}  {check.name}: {check.message}" for check in decision.checks])
    show_list("Why cases broke", [group.told for group in decision.causes[:_GROUPS_SHOWN]])
    if comparison and decision.was_tried_again:
        names = comparison.baseline_name, comparison.candidate_name
        told = (
            f"{c.words}: {quoted(c.name)}. {names[0]} passed {settling.passes(*c.before)}, "
            f"and {names[1]} {settling.passes(*c.after)}."
            for c in decision.changed_cases[:_CASES_SHOWN]
        )
        show_list("Cases that changed", [*told, *filter(None, [decision.effort])])
    command = [f"`scoredeck settle {ids}` does that."] if decision.can_go_on else []
    show_list(decision.outlook_heading, decision.outlook + command * (decision.choice == "hold"))
    if comparison:
        show_list("What changed in the agent", [blame.change_line(change) for change in comparison.blame.changes])
        spent = [f"{what}: {old} -> {new}" + f" ({by})" * bool(by) for what, old, new, by in comparison.spending]
        show_list("Cost and time", spent + comparison.spending_notes)
        differing = [f"{what}: {old} -> {new}" for what, old, new in comparison.setting_changes]
        show_list("Settings that differ", differing)
    completing = [f"`scoredeck settle {ids}` plays the rest."] * (run.status == "stopped_early")
    show_list("Notes", decision.cautions + completing)
    say(f"\nGate: {decision.gate} ({decision.word})")


def show_list(heading: str, lines: Sequence[str]) -> None:
    """Print lines under a heading, or nothing if there are none."""
    if lines:
        say("\n".join([f"\n{heading}", *("  " + line.replace("\n", " ") for line in lines)]))
