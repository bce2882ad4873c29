"""Networks drawn on a ring. Every node has a line of text to itself, so no label meets another or an edge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from multimorbid.report.marks import INK, PALE, Spec, in_order, mark, plot, raw
from multimorbid.report.words import printable, shortened

if TYPE_CHECKING:
    import networkx as nx

_COMMUNITY = 5  # Larger groups of linked nodes are split again, which keeps their edges short.
_FAINT, _LEAST_OPACITY = 0.05, 0.45
_CLEAR_EDGES = 80  # About as many as the eye can follow.
_HEAD_AT = 0.8  # Of the way along an edge. At its end, the heads of all edges into a node would lie on each other.
_BANDS = ["#eaf2f8", "#fcf1e3", "#e8f5ef", "#f8edf4"]


@dataclass(frozen=True, eq=False)
class NetworkDiagram:
    nodes: pd.DataFrame
    """node, label, detail, the conditions by which a search finds it, and perhaps a group (0 for none)."""
    edges: pd.DataFrame
    """Strongest first: source, target, strength (positive), kind, detail, directed, and more for GraphML. Those
    that are `doubtful` come last, and are faint lines without heads."""
    colours: dict[str, str]
    """Of each kind of edge."""
    say_strength: Callable[[float], str]
    """For the slider: the edges of at least this strength, in words."""

    @property
    def doubtful(self) -> np.ndarray:
        return self.edges["doubtful"].to_numpy(bool) if "doubtful" in self.edges else np.zeros(len(self.edges), bool)

    @property
    def clear(self) -> int:
        """How many edges are drawn clearly before the reader moves the slider."""
        return min(_CLEAR_EDGES, int((~self.doubtful).sum()) or len(self.edges))

    def arranged(self) -> Self:
        """With each group, and linked nodes within it, at about the same height; those that mostly lead on the left."""
        import networkx as nx

        place = {node: index for index, node in enumerate(self.nodes["node"])}
        graph = nx.empty_graph(len(place))
        weakest_first = self.edges[::-1]
        ends = [weakest_first[end].map(place).astype(int) for end in ("source", "target")]
        graph.add_weighted_edges_from(zip(*ends, weakest_first["strength"] ** 2 + 1e-12, strict=True))
        flow = np.bincount(ends[0], minlength=len(place)) - np.bincount(ends[1], minlength=len(place))
        left: list[int] = []
        right: list[int] = []
        groups = self.nodes["group"].to_numpy() if "group" in self.nodes else np.zeros(len(place), int)
        parts = (
            np.flatnonzero(groups == number).tolist() for number in sorted(set(groups), key=lambda at: at or np.inf)
        )
        for group in (group for part in parts for group in _small_communities(graph.subgraph(part).copy())):
            room = (len(left) + len(right) + len(group) + 1) // 2 - len(left)
            leaders = sorted(group, key=lambda node: -flow[node])[:room]
            left += [node for node in group if node in leaders]
            right += [node for node in group if node not in leaders]
        return replace(self, nodes=self.nodes.iloc[left + right].reset_index(drop=True))

    def for_controls(self) -> dict[str, Any]:
        """What the page's search box and slider need, in the order of drawing."""
        place = {node: index for index, node in enumerate(self.nodes["node"])}
        ends = self.edges[["source", "target", "strength"]].to_numpy(dtype=object)
        edges = [
            [place[source], place[target], "with doubtful links of " * int(is_doubtful) + self.say_strength(strength)]
            for (source, target, strength), is_doubtful in zip(ends, self.doubtful, strict=True)
        ]
        return {"nodes": self.nodes["conditions"].tolist(), "edges": edges, "clear": self.clear}

    def write_graphml(self, path: Path) -> None:
        import networkx as nx

        graph, edges = nx.MultiDiGraph(), self.edges.drop(columns=["detail", "doubtful"], errors="ignore")
        graph.add_nodes_from(
            (node.pop("node"), node) for node in printable(self.nodes[["node", "label"]].to_dict("records"))
        )
        for key, edge in enumerate(printable(edges.to_dict("records"))):
            source, target = edge.pop("source"), edge.pop("target")
            graph.add_edge(source, target, key, **{name: value for name, value in edge.items() if pd.notna(value)})
        nx.write_graphml_xml(graph, path)


