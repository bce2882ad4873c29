"""How the network was selected: the penalty, the path, the mixture stop and the coefficients."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimorbid.report import words
from multimorbid.report.edges import KEYS, among, arrow, condition_network, first_conditions, kinds
from multimorbid.report.figure import Figure
from multimorbid.report.marks import BLUE, DIVERGING, GREY, Spec, cut_at, guide, in_order, mark, number, plot
from multimorbid.report.network import ring_panels
from multimorbid.report.results import Results

_PATH_LINES = 60
_PANEL_NODES = 12
_COEFFICIENT_ROWS = 30
_COEFFICIENT_COLUMNS = 24


def progression_checks(results: Results) -> Iterator[Figure]:
    curve, path = results["cross_validation"], results["path"]
    if len(curve) > 1:
        yield _curve(curve)
    if len(path) and path["penalty"].nunique() > 1:
        yield _path(results, path, curve)
        yield _thinning(results, path, curve)
    if len(results["mixture"]):
        yield _mixture(results["mixture"])
    if len(results["coefficients"]) and len(results["edges"]):
        yield _coefficients(results)


def _on_log_axis(penalty: pd.Series, curve: pd.DataFrame) -> pd.Series:
    """No penalty at all is drawn a factor of ten below the least."""
    return penalty.mask(penalty == 0, curve["penalty"][curve["penalty"] > 0].min() / 10)


def _penalty_axis(curve: pd.DataFrame) -> tuple[Spec, list[Spec], str]:
    """The axis, a line at the chosen penalty, and the words that explain them."""
    axis = number(
        "at", "Penalty (λ)", scale={"type": "log", "nice": False, "padding": 10}, axis={"format": "~g", "grid": False}
    )
    chosen = [guide(x=at) for at in _on_log_axis(curve["penalty"], curve)[curve["chosen"]]]
    zero = " The leftmost point is λ = 0." if (curve["penalty"] == 0).any() else ""
    return axis, chosen, f" The dashed line is the choice.{zero}"


def _curve(curve: pd.DataFrame) -> Figure:
    x, chosen, about_axis = _penalty_axis(curve)
    is_validated = curve["error"].notna().any()
    measure, title = ("error", "Held-out deviance above the least") if is_validated else ("bic", "BIC above the least")
    rows = curve.assign(at=_on_log_axis(curve["penalty"], curve), low=curve["error"] - curve["standard_error"])
    rows = rows.assign(high=curve["error"] + curve["standard_error"]).dropna(subset=measure)
    rows["detail"] = [f"λ = {row.penalty:.3g}; {words.counted(row.edges, 'edge')}" for row in rows.itertuples()]
    layers = (
        mark({"type": "area", "opacity": 0.18, "aria": False}, rows, x=x, y=number("low", title), y2={"field": "high"}),
        mark({"type": "line", "point": {"size": 18}}, rows, x=x, y=number(measure, title)),
    )
    caption = "Lower is better." + (" The band is one standard error across folds of people." if is_validated else "")
    return Figure("cross_validation", "Choosing the penalty", caption + about_axis, curve, plot(*chosen, *layers))


def _path(results: Results, path: pd.DataFrame, curve: pd.DataFrame) -> Figure:
    x, chosen, about_axis = _penalty_axis(curve)
    first = path.sort_values("penalty", ascending=False, kind="stable")[KEYS].drop_duplicates().head(_PATH_LINES)
    first["detail"] = [arrow(results, edge) for edge in first.itertuples()]
    penalties = pd.concat([curve["penalty"], path["penalty"]]).drop_duplicates()
    rows = first.merge(penalties, how="cross").merge(path, how="left").fillna({"log_hazard_ratio": 0, "norm": 0})
    lines = mark(
        {"type": "line", "strokeWidth": 1, "opacity": 0.55},
        rows.assign(at=_on_log_axis(rows["penalty"], curve))[["at", "log_hazard_ratio", "detail"]],
        x=x,
        y=number("log_hazard_ratio", "Log hazard ratio"),
        detail={"field": "detail"},
    )
    caption = f"Each of the first {len(first)} edges to enter shrinks to nothing as the penalty grows.{about_axis}"
    return Figure("path", "The regularisation path", caption, rows.drop(columns="detail"), plot(*chosen, lines))


def _thinning(results: Results, path: pd.DataFrame, curve: pd.DataFrame) -> Figure:
    conditions = first_conditions(path.sort_values("penalty", ascending=False, kind="stable"), _PANEL_NODES)
    rows = among(path, conditions)
    # One penalty for each size of network, so that no two panels are alike.
    sizes = rows.groupby("penalty").size().drop_duplicates()
    rows = rows[rows["penalty"].isin(sizes.index[np.unique(np.linspace(0, len(sizes) - 1, 4).round().astype(int))])]
    edges = rows.assign(
        strength=rows["log_hazard_ratio"].abs(),
        kind=kinds(rows["transition"], rows["log_hazard_ratio"]),
        detail=[arrow(results, edge) for edge in rows.itertuples()],
    )
    networks = {
        f"λ = {penalty:,.3g}: {words.counted(len(links), 'edge')}": condition_network(results, conditions, links)
        for penalty, links in edges.groupby("penalty")
    }
    caption = f"The edges among the first {len(conditions)} conditions to be linked, as the penalty grows."
    return Figure("thinning", "How the network thins along the path", caption, rows, ring_panels(networks))


def _mixture(mixture: pd.DataFrame) -> Figure:
    steps = pd.DataFrame({"z": np.linspace(-4, 4, 81)})
    rows = mixture.merge(steps, how="cross").eval("coefficient = mean + z * sd")
    rows["density"] = rows["weight"] * np.exp(-(rows["z"] ** 2) / 2) / (rows["sd"] * np.sqrt(2 * np.pi))
    rows["fate"] = np.where(rows["zeroed"], "At zero", "Kept")
    curves = mark(
        {"type": "area", "opacity": 0.45, "line": True},
        rows,
        x=number("coefficient", "Coefficient"),
        y=number("density", "Density (square-root scale)", scale={"type": "sqrt"}, stack=None),
        color=in_order("fate", ["At zero", "Kept"], scale={"range": [GREY, BLUE]}),
        detail={"field": "component"},
    )
    zeroed = mixture[mixture["zeroed"]]
    cuts = [guide(x=at) for sign in (-3, 3) for at in zeroed["mean"] + sign * zeroed["sd"]]
    caption = "Gaussian components fitted to the coefficients. Those between the dashed lines were set to zero."
    return Figure("mixture", "The mixture stop", caption, mixture, plot(curves, *cuts))


def _coefficients(results: Results) -> Figure:
    first = results["edges"][KEYS].head(_COEFFICIENT_ROWS)
    rows = first.merge(results["coefficients"])
    terms = rows["term"].unique()[:_COEFFICIENT_COLUMNS]
    rows = rows[rows["term"].isin(terms)]
    # Disclosure control blanks the lasso's coefficients in more rows than the refit's.
    kind, column = ("Penalised", "penalised") if rows["penalised"].notna().all() else ("Refitted", "estimate")
    drawn = rows[["term"]].assign(
        coefficient=rows[column].round(3), edge=[arrow(results, edge) for edge in rows.itertuples()]
    )
    reach = max(0.1, drawn["coefficient"].abs().max())
    shades = {"range": DIVERGING, "domain": [-reach, 0, reach], "interpolate": "lab"}
    cells = mark(
        {"type": "rect", "stroke": "white"},
        drawn.dropna(),
        x=in_order(
            "term", terms, "Term", axis={"title": None, "orient": "top", "labelAngle": 0 if len(terms) < 6 else -45}
        ),
        y=in_order("edge", drawn["edge"].unique(), "Edge", axis={"title": None, **cut_at(72)}),
        color=number("coefficient", "Coefficient", scale=shades, legend={"orient": "right", "gradientLength": 90}),
    )
    caption = f"{kind} coefficients of each edge: its main effect (intercept), and how each modifier changes it."
    if len(drawn.dropna()) < len(first) * len(terms):
        caption += " A blank rests on few events, or is not in the model."
    if len(first) < len(results["edges"]):
        caption += f" The {len(first)} edges with the strongest evidence are drawn."
    spec = plot(cells, width=min(420, 70 * len(terms)), height={"step": 15})
    return Figure("coefficients", "The coefficients", caption, rows, spec)
