"""The agent's cost and time by version, for Overview and for an experiment's report."""

from collections.abc import Sequence

from msgspec import Struct

from dashboard.views import charts
from scoring.services.history import UsagePoint
from scoring.wording import spending


class TrendCard(Struct):
    # The latest figure, and the version that it is of.
    tile: spending.Tile
    version: str
    chart: charts.Spec

    @property
    def description(self) -> str:
        return f"{self.tile.title} by version"


def trend_cards(points: Sequence[UsagePoint]) -> list[TrendCard]:
    """Make a card for cost, or for tokens while the latest price is unknown, and one for time."""
    cards = []
    if counted := [point for point in points if point.usage.mean_priced_cost is not None]:
        latest = counted[-1]
        unit = spending.cost_unit(point.usage.cost_per_case for point in counted)
        if latest.usage.cost_per_case is not None:
            priced = [(p, each * unit[0], None) for p in counted if (each := p.usage.cost_per_case) is not None]
            tile, chart = spending.cost_tile(latest.usage, unit), charts.usage_trend(priced, "cost", f"Cost {unit[1]}")
        else:
            tokens = [(p, each, None) for p in counted if (each := p.usage.mean_tokens) is not None]
            tile, chart = spending.token_tile(latest.usage), charts.usage_trend(tokens, "count", "Tokens per case")
        cards.append(TrendCard(tile, latest.label, chart))
    if timed := [(p, each, p.usage.p95_seconds) for p in points if (each := p.usage.p50_seconds) is not None]:
        latest, chart = timed[-1][0], charts.usage_trend(timed, "time", "Median time")
        cards.append(TrendCard(spending.time_tile(latest.usage), latest.label, chart))
    return cards


def about_trends(points: Sequence[UsagePoint]) -> str:
    """Say how the charts are to be read."""
    bars = "Bars reach the time within which 95% finish." * any(p.usage.p95_seconds is not None for p in points)
    return f"{bars} {'Lines join only runs on the same cases.' * any(point.setup for point in points)}".strip()
