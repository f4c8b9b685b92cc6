"""Results in a terminal. Everything passes through `printable`, and nothing is read as markup."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size

from scoring.core.errors import ScoredeckError
from scoring.core.repeating import repeating
from scoring.core.text import counted, printable, shorten
from scoring.store import runs
from scoring.store.runs import Run
from scoring.wording import figures

if TYPE_CHECKING:
    from scoring.core.tables import RunScores
    from scoring.services.comparisons import RunComparison
    from scoring.services.decisions import Check
    from scoring.services.planning import Preflight

_GROUPS_SHOWN = 5
_REFRESH_SECONDS = 0.25


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """One line a row and no borders, so that it is quick at any length and easy to grep."""
    lines = [[shorten(printable(cell), 200) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print("\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines))


def show_preflight(checks: Sequence[Preflight]) -> None:
    for check in checks:
        note(
            " ".join(filter(None, (f"{check.scorer.name}:", check.reach, check.credentials_problem or check.forecast)))
        )


@contextmanager
def progress(run: Run) -> Iterator[None]:
    """A bar on standard error that follows the store, so it also shows another process's work."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False, auto_refresh=False)
    task = bar.add_task("Scoring", total=run.total, completed=run.done)

    def refresh() -> None:
        with suppress(ScoredeckError):
            now = runs.get(run.id)
            doing = "Waiting for other runs" if now.status == "queued" else "Scoring"
            bar.update(task, completed=now.done, description=doing, refresh=True)

    with bar:
        try:
            with repeating(_REFRESH_SECONDS, refresh):
                yield
        finally:
            refresh()


def follow(run: Run) -> Run:
    with progress(run):
        while (run := runs.get(run.id)).active:
            time.sleep(_REFRESH_SECONDS)
    return run


def show_runs(found: Sequence[Run]) -> None:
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


def show_run(run: Run, scores: RunScores) -> None:
    from scoring.analysis.failures import all_failure_groups
    from scoring.analysis.rates import summarise
    from scoring.services.baselines import against_baseline
    from scoring.services.results import first_error, moved_thresholds
    from scoring.wording import sentences

    say(f"{run.spec.version} in {run.spec.experiment}: {counted(run.dataset.facts.cases, 'case')}, {run.status}")
    if comparison := against_baseline(run, runs.listed(run.spec.experiment), moved_thresholds(run, scores)):
        say(f"Against {comparison.baseline_name}: {comparison.headline}")
    summary = summarise(scores)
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
    _list("Repeats", [f"{name}: {figures.reliability(s)}" for name, s in summary.items() if len(s.pass_k) > 1])
    groups = all_failure_groups(scores)[:_GROUPS_SHOWN]
    _list("What failed", [f"{sentences.failure(group)} ({group.scorer.name})" for group in groups])
    _list("Scorer errors", [f"{name}: {first_error(run, name)}" for name, found in summary.items() if found.errors])
    pending = run.publishing_pending and "Publishing to MLflow is pending."
    unfinished = run.status != "finished" and not run.active and f"`scoredeck resume {run.id}` finishes it."
    for line in filter(None, (figures.judge_use(run.usage), run.message, unfinished, pending)):
        say(f"\n{line}")


def show_comparison(comparison: RunComparison, checks: list[Check]) -> None:
    from scoring.services.decisions import overall
    from scoring.wording import sentences

    say(f"{comparison.candidate_name} against {comparison.baseline_name}\n{comparison.headline}")
    _list("Checks", [f"{check.result:<9}  {check.name}: {check.message}" for check in checks])
    _list("What grew", [sentences.growth(group) for group in comparison.grown_groups[:_GROUPS_SHOWN]])
    _list("Time and cost", [f"{what}: {old} -> {new}" for what, old, new in comparison.effort])
    _list("Settings that differ", [f"{what}: {old} -> {new}" for what, old, new in comparison.setting_changes])
    _list("Not covered", comparison.cautions)
    say(f"\nGate: {overall(checks)}")


def _list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        say("\n".join([f"\n{heading}", *("  " + line.replace("\n", " ") for line in lines)]))
