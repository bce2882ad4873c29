"""The house style, and the few words in which figures are written as Vega-Lite.

Specifications are plain dictionaries: importing Altair and validating with it would take longer than drawing them.
"""

import json
from typing import Any

import pandas as pd

Spec = dict[str, Any]

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
INK, SOFT, GREY, PALE = "#1d2430", "#586170", "#7b8492", "#dfe3e8"
COLOURS = [BLUE, RED, GREEN, ORANGE, PINK, SKY, INK, GREY]
DIVERGING = [BLUE, "#f7f7f7", RED]
SEQUENTIAL = ["#eef4f9", SKY, BLUE, "#06304d"]

HALF = 370
"""The width in pixels of a plot that shares the page's width with another."""

OWN_Y_AXES = {"scale": {"y": "independent"}, "axis": {"x": "independent"}}

# No limits on text: Vega keeps to one by measuring it over and over, which takes most of the time of drawing.
_TITLE = {"titleFontSize": 12, "titleFontWeight": "normal", "titleColor": INK}
_LABEL = {"labelFontSize": 11, "labelColor": INK, "labelLimit": 0}
THEME = {
    "background": "white",
    "view": {"stroke": None},
    "axis": {**_TITLE, **_LABEL, "titlePadding": 8, "domainColor": GREY, "tickColor": GREY, "gridColor": "#eef0f3"},
    "axisQuantitative": {"tickCount": 5},
    "axisDiscrete": {"ticks": False, "domain": False, "labelPadding": 6},
    "legend": {**_TITLE, **_LABEL, "orient": "top", "titleLimit": 0, "gradientThickness": 9, "gradientLength": 150},
    "header": {**_TITLE, **_LABEL, "labelFontWeight": "bold", "labelAnchor": "start", "labelPadding": 4},
    "range": {"category": COLOURS},
    "mark": {"color": BLUE},
    "text": {"color": INK, "fontSize": 11},
    "point": {"filled": True, "opacity": 1, "size": 40},
    "line": {"strokeWidth": 2},
    "rule": {"color": GREY},
}


def number(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def category(field: str, title: str | None = None, **more: Any) -> Spec:
    """Levels in the order in which they first appear, unless `sort` says otherwise."""
    return {"field": field, "type": "nominal", "title": title, "sort": None, **more}


def in_order(field: str, levels: Any, title: str | None = None, **more: Any) -> Spec:
    return category(field, title, scale={"domain": list(levels), **more.pop("scale", {})}, **more)


def cut_at(letters: int) -> Spec:
    """Shortens an axis's or a header's labels. In one of the form "A → B", each side has half the room."""
    first, second = (f"truncate(split(datum.label, ' → ')[{side}], {letters // 2})" for side in (0, 1))
    is_long_pair = f"length(datum.label) > {letters} && indexof(datum.label, ' → ') > 0"
    return {"labelExpr": f"{is_long_pair} ? {first} + ' → ' + {second} : truncate(datum.label, {letters})"}


def ratio_axis(ends: pd.DataFrame, title: str = "Hazard ratio (95% CI)") -> Spec:
    """A logarithmic axis that holds these ratios and 1."""
    low, high = min(ends.min(axis=None), 1) / 1.1, max(ends.max(axis=None), 1) * 1.1
    steps = (1, 2, 5) if high / low < 500 else (1,)
    ticks = [step * 10.0**power for power in range(-6, 7) for step in steps]
    return {
        "title": title,
        "scale": {"type": "log", "domain": [float(low), float(high)], "nice": False},
        "axis": {"values": [tick for tick in ticks if low <= tick <= high], "format": "~g", "grid": False},
    }


def raw(field: str, kind: str = "quantitative") -> Spec:
    """A column that already holds pixels, sizes or shapes."""
    return {"field": field, "type": kind, "scale": None}


def mark(kind: str | Spec, rows: pd.DataFrame | None = None, **encoding: Spec) -> Spec:
    """A layer. The column `detail` of its rows, if they have one, is what hovering shows and a screen reader says."""
    spec: Spec = {"mark": kind, "encoding": encoding}
    if rows is None:
        return spec
    if "detail" in rows:
        encoding["description"] = {"field": "detail"}
    return spec | values(rows)


def values(rows: pd.DataFrame) -> Spec:
    return {"data": {"values": json.loads(rows.to_json(orient="records", double_precision=12))}}


def guide(**position: float) -> Spec:
    """A dashed line at one value of `x` or `y`."""
    at = {channel: {"datum": float(value)} for channel, value in position.items()}
    return mark({"type": "rule", "strokeDash": [4, 3], "aria": False}, **at) | {"data": {"values": [{}]}}


def plot(*layers: Spec, width: float = HALF, height: float | Spec = 220) -> Spec:
    return {"layer": list(layers), "width": width, "height": height}


def panels(rows: pd.DataFrame, by: str, each: Spec, columns: int, **more: Any) -> Spec:
    """Small multiples of `each`, one for every level of the column `by`."""
    facet = category(by, header=cut_at(int(each["width"] / 5.6)), sort={"field": "_place", "op": "min"})
    placed = rows.assign(_place=pd.factorize(rows[by])[0])
    return values(placed) | {"facet": facet, "spec": each, "columns": columns, "spacing": 18, **more}
