"""Which conditions change the rates of which."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimorbid.report import words
from multimorbid.report.edges import KINDS, SHARED, condition_network, first_conditions, ranked_edges
from multimorbid.report.figure import Figure
from multimorbid.report.marks import GREY, cut_at, guide, in_order, mark, number, plot, ratio_axis
from multimorbid.report.network import CLEAR_EDGES, Ring, label_layer, ring_layers
from multimorbid.report.results import Results

_MOST_NODES = 160
_MOST_EDGES = 1_500
_FOREST_ROWS = 25
_DRAWING_COLUMNS = ["name", "kind", "strength", "detail"]


def progression_figures(results: Results) -> Iterator[Figure]:
    edges = ranked_edges(results)
    if len(edges):
        yield _network(results, edges)
        yield _forest(edges)


def _network(results: Results, edges: pd.DataFrame) -> Figure:
    strongest = edges.iloc[np.lexsort([-edges["strength"], edges["kind"] == SHARED])].head(_MOST_EDGES)
    conditions = first_conditions(strongest, _MOST_NODES)
    network = condition_network(results, conditions, strongest.drop(columns="name")).arranged()
    count = len(conditions)
    half_width = float(np.clip(90 + 14 * count, 130, 235))
    ring = Ring(count, row_height=float(np.clip(1300 / count, 14, 75)), half_width=half_width, label_width=225)
    spec = plot(*ring_layers(network, ring), label_layer(network, ring, 11 if count > 40 else 13), **ring.size)
    caption = (
        "An arrow leads from a condition to one whose rate differs in people who have it, given their other"
        " conditions and covariates. Wider arrows are hazard ratios farther from 1."
    )
    if len(network.edges) < len(edges):
        caption += f" The {len(network.edges):,} strongest of {len(edges):,} are drawn."
    if len(network.edges) > CLEAR_EDGES:
        caption += f" The {CLEAR_EDGES} strongest stand out."
    drawn = edges.loc[network.edges.index].drop(columns=_DRAWING_COLUMNS)
    return Figure("network", "The network of conditions", caption, drawn, spec, network)


def _forest(edges: pd.DataFrame) -> Figure:
    rows = edges.head(_FOREST_ROWS).sort_values("hazard_ratio", ascending=False, kind="stable")
    text = rows["hazard_ratio"].map(words.ratio) + " (" + rows["low"].map(words.ratio)
    rows = rows.assign(text=text + " to " + rows["high"].map(words.ratio) + ")")
    kinds = {kind: colour for kind, colour in KINDS.items() if kind in set(rows["kind"])}
    colour = in_order(
        "kind", kinds, scale={"range": list(kinds.values())}, legend={"columns": 2} if len(kinds) > 1 else None
    )
    y = in_order("name", rows["name"], axis={**cut_at(72), "labelFontSize": 12, "grid": True})
    ends = rows[["low", "high", "hazard_ratio", "specific_ratio"]].astype(float)
    x = ratio_axis(ends)
    width = 360
    hollow = {
        "type": "point",
        "filled": False,
        "color": GREY,
        "size": 20,
        "strokeWidth": 1,
        "yOffset": 6,
        "aria": False,
    }
    layers = (
        guide(x=1),
        mark({"type": "rule", "strokeWidth": 1.5}, rows, y=y, x=number("low", **x), x2={"field": "high"}, color=colour),
        mark({"type": "point", "shape": "square", "size": 50}, rows, y=y, x=number("hazard_ratio", **x), color=colour),
        mark(hollow, rows.dropna(subset="specific_ratio"), y=y, x=number("specific_ratio", **x)),
        mark({"type": "text", "align": "left", "x": width + 12, "fontSize": 12}, rows, y=y, text={"field": "text"}),
    )
    caption = "How many times higher the rate of the second is in people with the first."
    if rows["specific_ratio"].notna().any():
        caption += " Circles are the ratios net of shared liability; for a link that fades, in its first years."
    if len(edges) > len(rows):
        caption += f" These are the {len(rows)} of {len(edges):,} whose intervals lie farthest from 1"
        caption += ", taking specific links first." if (edges["kind"] == SHARED).any() else "."
    spec = plot(*layers, width=width, height={"step": 22})
    return Figure("forest", "Hazard ratios", caption, rows.drop(columns=[*_DRAWING_COLUMNS, "text"]), spec)