@dataclass(frozen=True)
class Ring:
    """Places in two facing arcs: down the left, then down the right."""

    count: int
    row_height: float
    half_width: float
    label_width: float

    @property
    def rows(self) -> int:
        return max(1, -(-self.count // 2))

    @property
    def size(self) -> Spec:
        return {"width": 2 * (self.half_width + self.label_width + 12), "height": self.rows * self.row_height}

    @property
    def centre(self) -> complex:
        return complex(self.size["width"], self.size["height"]) / 2

    def places(self) -> pd.DataFrame:
        """x, y and side: 1 on the right and -1 on the left."""
        index = np.arange(self.count)
        side = np.where(index < self.rows, -1, 1)
        row = index % self.rows + 0.5 + (side > 0) * (self.count % 2) / 2
        height = 2 * row / self.rows - 1
        x = self.centre.real + side * self.half_width * np.sqrt(1 - 0.75 * height**2)
        return pd.DataFrame({"x": x.round(1), "y": row * self.row_height, "side": side})


def ring_layers(network: NetworkDiagram, ring: Ring, strongest: float | None = None) -> list[Spec]:
    """Edges, then nodes. An edge of strength `strongest` is the widest."""
    nodes = pd.concat([network.nodes, ring.places()], axis=1)
    at = dict(zip(nodes["node"], nodes["x"] + 1j * nodes["y"], strict=True))
    edges = network.edges
    share = edges["strength"].astype(float) / (strongest or edges["strength"].max() or 1)
    width = 0.7 + 3.3 * share
    ends = zip(edges["source"], edges["target"], width, edges["directed"] & ~network.doubtful, strict=True)
    drawn = edges[["kind", "detail"]].assign(
        path=[_arrow(ring.centre, at[source], at[target], *style) for source, target, *style in ends],
        width=width.round(2),
        opacity=np.where(np.arange(len(edges)) < network.clear, _LEAST_OPACITY + 0.5 * share, _FAINT)
        .clip(max=0.85)
        .round(2),
    )
    kinds = {kind: colour for kind, colour in network.colours.items() if strongest or kind in set(edges["kind"])}
    legend = {"symbolType": "stroke", "symbolSize": 300, "symbolStrokeWidth": 3, "offset": 10}
    # A point of size 4 draws its shape at a scale of one, so each shape is a path in the plot's own pixels.
    arrows = mark(
        {"type": "point", "filled": False, "size": 4, "strokeCap": "round", "strokeJoin": "round", "x": 0, "y": 0},
        drawn[::-1],
        shape=raw("path", "nominal"),
        stroke=in_order("kind", kinds, scale={"range": list(kinds.values())}, legend=legend if kinds else None),
        strokeWidth=raw("width"),
        opacity=raw("opacity"),
    )
    dots = mark({"type": "point", "color": INK, "size": 45}, nodes[["x", "y", "detail"]], x=raw("x"), y=raw("y"))
    return [arrows | {"name": "edges"}, dots | {"name": "nodes"}]


def group_layers(network: NetworkDiagram, ring: Ring) -> list[Spec]:
    """A numbered band behind each group of nodes, on each side."""
    nodes = pd.concat([network.nodes["group"], ring.places()], axis=1).query("group > 0")
    bands = nodes.groupby(["group", "side"], as_index=False)["y"].agg(top="min", bottom="max", middle="mean")
    outer = ring.centre.real * (1 + bands["side"])
    bands = bands.assign(
        top=bands["top"] - ring.row_height / 2 + 1,
        bottom=bands["bottom"] + ring.row_height / 2 - 1,
        outer=outer + 16 * bands["side"],
        inner=ring.centre.real + 3 * bands["side"],
        number=outer + 6 * bands["side"],
        fill=np.take(_BANDS, pd.factorize(bands["group"])[0], mode="wrap"),
    )
    box = {"x": raw("outer"), "x2": {"field": "inner"}, "y": raw("top"), "y2": {"field": "bottom"}}
    number = {"type": "text", "fontWeight": "bold", "fontSize": 12, "aria": False}
    return [
        mark({"type": "rect", "cornerRadius": 4, "aria": False}, bands, fill=raw("fill", "nominal"), **box),
        mark(number, bands, x=raw("number"), y=raw("middle"), text={"field": "group"}),
    ]


def label_layer(network: NetworkDiagram, ring: Ring, font_size: int) -> Spec:
    labels = pd.concat([network.nodes[["label", "detail"]], ring.places()], axis=1)
    labels["label"] = [shortened(label, ring.label_width, font_size) for label in labels["label"]]
    text = {
        "type": "text",
        "fontSize": font_size,
        "align": {"expr": "datum.side > 0 ? 'left' : 'right'"},
        "dx": {"expr": "9 * datum.side"},
    }
    return mark(text, labels, x=raw("x"), y=raw("y"), text={"field": "label"}) | {"name": "labels"}


def card_layers(network: NetworkDiagram, ring: Ring, bars: pd.DataFrame, colour: str) -> list[Spec]:
    """Beside each node a card with its `bars`: node, label and length (0 to 1), at most three, longest first."""
    cards = pd.concat([network.nodes[["node", "detail"]], ring.places()], axis=1)
    left = np.where(cards["side"] > 0, cards["x"] + 9, cards["x"] - 9 - ring.label_width)
    cards = cards.assign(left=left, right=left + ring.label_width, top=cards["y"] - 22, bottom=cards["y"] + 22)
    bars = bars.merge(cards[["node", "left", "y"]], on="node")
    middle = bars["y"] + 13 * (bars.groupby("node").cumcount() - (bars.groupby("node")["y"].transform("size") - 1) / 2)
    bars = bars.assign(y=middle, top=middle - 4, bottom=middle + 4, start=bars["left"] + 28, words=bars["left"] + 74)
    bars["label"] = [shortened(label, ring.label_width - 76) for label in bars["label"]]
    bars = bars.assign(end=bars["start"] + 1 + 40 * bars["length"])
    box = {"y": raw("top"), "y2": {"field": "bottom"}}
    across = {"x": raw("left"), "x2": {"field": "right"}}
    frame = {"type": "rect", "fill": "#f7f9fb", "stroke": PALE, "cornerRadius": 5, "aria": False}
    number = {"type": "text", "fontWeight": "bold", "fontSize": 13, "dx": 14, "aria": False}
    words = {"type": "text", "align": "left", "aria": False}
    return [
        mark(frame, cards, **across, **box),
        mark(number, cards, x=raw("left"), y=raw("y"), text={"field": "node"}),
        mark({"type": "rect", "color": colour, "aria": False}, bars, x=raw("start"), x2={"field": "end"}, **box),
        mark(words, bars, x=raw("words"), y=raw("y"), text={"field": "label"}),
        # A clear pane over each card takes clicks, and frosts over when another has the focus.
        mark({"type": "rect", "fill": "transparent", "cornerRadius": 5}, cards, **across, **box) | {"name": "labels"},
    ]


def ring_panels(networks: dict[str, NetworkDiagram]) -> Spec:
    """Small rings with the same nodes in the same places and one scale of width, each under its title."""
    *_, fullest = sorted(networks.values(), key=lambda network: len(network.edges))
    nodes = fullest.arranged().nodes
    label_width = min(150, 20 + 8 * nodes["label"].str.len().max())
    ring = Ring(
        len(nodes),
        row_height=min(70, 400 / len(nodes)),
        half_width=min(130, 220 - label_width),
        label_width=label_width,
    )
    strongest = max(network.edges["strength"].max() for network in networks.values() if len(network.edges))
    kinds = {kind for network in networks.values() for kind in network.edges["kind"]}
    colours = {kind: colour for kind, colour in fullest.colours.items() if kind in kinds}
    drawn = []
    for title, network in networks.items():
        network = replace(network, nodes=nodes, colours=colours)
        layers = [*ring_layers(network, ring, strongest), label_layer(network, ring, font_size=11)]
        unnamed = [{key: value for key, value in layer.items() if key != "name"} for layer in layers]
        drawn.append(plot(*unnamed, **ring.size) | {"title": {"text": title, "fontSize": 12, "offset": 6}})
    return {"concat": drawn, "columns": 2, "spacing": 20}


def _small_communities(graph: "nx.Graph") -> Iterator[list[int]]:
    """Groups of closely linked nodes, with related groups next to each other and unlinked nodes last."""
    import networkx as nx

    groups = nx.community.louvain_communities(graph, seed=0)
    for group in sorted(map(sorted, groups), key=lambda group: (-len(group), group)):
        within = graph.subgraph(group)
        if len(groups) > 1 and len(group) > _COMMUNITY:
            yield from _small_communities(within.copy())
        else:
            yield list(nx.utils.cuthill_mckee_ordering(nx.maximum_spanning_tree(within)))


def _arrow(centre: complex, start: complex, end: complex, width: float, has_head: bool) -> str:
    """A curve that keeps inside the ring, and bends a little to its own left so that its reverse takes another line."""
    middle, chord = (start + end) / 2, end - start
    inward = (centre - middle).real
    is_on_one_side = (start.real < centre.real) == (end.real < centre.real)
    bow = np.sign(inward) * min(1.2 * abs(inward), 50 + 0.7 * abs(chord)) * is_on_one_side
    control = middle + bow + chord / abs(chord) * -1j * min(16, 0.2 * abs(chord))
    near, far = start + _HEAD_AT * (control - start), control + _HEAD_AT * (end - control)
    tip, heading = near + _HEAD_AT * (far - near), (far - near) / abs(far - near)
    barbs = [tip - heading * (6 + 1.5 * width) * np.exp(turn * 1j) for turn in (0.5, -0.5)]
    points = [f"{point.real:.1f},{point.imag:.1f}" for point in (start, control, end, barbs[0], tip, barbs[1])]
    return ("M{}Q{} {}M{}L{}L{}" if has_head else "M{}Q{} {}").format(*points)
