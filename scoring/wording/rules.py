"""An experiment's rules and pass marks in plain words."""

from collections.abc import Iterator, Mapping, Sequence

from scoring.core.rules import EVERY_SCORER, Rules
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.core.text import counted
from scoring.wording.figures import scorer_labels

# Each decision's tone, its name, and when it is made.
DECISIONS = (
    (
        "bad",
        "Don't ship",
        "When any of these is so:",
        (
            "A check got worse, by more than luck explains.",
            "Trying again confirmed that cases broke.",
            "A case that must pass failed.",
            "The version went past a limit that is set below.",
        ),
    ),
    (
        "warn",
        "Hold",
        "When it is too soon to say, because:",
        (
            "A check fell by over 10 points, or there are new crashes, but that could still be luck.",
            "Fewer cases were scored, or errors left some unscored.",
            "Cases fail in a first run, with no minimum to go by.",
            "Something that has a limit was not measured.",
        ),
    ),
    (
        "good",
        "Ship",
        "When none of those is so.",
        ("It still names any case that broke.", "It says what these cases could not have shown."),
    ),
)


def listed(rules: Rules, scorers: Sequence[ScorerSpec]) -> list[str]:
    """Write each rule as a sentence. A check that is not among `scorers` goes by its name."""
    labels = scorer_labels(scorers)

    def each(limits: Mapping[str, float]) -> Iterator[tuple[str, float]]:
        for name in sorted(limits, key=lambda name: name == EVERY_SCORER):
            every = "Every other check" if len(limits) > 1 else "Every check"
            yield every if name == EVERY_SCORER else f"“{labels.get(name, name)}”", limits[name]

    told = [
        f"{check} passes with a score of {exact(mark)}{' or more' * (mark < 1)}."
        for check, mark in each(rules.pass_marks)
    ]
    told += [f"{check} must pass at least {exact(100 * rate)}% of cases." for check, rate in each(rules.min_pass_rate)]
    told += [f"{check} {_may_fall(drop)}." for check, drop in each(rules.max_drop)]
    if rules.max_cost is not None:
        told.append(f"A case may cost at most ${_amount(rules.max_cost)} on average.")
    if rules.max_seconds is not None:
        told.append(f"95% of cases must end within {exact(rules.max_seconds)} s.")
    for what, rise in (
        ("average cost of a case", rules.max_cost_rise),
        ("typical time of a case", rules.max_time_rise),
    ):
        if rise is not None:
            told.append(f"The {what} may {f'rise by at most {exact(100 * rise)}%' if rise else 'not rise'}.")
    return told


def what_if(marks: Mapping[str, float], saved: Sequence[ScorerSpec]) -> str:
    """List pass marks that are being tried, each beside those that its check has in `saved`."""
    told = []
    for name, label in scorer_labels(list({scorer.name: scorer for scorer in saved}.values())).items():
        if name in marks:
            others = dict.fromkeys(exact(s.threshold) for s in saved if s.name == name and s.threshold != marks[name])
            told.append(f"{label}: {exact(marks[name])}" + f", not {' or '.join(others)}" * bool(others))
    return "; ".join(told) + "."


def all_runs(count: int) -> str:
    """Name every run that a change reaches."""
    return {1: "the only run", 2: "both runs"}.get(count, f"all {count:,} runs")


def must_pass_count(count: int, run: Run) -> str:
    """Say how many of a run's cases must pass."""
    cases = counted(run.dataset.facts.cases, "case")
    return f"Marked in the latest run, {run.spec.version}: {f'{count:,}' if count else 'none'} of its {cases}."


def exact(number: float) -> str:
    """Write a number that a person chose. Rounded like a measurement, it would state another rule."""
    return f"{number:,.10f}".rstrip("0").rstrip(".")


def _may_fall(drop: float) -> str:
    size = exact(100 * drop)
    return f"may fall by at most {size} point{'s' * (size != '1')}" if drop else "must stay level or rise"


def _amount(dollars: float) -> str:
    return f"{dollars:,.2f}" if round(dollars, 2) == dollars else exact(dollars)
