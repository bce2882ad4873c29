"""The tables of a fitted network."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.compute import to_digits
from multimorbid.confidence import Z_95
from multimorbid.outputs import Table
from multimorbid.progression import learning, tables
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.fit import NetworkFit
from multimorbid.progression.selection import mixture
from multimorbid.progression.tables import NAMES, NET_RATIO
from multimorbid.release.counts import rounded
from multimorbid.release.progression.fit import ReleasedFit

_NO_INTERVAL = 1e20
_ERROR_STEP = 1.25  # From one coarse standard error to the next, the events behind it fall by a third.


class _Kind(NamedTuple):
    about: str
    columns: Sequence[str]
    exact: Callable[[NetworkFit], pd.DataFrame]
    released: Callable[[ReleasedFit], pd.DataFrame]


def empty_tables() -> dict[str, Table]:
    return {name: _table(kind, pd.DataFrame(columns=kind.columns)) for name, kind in _KINDS.items()}


def exact_tables(exact: NetworkFit) -> dict[str, Table]:
    return {name: _table(kind, kind.exact(exact)) for name, kind in _KINDS.items()}


def released_tables(exact: NetworkFit, safe: ReleasedFit) -> dict[str, Table]:
    twins = exact_tables(exact)
    return {name: replace(twin, rows=_KINDS[name].released(safe), exact=twin.rows) for name, twin in twins.items()}


def _table(kind: _Kind, rows: pd.DataFrame) -> Table:
    counts, support = (tuple({name} & set(kind.columns)) for name in ("events", "people"))
    net = {tuple(NET_RATIO): ("specific_events",)} if "specific_events" in kind.columns else {}
    return Table(rows, kind.about, counts, support, rests_on=net)


def _names(fit: NetworkFit, structure: Structure) -> pd.DataFrame:
    children = fit.frame.transitions.table(fit.nodes["condition"]).iloc[structure.edge_transition]
    return children.assign(parent=fit.nodes["condition"].to_numpy()[structure.edge_parent]).reset_index(drop=True)[
        NAMES
    ]


def _among(rows: pd.DataFrame, keys: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(rows[list(keys)]).isin(pd.MultiIndex.from_frame(keys))


def _edges(safe: ReleasedFit) -> pd.DataFrame:
    """A net ratio rests on only some windows, so beside the edge's own ratio it would give the others' count.

    It moves in steps of as many events as may be hidden, and its interval allows for that.
    """
    rows, few = tables.edge_table(safe.fit), safe.few
    coarse = _among(rows, _names(safe.fit, few.candidates)[few.windows.any(axis=1)]) & rows[NET_RATIO[0]].notna()
    ratio, low, high = np.log(rows.loc[coarse, NET_RATIO].to_numpy(float).T)
    error = _ERROR_STEP ** np.ceil(np.log(np.maximum(high - low, 1e-4) / (2 * Z_95)) / np.log(_ERROR_STEP))
    step = few.largest / rounded(rows.loc[coarse, "events"].clip(few.largest + 1), few.largest)
    for name, values in tables.ratios(
        NET_RATIO, np.round(ratio / step) * step, np.hypot(error, step / 12**0.5)
    ).items():
        rows.loc[coarse, name] = values
    return rows


def _liabilities(safe: ReleasedFit) -> pd.DataFrame:
    rows = tables.liability_table(safe.fit)
    return rows[~rows["condition"].isin(safe.fit.nodes["condition"][safe.few.loadings])]


def _timing(safe: ReleasedFit) -> pd.DataFrame:
    structure, rows = safe.fit.learnt.by_window.structure, tables.timing_table(safe.fit)
    edge, window = np.nonzero(safe.few.windows[safe.few.rows_of(structure)])
    hidden = _names(safe.fit, structure).iloc[edge].assign(since=np.take((0.0, *structure.timing.cuts), window))
    return rows[~_among(rows, hidden)]


def _with_intervals(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["high"] < _NO_INTERVAL]


def _coefficients(safe: ReleasedFit) -> pd.DataFrame:
    structure, blank = safe.fit.learnt.by_window.structure, safe.fixed.copy()
    windows = safe.few.windows[safe.few.rows_of(structure)]
    blank[structure.edge_indices[:, structure.modifiers :]] |= windows[:, : structure.timing.windows]
    blank[structure.edge_indices[:, : structure.modifiers]] |= safe.few.modifiers_apart(structure)
    # The windows are measured from the lasting effect, so with their own ratios they would give it.
    blank[structure.edge_indices] |= windows[:, -1:]
    # The lasso was not run again, so each of its coefficients may lean on any that is hidden.
    leans = np.repeat(np.logical_or.reduceat(blank, structure.starts[:-1]) | safe.lost_edges, np.diff(structure.starts))
    rows = tables.coefficient_table(safe.fit)
    rows.loc[blank, ["estimate", "standard_error"]] = rows.loc[leans, "penalised"] = np.nan
    return rows


def _path(safe: ReleasedFit) -> pd.DataFrame:
    rows, few = tables.path_table(safe.fit), safe.few
    names = _names(safe.fit, few.candidates)
    rows["norm"] = rows["norm"].mask(_among(rows, names[few.windows.any(axis=1)]))
    return rows[~_among(rows, names[few.paths])]


def _curve(safe: ReleasedFit) -> pd.DataFrame:
    """While the edges are few, each step of the curve is the evidence for one of them, hidden parts and all."""
    curve, path, few = safe.fit.learnt.curve, safe.fit.learnt.path, safe.few
    if path is None or not path.groups[:, few.paths].any():
        return curve
    is_coarse = curve["edges"] <= few.largest
    digits = np.where(is_coarse, 1, 3)
    measures = {name: to_digits(curve[name], digits) for name in ("error", "standard_error", "bic")}
    return curve.assign(**measures, edges=curve["edges"].astype("Int64").mask(is_coarse))


_KINDS = {
    "edges.csv": _Kind(
        "Hazard ratios of the selected edges, from a refit without the lasso.",
        tables.EDGE_COLUMNS,
        tables.edge_table,
        _edges,
    ),
    "edge_timing.csv": _Kind(
        "The same hazard ratios by time since the parent began. One with few events is left out, with a neighbour.",
        tables.TIMING_COLUMNS,
        tables.timing_table,
        _timing,
    ),
    "liabilities.csv": _Kind(
        "How strongly each unseen liability goes with each condition that enough people have with another.",
        tables.LIABILITY_COLUMNS,
        tables.liability_table,
        _liabilities,
    ),
    "edge_modifiers.csv": _Kind(
        "The same hazard ratios at several values of each modifier, unless one of its levels has few events.",
        tables.MODIFIER_COLUMNS,
        tables.modifier_table,
        lambda safe: _with_intervals(tables.modifier_table(safe.marked)),
    ),
    "covariate_effects.csv": _Kind(
        "Hazard ratios of covariates and measurements, in their own units. Any that rests on few events is left out.",
        tables.EFFECT_COLUMNS,
        tables.effect_table,
        lambda safe: _with_intervals(tables.effect_table(safe.marked)),
    ),
    "coefficients.csv": _Kind(
        "Regression coefficients of the baselines and the selected edges. Those that rest on few events are blank.",
        tables.COEFFICIENT_COLUMNS,
        tables.coefficient_table,
        _coefficients,
    ),
    "path.csv": _Kind(
        "Sizes of the first edges to enter, along the penalties, but for those with a part that rests on few.",
        tables.PATH_COLUMNS,
        tables.path_table,
        _path,
    ),
    "cross_validation.csv": _Kind(
        "Held-out deviance and BIC of each penalty, less the lowest.",
        learning.CURVE_COLUMNS,
        lambda fit: fit.learnt.curve,
        _curve,
    ),
    "mixture.csv": _Kind(
        "The Gaussian mixture of the coefficients, if the early stop was used.",
        mixture.COLUMNS,
        lambda fit: fit.learnt.mixture,
        lambda safe: safe.fit.learnt.mixture,
    ),
}
