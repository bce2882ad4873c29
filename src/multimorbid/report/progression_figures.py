"""Which conditions change the rates of which."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from multimorbid.report import words
from multimorbid.report.edges import (
    KINDS,
    SHARED,
    arrow,
    condition_network,
    edge_ratio,
    first_conditions,
    quoted_edges,
    ranked_edges,
    windows_of,
)
from multimorbid.report.figure import Figure
from multimorbid.report.layout import Listing
from multimorbid.report.marks import GREY, cut_at, guide, in_order, mark, number, plot, ratio_axis
from multimorbid.report.network import Ring, group_layers, label_layer, ring_layers
from multimorbid.report.results import Results

_MOST_NODES = 160
_MOST_EDGES = 1_500
_FOREST_ROWS = 25
_LISTED_EDGES = 12
_STANDS_OUT = 0.15  # Of a loading above the usual: a standard deviation of the liability then adds 16% more to a rate.
_DRAWING_COLUMNS = ["name", "kind", "strength", "detail"]


def progression_figures(results: Results) -> Iterator[Figure]:
    edges = ranked_edges(results)
    if len(edges):
        yield _network(results, edges)
        yield _forest(edges, quoted_edges(results), has_liabilities=len(results["liabilities"]) > 0)


def _network(results: Results, edges: pd.DataFrame) -> Figure:
    strongest = edges.iloc[np.lexsort([-edges["strength"], edges["kind"] == SHARED])].head(_MOST_EDGES)
    conditions = first_conditions(strongest, _MOST_NODES)
    network = condition_network(results, conditions, strongest.drop(columns="name"))
    groups = _liability_groups(results, conditions)
    network = replace(network, nodes=network.nodes.assign(group=groups)).arranged()
    count = len(conditions)
    half_width = float(np.clip(90 + 14 * count, 130, 235))
    ring = Ring(count, row_height=float(np.clip(1300 / count, 14, 75)), half_width=half_width, label_width=225)
    bands = group_layers(network, ring) if any(groups) else []
    spec = plot(*bands, *ring_layers(network, ring), label_layer(network, ring, 11 if count > 40 else 13), **ring.size)
    caption = (
        "An arrow leads from a condition to one whose rate differs in people who have it, given their other"
        " conditions and covariates. Wider arrows are hazard ratios farther from 1."
    )
    if network.doubtful.any():
        caption += " Only specific links are arrows: grey lines are those that shared liability may explain."
    if bands:
        caption += " A numbered band holds the conditions that stand out most on that shared liability."
    if len(network.edges) < len(edges):
        caption += f" The {len(network.edges):,} strongest of {len(edges):,} are drawn."
    if len(network.edges) > network.clear:
        caption += f" The first {network.clear} stand out from the rest."
    drawn = edges.loc[network.edges.index].drop(columns=_DRAWING_COLUMNS)
    return Figure("network", "The network of conditions", caption, drawn, spec, network)


def _liability_groups(results: Results, conditions: list[str]) -> list[int]:
    """The liability on which each condition most exceeds the usual loading, or 0. So one that all share groups few."""
    table = results["liabilities"]
    if table.empty:
        return [0] * len(conditions)
    table = table.assign(excess=table["loading"] - table.groupby("liability")["loading"].transform("median"))
    table = table[table["condition"].isin(conditions) & (table["excess"] >= _STANDS_OUT)]
    homes = table.sort_values("excess", ascending=False, kind="stable").drop_duplicates("condition")
    home = homes[homes.duplicated("liability", keep=False)].set_index("condition")["liability"]
    return [int(home.get(condition, 0)) for condition in conditions]


def timing_listing(results: Results) -> Listing | None:
    edges = ranked_edges(results)
    edges = edges.loc[[edge.Index for edge in edges.itertuples() if windows_of(results, edge)][:_LISTED_EDGES]]
    if not (windows := [windows_of(results, edge) for edge in edges.itertuples()]):
        return None
    spans = results["edge_timing"][["since", "until"]].drop_duplicates().sort_values("since")
    names = list(map(words.window, spans["since"], spans["until"]))
    rows = pd.DataFrame(windows, edges.index, names, dtype="str").fillna("–")
    if edges["age"].notna().any():
        rows.insert(0, "At age", edges["age"].map("{:g}".format))
    caption = (
        "Hazard ratios (95% CI) of the clearest links, by the time since the first condition was diagnosed. A high"
        " ratio at the start may only mean that two conditions were found together. A dash had no events, or is hidden."
    )
    return Listing("How long a link lasts", caption, edges[["name"]].set_axis(["Link"], axis=1).join(rows), list(rows))


def cluster_edge_listing(results: Results) -> Listing | None:
    """The network among clusters, where a study has it beside that of its conditions."""
    if (edges := results["cluster_edges"]).empty:
        return None
    shown = list(edges.head(_LISTED_EDGES).itertuples())
    rows = pd.DataFrame({"Link": [arrow(results, edge) for edge in shown], "Hazard ratio": map(edge_ratio, shown)})
    caption = "The same kind of network among the clusters, with 95% CIs."
    if len(edges) > len(shown):
        caption += f" These are the first {len(shown)} of the {len(edges):,} links in results/cluster_edges.csv."
    return Listing("Which cluster follows which", caption, rows, ["Hazard ratio"])


def _forest(edges: pd.DataFrame, quoted: pd.DataFrame, has_liabilities: bool) -> Figure:
    rows = edges.loc[quoted.index.union(edges.index[:_FOREST_ROWS])]
    rows = rows.sort_values("hazard_ratio", ascending=False, kind="stable")
    rows = rows.assign(text=list(map(edge_ratio, rows.itertuples())))
    kinds = {kind: colour for kind, colour in KINDS.items() if kind in set(rows["kind"])}
    colour = in_order(
        "kind", kinds, scale={"range": list(kinds.values())}, legend={"columns": 2} if len(kinds) > 1 else None
    )
    y = in_order("name", rows["name"], axis={**cut_at(72), "labelFontSize": 12, "grid": True})
    ends = rows[["low", "high", "hazard_ratio", "specific_ratio"]].astype(float)
    x = ratio_axis(ends)
    width, net = 360, rows[rows["specific_ratio"].notna() & has_liabilities]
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
        mark(hollow, net, y=y, x=number("specific_ratio", **x)),
        mark({"type": "text", "align": "left", "x": width + 12, "fontSize": 12}, rows, y=y, text={"field": "text"}),
    )
    caption = "How many times higher the rate of the second is in people with the first."
    if rows["age"].notna().any():
        caption += " Ratios vary with age, so each is given at the mean age of its events."
    if len(net):
        caption += " Circles are the ratios net of shared liability; for a link that fades, in its first years."
    if len(edges) > len(rows):
        caption += f" These are the links in the findings, and the {_FOREST_ROWS} of {len(edges):,} whose intervals"
        caption += " lie farthest from 1"
        caption += ", taking specific links first." if (edges["kind"] == SHARED).any() else "."
    spec = plot(*layers, width=width, height={"step": 22})
    return Figure("forest", "Hazard ratios", caption, rows.drop(columns=[*_DRAWING_COLUMNS, "text"]), spec)
