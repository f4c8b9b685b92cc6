"""How often repeated tries all pass, and of which cases that is said."""

from scoring.core.summary import ScorerSummary
from scoring.core.text import counted
from scoring.wording.figures import percent

_MOST_TOLD = 10


def pass_k(summary: ScorerSummary) -> str:
    """Write pass^k for the first ten k. Those that only some cases have enough tries for say so."""
    every = summary.scored_cases
    figures = zip(summary.pass_k[:_MOST_TOLD], _cases_counted(summary), strict=False)
    return ", ".join(
        f"pass^{k} {percent(chance, 1)}" + f" ({cases:,} of {every:,} cases)" * (cases < every)
        for k, (chance, cases) in enumerate(figures, 1)
    )


def every_time(summary: ScorerSummary) -> str:
    """Say how many cases pass all of the most tries that any has. Nothing if none was repeated."""
    if (k := len(counts := _cases_counted(summary))) < 2:
        return ""
    lead, others = f"Passes {k} times out of {k}: {percent(summary.pass_k[-1])} of", summary.scored_cases - counts[-1]
    if not others:
        return f"{lead} cases"
    return f"{lead} the {counted(counts[-1], 'case')} with {k} scored tries, leaving out {others:,} with fewer"


def _cases_counted(summary: ScorerSummary) -> list[int]:
    """Nothing for a summary that was stored without the counts, and needs them."""
    even = summary.scored >= summary.scored_cases * len(summary.pass_k)
    return summary.pass_k_cases or [summary.scored_cases] * len(summary.pass_k) * even
