"""What a version must meet to ship, besides being no worse. An experiment keeps one set."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from scoring.core.spec import ScorerSpec

# A limit under this name holds for every scorer that has none of its own.
EVERY_SCORER = ""


class Rules(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    # By scorer name, from 0 to 1.
    pass_marks: dict[str, float] = {}
    min_pass_rate: dict[str, float] = {}
    max_drop: dict[str, float] = {}
    # US dollars for the mean case, and seconds within which 95% of cases end.
    max_cost: float | None = None
    max_seconds: float | None = None
    # Of the mean cost and the median time, against the baseline's: 0.5 allows half as much again.
    max_cost_rise: float | None = None
    max_time_rise: float | None = None

    def overridden_by(self, other: Rules) -> Rules:
        """Return these rules, with each that `other` sets in its place."""
        merged = {
            name: getattr(self, name) | value if isinstance(value, dict) and EVERY_SCORER not in value else value
            for name, value in structs.asdict(other).items()
            if value is not None
        }
        return structs.replace(self, **merged)


def limit_for(limits: Mapping[str, float], scorer: str) -> float | None:
    """Look up a scorer's own limit, or else the one for every scorer."""
    return limits.get(scorer, limits.get(EVERY_SCORER))


def at_marks(scorers: Sequence[ScorerSpec], marks: Mapping[str, float]) -> list[ScorerSpec]:
    """Return the scorers, each with the pass mark that is given for its name, or else its own."""
    return [structs.replace(scorer, threshold=marks.get(scorer.name, scorer.threshold)) for scorer in scorers]
