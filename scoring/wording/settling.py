"""The words for checking one version against another, and for trying changed cases again."""

from collections.abc import Iterator, Sequence

from scoring.analysis.comparison import Comparison
from scoring.analysis.settling import Proof
from scoring.core.runs import Run
from scoring.core.text import counted
from scoring.wording.figures import dollars, likely_change, points

RECORDED = "its answers were recorded elsewhere"
FROM_FILE = "it was read from a baseline file"
IN_PYTHON = "it was a Python function or object"
CHANGED = "its code has changed since, and git does not hold it as it was"
SAME_PLACE = "the new version is now in its place"
NOTHING_TO_TRY = "There is nothing to try again."
RUN_BOTH = "To settle it, run both versions from their folders or commits, as `scoredeck check` does."
REAL_TOOLS = "The agent's tools really run, each time."


def tries(count: int) -> str:
    """Write a number of tries."""
    return counted(count, "try", "tries")


def passes(passed: int, tried: int) -> str:
    """Write how often a version passed a case."""
    return f"{passed:,} of {tries(tried)}"


def finding(found: Proof, *, fell: bool) -> tuple[str, str]:
    """Name what is known of a changed case: its word in JSON, and its words for people."""
    if found == Proof.CONFIRMED:
        return ("broken", "Broken") if fell else ("fixed", "Fixed")
    if found == Proof.FLAKY:
        return "flaky", "Flaky"
    if found == Proof.SPOILT:
        return "unproven", "Now fails on both"
    return "unproven", "May have broken" if fell else "May be fixed"


def check_forecast(cases: int, repeats: int, versions: int, most: int, fresh_versions: int, *, early: bool) -> str:
    """Say how many tries a check may take, before it starts."""
    first, extra = cases * repeats * versions, cases * most * fresh_versions
    each = "on each version" if fresh_versions > 1 else "on the new version"
    told = [
        f"The {counted(cases, 'case')} will take {tries(first)}{', or fewer if the decision is safe early' * early}."
    ]
    if extra:
        told.append(
            f"A case that changes gets up to {most:,} more {each}: {first + extra:,} in all, if every case does."
        )
    return " ".join(told)


def catching_up(missing: int, cost: float) -> str:
    """Say what finishing two runs will do, before it starts."""
    price = f", for about {dollars(cost)}" if cost else ""
    return f"First the runs are finished{price}. They lack {counted(missing, 'result')}, counting those in error."


def forecast(cases: int, most_tries: int, cost: float | None, *, both: bool) -> Iterator[str]:
    """Say what trying the changed cases again will do, before it starts."""
    if cases:
        where = "on both versions, which take turns" if both else "on the new version"
        price = f", and about {dollars(cost)} for the agent" if cost else ""
        yield (
            f"{counted(cases, 'changed case')} will be tried again {where}, until confirmed broken, "
            f"confirmed fixed or flaky. That takes at most {tries(most_tries)}{price}. It stops as soon as it knows."
        )


def those_that_change(most: int) -> str:
    """Say what comes on top of a forecast that was made before the runs were complete."""
    return f"A case that changes among the new results may get up to {tries(most)} more on each version."


def cannot_run(version: str, why: str, *, uses_stored: bool) -> str:
    """Say that a version cannot be played."""
    return f"{version} cannot be run again, as {why}.{' Its stored tries are used.' * uses_stored}"


def too_few_stored(needed: int) -> str:
    """Warn that fresh tries of the new version alone cannot end in Don't ship."""
    return f"Those can show that a case is flaky, but proving a break would take {tries(needed)} of the old version."


def look(comparison: Comparison, played: int, cases: int) -> str:
    """Say how a large check stands."""
    changes = (
        f"{compared.scorer.name} {points(compared.difference, signed=True)} (likely {likely_change(compared.interval)})"
        for compared in comparison.by_weight[:3]
    )
    return f"After {played:,} of {cases:,} cases: {'; '.join(changes) or 'nothing is scored yet'}."


def round_of(cases: int, most: int, *, both: bool, first: bool) -> str:
    """Say how settling stands."""
    if not first:
        return f"{counted(cases, 'case')} still to settle."
    return f"{counted(cases, 'case')} changed. Each gets up to {tries(most)} more{' on each version' * both}."


def progress(busy: Sequence[Run], made: int, *, stopping: bool) -> str:
    """Say what the process that settles a comparison is doing."""
    if stopping:
        return "Stopping. The tries that have begun may finish first."
    if lacking := [run.progress for run in busy if not run.settles]:
        return f"Finishing the runs: {sum(p.done for p in lacking):,} of {sum(p.total for p in lacking):,} results."
    return f"{counted(made, 'fresh try', 'fresh tries')} so far." if made else "Starting the agents…"


def stopped_early(played: int, cases: int) -> str:
    """Say why a run lacks cases."""
    return f"It stopped early, after a random {played:,} of {cases:,} cases, as the decision was safe by then."


def budget_reached(budget: float | None) -> str:
    """Say why a check has paused."""
    return f"Going on could pass the budget of {dollars(budget)}, of which each version that runs gets an equal part."


def spent(count: int, cost: float) -> str:
    """Say what the fresh tries of a comparison took."""
    price = f", which cost {dollars(cost)}" if cost else ""
    return f"The changed cases got {counted(count, 'fresh try', 'fresh tries')}{price}. Pass rates leave those out."
