"""The leaderboard's chart of quality against cost."""

import math
from collections.abc import Sequence
from typing import Any

import altair as alt

from dashboard.views import charts
from scoring.services.leaderboards import Costs, Leaderboard
from scoring.wording import figures, spending

_HEIGHT = 385
# Labels are placed so that they fit the plot on a phone, in pixels; a wider one only moves them apart.
_PLOT, _LETTER, _LINE, _POINT = (260, 230), 6.5, 14, 5
_SPREAD_FOR_LOG = 20
_KINDS = {True: "Best at its cost", False: "Other runs"}

# Left, right, bottom and top.
Box = tuple[float, float, float, float]


def quality_against_cost(board: Leaderboard, costs: Costs, labels: Sequence[str], ids: Sequence[str]) -> charts.Spec:
    """Chart the pass rate of each run that has a cost. Those that no other beats on both are marked and joined."""
    cases, unit = spending.cost_unit(costs.per_case.values())
    short = charts.short_labels(labels)
    rows: list[dict[str, Any]] = [
        {
            "run": ids[standing.run],
            "Version": labels[standing.run],
            "label": short[standing.run],
            "rate": standing.pass_rate,
            "cost": costs.per_case[standing.run] * cases,
            "Pass rate": figures.percent(standing.pass_rate, 1),
            "Likely range": figures.likely(standing.interval),
            "Cost": f"{figures.dollars(costs.per_case[standing.run] * cases)} {unit}",
            "kind": _KINDS[standing.run in costs.unbeaten],
        }
        for standing in sorted(board.standings, key=lambda standing: standing.run not in costs.unbeaten)
        if standing.run in costs.per_case
    ]
    _share_labels(rows)
    cheapest, dearest = min(row["cost"] for row in rows), max(row["cost"] for row in rows)
    log = 0 < cheapest < dearest / _SPREAD_FOR_LOG
    across = (cheapest / 1.5, dearest * 1.5) if log else (0, dearest * 1.1 or 1)
    rates = [row["rate"] for row in rows]
    up = max(0, math.floor(min(rates) * 10 - 0.3) / 10), min(1, math.ceil(max(rates) * 10 + 0.3) / 10)
    stretch = math.log if log else float
    xs = [_share(stretch(row["cost"]), *map(stretch, across)) * _PLOT[0] for row in rows]
    places = place_labels([row["label"] for row in rows], xs, [_share(rate, *up) * _PLOT[1] for rate in rates])
    rows = [row | {"place": place} for row, place in zip(rows, places, strict=True)]
    return charts.filled(_layout(across, up, log, unit), rows[::-1], _HEIGHT)


def _share_labels(rows: list[dict[str, Any]]) -> None:
    """Runs with the same figures lie on one spot, where only the first of their labels would be drawn."""
    spots: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in rows:
        spots.setdefault((row["Pass rate"], row["Cost"]), []).append(row)
    for first, *others in spots.values():
        if others:
            first["label"] += f", {others[0]['label']}" if len(others) == 1 else f" and {len(others)} more"
        for row in others:
            row["label"] = ""


def place_labels(labels: Sequence[str], xs: Sequence[float], ys: Sequence[float]) -> list[str | None]:
    """Choose how to align each label above its point, in turn. `None` for one that would cover a label or a point."""
    taken: list[Box] = [(x - _POINT, x + _POINT, y - _POINT, y + _POINT) for x, y in zip(xs, ys, strict=True)]
    places: list[str | None] = []
    for label, x, y in zip(labels, xs, ys, strict=True):
        width = len(label) * _LETTER
        lefts = {"center": x - width / 2, "right": x - width, "left": x}
        boxes = {align: (left, left + width, y + _POINT + 2, y + _POINT + 2 + _LINE) for align, left in lefts.items()}
        fitting = (align for align, box in boxes.items() if box[0] >= 0 and box[1] <= _PLOT[0])
        places.append(next((a for a in fitting if not any(_overlap(boxes[a], other) for other in taken)), None))
        if place := places[-1]:
            taken.append(boxes[place])
    return places


def _overlap(one: Box, other: Box) -> bool:
    return one[0] < other[1] and other[0] < one[1] and one[2] < other[3] and other[2] < one[3]


def _share(value: float, low: float, high: float) -> float:
    return (value - low) / (high - low)


@charts.layout
def _layout(across: tuple[float, float], up: tuple[float, float], log: bool, unit: str) -> Any:
    ticks = [10.0**power * step for power in range(-6, 7) for step in (1, 3)]
    axis = alt.Axis(labelExpr=charts.DOLLAR_TICKS, labelOverlap=True, labelSeparation=8, tickCount=5)
    if log:
        axis.values = [tick for tick in ticks if across[0] <= tick <= across[1]]
    base = alt.Chart().encode(
        x=alt.X(
            "cost:Q",
            title=f"Cost {unit}" + " (log scale)" * log,
            scale=alt.Scale(type="log" if log else "linear", domain=list(across), nice=False),
            axis=axis,
        ),
        y=alt.Y("rate:Q", title=None, scale=alt.Scale(domain=list(up)), axis=alt.Axis(format="%", tickCount=4)),
    )
    kinds, legend = list(_KINDS.values()), alt.Legend(title=None, orient="bottom", labelLimit=220)
    points = base.mark_point(filled=True, size=120, opacity=0.9, cursor="pointer").encode(
        color=alt.Color("kind:N", scale=alt.Scale(domain=kinds, range=[charts.ACCENT, charts.NEUTRAL]), legend=legend),
        shape=alt.Shape("kind:N", scale=alt.Scale(domain=kinds, range=["diamond", "circle"]), legend=legend),
        tooltip=["Version:N", "Pass rate:N", "Likely range:N", "Cost:N"],
    )
    line = base.transform_filter(alt.datum.kind == _KINDS[True]).mark_line(
        color=charts.ACCENT, opacity=0.45, strokeDash=[4, 3], interpolate="step-after", aria=False
    )
    names = base.transform_filter("datum.place").encode(text="label:N")
    names = names.mark_text(align=alt.expr("datum.place"), dy=-14, fontSize=12, color=charts.NEUTRAL, fontWeight=600)
    return alt.layer(line, points.add_params(alt.selection_point(name=charts.PICKED, fields=["run"])), names)
