"""What the clusters hold, when they appear, and how they are linked."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from multimorbid.report import words
from multimorbid.report.figure import Figure
from multimorbid.report.marks import (
    BLUE,
    DIVERGING,
    GREY,
    OWN_Y_AXES,
    RED,
    SEQUENTIAL,
    cut_at,
    in_order,
    mark,
    number,
    panels,
    plot,
)
from multimorbid.report.network import NetworkDiagram, Ring, card_layers, ring_layers
from multimorbid.report.strata import Stratum

_MOST_ROWS = 150
_MOST_CLUSTERS = 60
_ORDERED, _UNORDERED = "Tends to come first", "Order not established"


def cluster_figures(stratum: Stratum) -> Iterator[Figure]:
    yield _network(stratum)
    yield _heat_map(stratum)
    if len(stratum["cluster_ages"]) and stratum["cluster_ages"]["share"].notna().any():
        yield _ages(stratum)
    links = stratum["cluster_links"]
    if len(links) and links["kappa"].notna().any():
        about = "Above 0, two clusters are active in the same years more often than chance would have it."
        yield _matrix(stratum, "kappa", "κ", "Strength of association", about, mirror=1)
        about = "Above 0, the row's cluster is active more often than the column's. It says nothing of order in time."
        yield _matrix(stratum, "tau", "τ", "Ascendancy", about, mirror=-1)


def network_links(stratum: Stratum) -> pd.DataFrame:
    """The links that make the network, strongest first."""
    links = stratum["cluster_links"]
    return links[links["in_network"]] if len(links) else links


def _network(stratum: Stratum) -> Figure:
    links = network_links(stratum).reindex(columns=stratum.results["cluster_links"].columns)
    clusters = list(stratum.leading)
    details = [f"Cluster {cluster}: {words.listed(stratum.leading[cluster])}" for cluster in clusters]
    nodes = pd.DataFrame({"node": clusters, "label": list(map(stratum.title, clusters)), "detail": details})
    nodes["conditions"] = nodes["node"].map(stratum.members.groupby("cluster")["condition"].agg(list))
    is_classic = stratum.results.study.settings("clusters")["classic_links"] or "kappa_expected" not in links
    edges = links.drop(columns=["stratum", "in_network"]).assign(
        strength=(links["kappa"] - (0 if is_classic else links["kappa_expected"])).clip(lower=0),
        kind=np.where(links["directed"], _ORDERED, _UNORDERED),
        detail=[_link_detail(stratum, link) for link in links.itertuples()],
    )
    network = NetworkDiagram(nodes, edges, {_ORDERED: RED, _UNORDERED: GREY}, partial(_at_least, is_classic)).arranged()
    ring = Ring(len(nodes), row_height=52, half_width=float(np.clip(40 + 10 * len(nodes), 90, 185)), label_width=255)
    bars = stratum.members.groupby("cluster").head(3).rename(columns={"cluster": "node"})
    bars = bars.assign(length=bars["weight"] / bars["weight"].max())
    spec = plot(*ring_layers(network, ring), *card_layers(network, ring, bars, BLUE), **ring.size)
    caption = "Each card is a cluster, with bars for the weights of its three main conditions. " + (
        "A line joins clusters that are active in the same people at the same time, and is wider where that is more"
        " marked. An arrow points to the one that tends to come later."
        if len(links)
        else "No link between clusters was strong enough to draw."
    )
    return stratum.figure("cluster_network", "The clusters and their links", caption, links, spec, network)


def _at_least(is_classic: bool, strength: float) -> str:
    """A link that is there for its order alone may have no overlap to speak of."""
    if strength < 0.01:
        return "however weak"
    return f"κ ≥ {np.floor(strength * 100) / 100:.2f}" + ("" if is_classic else " above chance")


def _link_detail(stratum: Stratum, link: Any) -> str:
    parts = [f"{stratum.title(link.source)} {'→' if link.directed else '–'} {stratum.title(link.target)}"]
    by_chance = f" ({link.kappa_expected:z.2f} by chance)" if hasattr(link, "kappa_expected") else ""
    parts.append(f"κ = {link.kappa:.2f}{by_chance}, τ = {link.tau:.2f}")
    if not link.directed:
        parts.append(_UNORDERED)
    if pd.notna(link.lead):
        parts.append(
            f"Cluster {link.source} comes first in {link.lead:.0%} (95% CI {words.percent(link.lead_low)} to"
            f" {words.percent(link.lead_high)}), against {words.percent(link.lead_expected)} by chance"
        )
    return "; ".join(parts)


def _heat_map(stratum: Stratum) -> Figure:
    members = stratum.members
    homes = members.sort_values("weight", ascending=False, kind="stable").drop_duplicates("condition")
    order = homes.head(_MOST_ROWS).sort_values("cluster", kind="stable")["label"]
    rows = members[members["label"].isin(order)]
    clusters = list(stratum.leading)
    lines = {"grid": True, "tickBand": "extent"}
    cells = mark(
        "rect",
        rows.round(3),
        x=in_order(
            "cluster", clusters, "Cluster", axis={"orient": "top", "labelAngle": 0, "labelOverlap": True, **lines}
        ),
        y=in_order("label", order, "Condition", axis={"title": None, **cut_at(50), **lines}),
        color=number("weight", "Weight", legend={"format": ".0%"}, scale={"range": SEQUENTIAL, "domainMin": 0}),
    )
    spec = plot(cells, width=min(620, 44 * len(clusters)), height={"step": 13 if len(order) > 40 else 18})
    caption = (
        "A cluster's weights add up to 100%; those under 2% are blank. A condition may belong to several clusters."
    )
    if len(homes) > _MOST_ROWS:
        caption += f" The {_MOST_ROWS} heaviest conditions are drawn."
    return stratum.figure("cluster_weights", "What each cluster holds", caption, rows, spec)


def _ages(stratum: Stratum) -> Figure:
    rows = stratum["cluster_ages"]
    rows = rows[rows["cluster"].isin(list(stratum.leading)[:_MOST_CLUSTERS])].sort_values(["cluster", "age"])
    drawn = rows[["share"]].assign(start=rows["age"], end=rows["age"] + 5, panel=rows["cluster"].map(stratum.title))
    drawn["detail"] = [
        f"Aged {row.age:g} to under {row.age + 5:g}: {words.percent(row.share)}" for row in rows.itertuples()
    ]
    bars = mark(
        {"type": "rect", "xOffset": 0.5, "x2Offset": -0.5},
        x=number(
            "start", "Age", axis={"grid": False, "tickCount": 4, "title": None}, scale={"zero": False, "nice": False}
        ),
        x2={"field": "end"},
        y=number("share", "Share of people", axis={"format": "~%", "tickCount": 2, "title": None}),
        y2={"datum": 0},
        description={"field": "detail"},
    )
    columns, size = (5, {"width": 135, "height": 48}) if len(stratum.leading) > 4 else (2, {"width": 170, "height": 80})
    spec = panels(drawn.dropna(), "panel", plot(bars, **size), columns, resolve=OWN_Y_AXES)
    caption = (
        "By age: among people observed in each five years, the share in whom the cluster peaks then. Scales differ"
        " between clusters. Bands that rest on few people are blank."
    )
    return stratum.figure("cluster_ages", "When each cluster appears", caption, rows, spec)


def _matrix(stratum: Stratum, measure: str, symbol: str, title: str, caption: str, mirror: int) -> Figure:
    clusters = list(stratum.leading)[:_MOST_CLUSTERS]
    rows = stratum["cluster_links"][["source", "target", measure]].dropna()
    rows = rows[rows["source"].isin(clusters) & rows["target"].isin(clusters)]
    mirrored = rows.assign(source=rows["target"], target=rows["source"], **{measure: mirror * rows[measure]})
    both = pd.concat([rows, mirrored]).round(3)
    reach = max(0.05, both[measure].abs().max())
    axis = {"labelAngle": 0, "labelFontSize": 9, "labelOverlap": True, "labelSeparation": 2}
    cells = mark(
        "rect",
        both,
        x=in_order("target", clusters, "Cluster (column)", axis=axis | {"title": "Cluster"}),
        y=in_order("source", clusters, "Cluster (row)", axis=axis | {"title": "Cluster"}),
        color=number(measure, symbol, scale={"range": DIVERGING, "domain": [-reach, 0, reach], "interpolate": "lab"}),
    )
    if stratum["cluster_links"][measure].isna().any():
        caption += " Pairs that rest on few people are blank."
    side = min(370, 30 * len(clusters) + 90)
    spec = plot(cells, width=side, height=side)
    return stratum.figure(f"cluster_{measure}", f"{title} ({symbol})", caption, rows, spec)
