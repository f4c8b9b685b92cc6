"""The charts of the pages and of the report, as Vega-Lite specifications. Users' text is only ever data."""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from functools import lru_cache
from itertools import takewhile
from typing import Any

import altair as alt

from scoring.core.text import shorten
from scoring.services.comparisons import Comparison
from scoring.services.history import Trend, UsagePoint
from scoring.wording import figures
from scoring.wording.sentences import VERDICT_WORDS

Spec = dict[str, Any]

# Each reads on a light and on a dark background.
ACCENT, _GOOD, _BAD, NEUTRAL, _GRID = "#5b67e8", "#1a9e77", "#e0566a", "#8a90a5", "#8a90a533"
_SETUP_COLOURS = [ACCENT, "#d9822b", "#17a2b8", "#b05cc7", NEUTRAL]
_LONGEST_LABEL = 20
_LABELS_THAT_SLANT = 10
DOLLAR_TICKS = "format(datum.value, datum.value < 0.1 ? '$.4~f' : '$,.2f')"
# How a kind of measure is written: in a tooltip, and on an axis, as a Vega expression.
_MEASURES: dict[str, tuple[Callable[[float], str], str]] = {
    "cost": (figures.dollars, DOLLAR_TICKS),
    "count": ("{:,.0f}".format, "format(datum.value, ',')"),
    "time": (figures.duration, "format(datum.value, ',.3~f') + ' s'"),
}
PICKED = "picked"


def layout(build: Callable[..., Any]) -> Callable[..., Spec]:
    """Keep a chart without its data for reuse: Altair takes longer to build one than the rest of a page takes."""

    @lru_cache(maxsize=256)
    def styled(*shape: Hashable) -> Spec:
        chart = build(*shape).properties(background="transparent", data=alt.NamedData("rows"))
        chart = chart.configure_axis(gridColor=_GRID, domain=False, labelFontSize=12, titleFontWeight=400)
        spec: Spec = chart.configure_view(stroke=None).to_dict(validate=False)
        return spec

    return styled


def trend(found: Trend) -> Spec:
    """Chart a scorer's pass rate by version."""
    setups = [f"Set-up {number + 1}" for number in range(len(found.setups))]
    labels = short_labels([point.label for point in found.points])
    rows = [
        {
            "run": point.run.id,
            "label": label,
            "Version": point.label,
            "rate": point.summary.pass_rate,
            "low": point.summary.interval[0],
            "high": point.summary.interval[1],
            "Pass rate": figures.percent(point.summary.pass_rate, 1),
            "Likely range": figures.likely(point.summary.interval),
            "Based on": figures.coverage(point.summary),
            "Set-up": setups[point.setup],
        }
        for point, label in zip(found.points, labels, strict=True)
        if point.summary.interval
    ]
    angle, room = _slant(labels)
    return filled(_trend_layout(tuple(setups), angle), rows, room + (260 if len(setups) > 1 else 230))


@layout
def _trend_layout(setups: tuple[str, ...], angle: int) -> Any:
    several = len(setups) > 1
    legend = alt.Legend(title=None, orient="bottom", symbolLimit=8, columns=4, symbolOpacity=1) if several else None
    base = alt.Chart().encode(
        x=_versions(angle),
        color=alt.Color("Set-up:N", scale=alt.Scale(domain=list(setups), range=_SETUP_COLOURS), legend=legend),
    )
    rate = alt.Y("rate:Q", title=None, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(format="%", tickCount=4))
    ranges = base.mark_rule(strokeWidth=7, opacity=0.25, aria=False).encode(y="low:Q", y2="high:Q")
    line = base.mark_line(strokeWidth=2.2, aria=False).encode(y=rate)
    points = base.mark_point(filled=True, size=130, opacity=1, cursor="pointer").encode(
        y=rate,
        shape=alt.Shape("Set-up:N", scale=alt.Scale(domain=list(setups)), legend=legend),
        tooltip=["Version:N", "Pass rate:N", "Likely range:N", "Based on:N"],
    )
    picked = alt.selection_point(name=PICKED, fields=["run"])
    return alt.layer(ranges, line, points.add_params(picked))


def usage_trend(points: Sequence[tuple[UsagePoint, float, float | None]], kind: str, title: str) -> Spec:
    """Chart a cost, a count or a time by version. Each point has its value, and may have a 95th percentile."""
    words, ticks = _MEASURES[kind]
    labels = short_labels([point.label for point, _, _ in points])
    rows = [
        {"run": point.run.id, "Version": point.label, "setup": point.setup, "value": value, "said": words(value)}
        | {"label": label, "high": value if high is None else high, "95% finish within": high and words(high)}
        for (point, value, high), label in zip(points, labels, strict=True)
    ]
    angle, room = _slant(labels)
    return filled(_usage_layout(angle, ticks, title, kind == "time"), rows, 190 + room)


@layout
def _usage_layout(angle: int, ticks: str, title: str, ranged: bool) -> Any:
    base = alt.Chart().encode(
        x=_versions(angle),
        y=alt.Y("value:Q", title=None, axis=alt.Axis(labelExpr=ticks, tickCount=4)),
        color=alt.Color("setup:N", scale=alt.Scale(range=_SETUP_COLOURS), legend=None),
    )
    ranges = base.mark_rule(strokeWidth=7, opacity=0.25, aria=False).encode(y2="high:Q")
    points = base.mark_point(filled=True, size=130, opacity=1, cursor="pointer").encode(
        tooltip=["Version:N", alt.Tooltip("said:N", title=title), *["95% finish within:N"] * ranged]
    )
    picked = alt.selection_point(name=PICKED, fields=["run"])
    return alt.layer(ranges, base.mark_line(strokeWidth=2.2, aria=False), points.add_params(picked))


