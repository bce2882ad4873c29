"""Edges between conditions, in words and as a network."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from multimorbid.network import DEATH
from multimorbid.report import words
from multimorbid.report.marks import BLUE, GREEN, GREY, PINK, RED
from multimorbid.report.network import NetworkDiagram
from multimorbid.report.results import Results

KEYS = ["parent", "child", "transition"]
RAISES, LOWERS, SHARED = "Higher rate of onset", "Lower rate of onset", "Shared liability may explain it"
SLOWS, SPEEDS = "Slower remission", "Faster remission"
KINDS = {RAISES: RED, LOWERS: BLUE, SLOWS: PINK, SPEEDS: GREEN, SHARED: GREY}


def kinds(transition: pd.Series, log_ratio: pd.Series) -> np.ndarray:
    is_onset, is_up = (transition == "onset").to_numpy(), (log_ratio > 0).to_numpy()
    return np.select([is_onset & is_up, is_onset, is_up], [RAISES, LOWERS, SPEEDS], SLOWS)


def arrow(results: Results, edge: Any) -> str:
    child = results.label(edge.child)
    return f"{results.label(edge.parent)} → {child if edge.transition == 'onset' else child + ' ends'}"


def at_age(edge: Any) -> str:
    """An edge's ratios hold at one age, if the model lets them vary with age."""
    return "" if pd.isna(edge.age) else f" at age {edge.age:g}"


def edge_ratio(edge: Any, named: str = "") -> str:
    return words.interval(edge.hazard_ratio, edge.low, edge.high, named) + at_age(edge)


def windows_of(results: Results, edge: Any) -> dict[str, str]:
    """An edge's ratio in each window of time since its parent began, in words."""
    return {
        words.window(row.since, row.until): words.interval(row.hazard_ratio, row.low, row.high, "")
        for row in timing_of(results, edge)
    }


def timing_of(results: Results, edge: Any) -> list[Any]:
    """Its rows of edge_timing.csv that are not hidden."""
    return _timing(results).get((edge.parent, edge.child, edge.transition), [])


@lru_cache(maxsize=1)
def _timing(results: Results) -> dict[tuple, list[Any]]:
    found: dict[tuple, list[Any]] = {}
    if len(rows := results["edge_timing"]):
        # With no events, a window's ratio is only what the other windows suggest.
        rows = rows[rows["hazard_ratio"].notna() & (rows["events"] > 0) & ((rows["since"] > 0) | rows["until"].notna())]
    for row in rows.itertuples():
        found.setdefault((row.parent, row.child, row.transition), []).append(row)
    return found


@lru_cache(maxsize=1)
def ranked_edges(results: Results) -> pd.DataFrame:
    """With a name, a kind and a strength; specific ones first, and by how far their intervals stay from 1."""
    edges = results["edges"]
    if edges.empty:
        return edges
    log_ratio = np.log(edges["hazard_ratio"])
    assured = np.maximum(np.log(edges["low"]), -np.log(edges["high"]))
    edges = edges.reindex(columns=edges.columns.union(["specific", "specific_ratio"], sort=False))
    is_shared = (edges["specific"].astype("str") == "False").to_numpy()
    edges = edges.assign(
        name=[arrow(results, edge) for edge in edges.itertuples()],
        kind=np.where(is_shared, SHARED, kinds(edges["transition"], log_ratio)),
        strength=log_ratio.abs(),
    )
    edges["detail"] = [
        f"{edge.name}; hazard ratio {edge_ratio(edge, '95% CI ')}" + f"; {SHARED.lower()}" * (edge.kind == SHARED)
        for edge in edges.itertuples()
    ]
    return edges.iloc[np.lexsort([-assured.astype(float), is_shared])]


def headline_edges(results: Results) -> pd.DataFrame:
    """Edges to quote: those that raise an onset and, if any are, are specific; each pair of conditions once."""
    edges = ranked_edges(results)
    if edges.empty:
        return edges
    edges = edges[(edges["transition"] == "onset") & (edges["low"] > 1)]
    if (specific := edges["kind"] == RAISES).any():
        edges = edges[specific]
    pairs = pd.Series(map(frozenset, zip(edges["parent"], edges["child"], strict=True)), edges.index, object)
    return edges[~pairs.duplicated()]


def quoted_edges(results: Results) -> pd.DataFrame:
    """Those in the findings: the first two headline edges, of which one is to death if any is."""
    headline = headline_edges(results)
    deaths = headline[headline["child"] == DEATH]
    return pd.concat([headline.drop(deaths.index).head(1 if len(deaths) else 2), deaths.head(1)])


def first_conditions(edges: pd.DataFrame, most: int) -> list[str]:
    """The conditions of the first edges, for as long as they number no more than `most`."""
    found: dict[str, None] = {}
    for ends in zip(edges["parent"], edges["child"], strict=True):
        if len(grown := found | dict.fromkeys(ends)) <= most:
            found = grown
    return list(found)


def among(edges: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    return edges[edges["parent"].isin(conditions) & edges["child"].isin(conditions)]


def condition_network(results: Results, conditions: list[str], edges: pd.DataFrame) -> NetworkDiagram:
    """`edges` has parent, child, strength, kind and detail."""
    labels = [results.label(condition) for condition in conditions]
    details = [
        label if code.lower() in label.lower() else f"{label} ({code})"
        for code, label in zip(conditions, labels, strict=True)
    ]
    nodes = pd.DataFrame({"node": conditions, "label": labels, "detail": details})
    nodes["conditions"] = pd.Series([[condition] for condition in conditions], dtype=object)
    links = among(edges, conditions).rename(columns={"parent": "source", "child": "target"}).assign(directed=True)
    links = links.assign(doubtful=links["kind"] == SHARED)
    links = links.sort_values(["doubtful", "strength"], ascending=[True, False], kind="stable")
    return NetworkDiagram(nodes, links, KINDS, _say_strength)


def _say_strength(log_ratio: float) -> str:
    return f"at least {words.ratio(np.exp(log_ratio))}-fold"
