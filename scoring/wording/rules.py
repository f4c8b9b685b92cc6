"""An experiment's rules and pass marks in plain words."""

from collections.abc import Iterator, Mapping, Sequence

from scoring.core.rules import EVERY_SCORER, Rules
from scoring.core.spec import ScorerSpec
from scoring.wording.figures import scorer_labels


def listed(rules: Rules, scorers: Sequence[ScorerSpec]) -> list[str]:
    """Write each rule as a sentence. A check that is not among `scorers` goes by its name."""
    labels = scorer_labels(scorers)

    def each(limits: Mapping[str, float]) -> Iterator[tuple[str, float]]:
        for name in sorted(limits, key=lambda name: name == EVERY_SCORER):
            every = "Every other check" if len(limits) > 1 else "Every check"
            yield every if name == EVERY_SCORER else f"“{labels.get(name, name)}”", limits[name]

    told = [f"{check} passes with a score of {exact(mark)} or more." for check, mark in each(rules.pass_marks)]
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


def exact(number: float) -> str:
    """Write a number that a person chose. Rounded like a measurement, it would state another rule."""
    return f"{number:,.10f}".rstrip("0").rstrip(".")


def _may_fall(drop: float) -> str:
    size = exact(100 * drop)
    return f"may fall by at most {size} point{'s' * (size != '1')}" if drop else "may not fall at all"


def _amount(dollars: float) -> str:
    return f"{dollars:,.2f}" if round(dollars, 2) == dollars else exact(dollars)