def short_labels(labels: Sequence[str]) -> list[str]:
    """Shorten the labels that are too long for an axis, and keep them distinct. Short ones stay whole."""
    cut = [figures.short_name(label, _LONGEST_LABEL) for label in labels]
    for index, (label, short) in enumerate(zip(labels, tuple(cut), strict=True)):
        alike = [other for other in labels if figures.short_name(other, _LONGEST_LABEL) == short]
        if len(alike) > 1:
            # They differ in the middle, so show that, from the start of a word.
            common = takewhile(lambda signs: len(set(signs)) == 1, zip(*alike, strict=False))
            shared = re.sub(r"[^\W_]{0,8}$", "", "".join(signs[0] for signs in common))
            cut[index] = "…" + shorten(label[len(shared) :], _LONGEST_LABEL - 1)
    return list(figures.distinct(dict(enumerate(cut))).values())


def _slant(labels: Sequence[str]) -> tuple[int, int]:
    """The angle at which every label fits on a phone, and the height that they then add."""
    longest = max(map(len, labels))
    angle = 0 if (longest + 1) * len(labels) <= 40 else -40 if len(labels) <= _LABELS_THAT_SLANT else -90
    return angle, round(longest * 6 * -math.sin(math.radians(angle)))


def _versions(angle: int) -> Any:
    axis = alt.Axis(
        labelAngle=angle,
        labelFontSize=10 if angle == -90 else 12,
        labelLimit=0,
        labelOverlap=False,
        labelFlush=False,
        labelPadding=8,
        ticks=False,
    )
    return alt.X("label:N", sort=None, title=None, axis=axis)


def differences(comparison: Comparison) -> Spec:
    """Chart the change in each pass rate, with its likely range."""
    labels = figures.scorer_labels([compared.scorer for compared in comparison.scorers])
    rows = [
        {
            "name": compared.scorer.name,
            "Check": shorten(labels[compared.scorer.name], 50),
            "change": compared.difference * 100,
            "low": compared.interval[0] * 100,
            "high": compared.interval[1] * 100,
            "Change": figures.points(compared.difference, signed=True),
            "Likely range": figures.likely_change(compared.interval),
            "Verdict": VERDICT_WORDS[compared.verdict],
        }
        for compared in comparison.scorers
    ]
    reach = 115 * max(abs(end) for compared in comparison.scorers for end in compared.interval)
    return filled(_differences_layout(float(f"{reach:.2g}")), rows, 70 + 54 * len(rows))


@layout
def _differences_layout(reach: float) -> Any:
    verdicts = list(VERDICT_WORDS.values())
    change = alt.X(
        "change:Q",
        title="← worse  ·  change in pass rate, in points  ·  better →",
        scale=alt.Scale(domain=[-reach, reach]),
        axis=alt.Axis(tickCount=5),
    )
    row = alt.Chart().encode(y=alt.Y("name:N", sort=None, axis=None))
    coloured = row.encode(
        color=alt.Color("Verdict:N", scale=alt.Scale(domain=verdicts, range=[_GOOD, _BAD, NEUTRAL]), legend=None),
        tooltip=["Check:N", "Change:N", "Likely range:N", "Verdict:N"],
    )
    shapes = alt.Scale(domain=verdicts, range=["triangle-up", "triangle-down", "circle"])
    layers = (
        alt.Chart().mark_rule(color=NEUTRAL, strokeDash=[4, 3], aria=False).encode(x=alt.datum(0)),
        coloured.mark_rule(strokeWidth=8, opacity=0.35, yOffset=8).encode(x="low:Q", x2="high:Q"),
        coloured.mark_point(filled=True, size=190, opacity=1, yOffset=8).encode(
            x=change, shape=alt.Shape("Verdict:N", scale=shapes, legend=None)
        ),
        row.mark_text(align="left", dy=-12, fontSize=12, color=NEUTRAL, fontWeight=600).encode(
            x=alt.value(2), text="Check:N"
        ),
    )
    return alt.layer(*layers)


def histogram(bands: Sequence[tuple[float, float, int, int]], threshold: float) -> Spec:
    """Chart a scorer's scores, with its pass mark."""
    rows = [
        {"from": low, "to": high, "Scores": f"{low:g} to {high:g}", "Result": result, "Results": count, "base": base}
        for low, high, passed, failed in bands
        for result, count, base in (("Failed", failed, 0), ("Passed", passed, failed))
        if count
    ]
    return filled(_histogram_layout(), [row | {"mark": threshold} for row in rows], 230)


@layout
def _histogram_layout() -> Any:
    colours = alt.Scale(domain=["Failed", "Passed"], range=[_BAD, _GOOD])
    bars = (
        alt.Chart()
        .transform_calculate(top="datum.base + datum.Results")
        .mark_rect(xOffset=1, x2Offset=-1)
        .encode(
            x=alt.X("from:Q", title="Score", scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(tickCount=5, grid=False)),
            x2="to:Q",
            y=alt.Y("top:Q", title="Results", axis=alt.Axis(tickCount=4, tickMinStep=1, format="~s")),
            y2="base:Q",
            color=alt.Color("Result:N", scale=colours, legend=alt.Legend(title=None, orient="top")),
            tooltip=["Scores:N", "Result:N", "Results:Q"],
        )
    )
    mark = alt.Chart().mark_rule(color=ACCENT, strokeWidth=2, strokeDash=[5, 3]).encode(x="max(mark):Q")
    return alt.layer(bars, mark)


def filled(empty: Spec, rows: list[dict[str, Any]], height: int) -> Spec:
    """Give a chart its data."""
    return deepcopy(empty) | {"height": height, "data": {"values": rows}}
