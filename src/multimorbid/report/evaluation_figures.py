"""How well predictions did in people who were kept from the fit."""

from collections.abc import Iterator

import pandas as pd

from multimorbid.report import accuracy, words
from multimorbid.report.figure import Figure
from multimorbid.report.marks import BLUE, SKY, Spec, cut_at, guide, in_order, mark, number, panels, plot
from multimorbid.report.results import Results

MODELS = {
    "fctbn": "Functional CTBN",
    "recalibrated": "The recalibrated model",
    "ctbn": "Classic CTBN",
    "mtbn": "MTBN",
    "lrmcl": "LRMCL",
    "demographics": "Age and sex alone",
    "boosting": "Gradient boosting",
}
_TABLE_ROWS = 30
_FEW_CONDITIONS = 12
_CALIBRATION_PANELS = 8
_DECISION_PANELS = 4
_CALIBRATION = {"calibration": "Calibration", "calibration_onset": "Calibration from the day of a diagnosis"}


def evaluation_figures(results: Results) -> Iterator[Figure]:
    scores = results["evaluation"]
    if scores.empty or (scores := scores.dropna(subset="auc")).empty:
        return
    if len(means := mean_scores(results)):
        yield _summary(means)
    if len(at_onset := mean_scores(results, "onset")):
        yield _summary(at_onset, "auc_summary_onset", "Discrimination from the day of a diagnosis")
    for scope, rows in scores.groupby("scope", sort=False):
        if scope == "new" or (scope == "all" and rows["condition"].nunique() <= _FEW_CONDITIONS):
            yield _table(results, str(scope), rows)
    for name, title in _CALIBRATION.items():
        if len(results[name]) and results[name]["observed"].notna().any():
            yield _calibration(results, name, title)
    if len(curves := results["decision_curves"]) and (curves["threshold"] > 0).any():
        yield _decision_curves(results, curves)
    if len(subgroups := results["evaluation_subgroup_summary"]) and (subgroups["scope"] == "new").any():
        yield _subgroups(subgroups[subgroups["scope"] == "new"])


def model_name(model: str) -> str:
    return MODELS.get(model, model)


def mean_scores(results: Results, scope: str = "new") -> pd.DataFrame:
    """For each model and horizon, the means over outcomes for new onsets."""
    summary = results["evaluation_summary"]
    return summary[summary["scope"] == scope].dropna(subset="auc") if len(summary) else summary


def _summary(rows: pd.DataFrame, name: str = "auc_summary", title: str = "Discrimination") -> Figure:
    drawn = rows.assign(name=rows["model"].map(model_name), ahead=rows["years"].map(words.years)).round(3)
    x: Spec = {"title": "Mean AUC (95% CI)", "scale": {"zero": False}}
    at = {
        "y": in_order("ahead", drawn["ahead"].unique(), "Ahead", axis={"title": None}),
        "yOffset": in_order("name", drawn["name"].unique(), "Model"),
        "color": in_order("name", drawn["name"].unique(), "Model", legend={"title": None}),
    }
    hollow = {"type": "point", "filled": False, "strokeWidth": 1.2}
    layers = (
        guide(x=0.5),
        mark(
            {"type": "rule", "strokeWidth": 1.5, "aria": False}, drawn, x=number("low", **x), x2={"field": "high"}, **at
        ),
        mark({"type": "point", "size": 60}, drawn, x=number("auc", **x), **at),
        mark(hollow, drawn.dropna(subset="auc_within"), x=number("auc_within", **x), **at),
    )
    caption = (
        "The AUC is how often someone who went on to get a condition was ranked above someone who did not; 0.5 is"
        " chance. Open circles compare only people of the same age and sex."
    )
    height = (16 + 12 * drawn["name"].nunique()) * drawn["ahead"].nunique()
    return Figure(name, title, caption, rows, plot(*layers, width=760, height=height))


def _commonest(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """The rows of the conditions with most cases, in that order."""
    cases = rows.groupby("condition", sort=False)["cases"].sum().sort_values(ascending=False, kind="stable")
    return cases.head(most).index.to_frame(index=False).merge(rows)


def _table(results: Results, scope: str, scores: pd.DataFrame) -> Figure:
    rows = _commonest(scores, _TABLE_ROWS)
    drawn = rows[["auc", "years"]].assign(
        label=rows["condition"].map(results.label), name=rows["model"].map(model_name)
    )
    drawn["detail"] = drawn["label"] + "; AUC " + list(map(words.interval, rows["auc"], rows["low"], rows["high"]))
    horizons = sorted(rows["years"].unique().tolist())
    at = {
        "x": in_order("years", horizons, "Years ahead", axis={"labelAngle": 0}),
        "y": in_order("label", drawn["label"].unique(), axis=cut_at(42)),
    }
    shade = number(
        "auc", scale={"range": ["white", SKY], "interpolate": "lab", "domain": [0.5, 1], "clamp": True}, legend=None
    )
    layers = (
        mark({"type": "rect", "stroke": "white"}, **at, color=shade, description={"field": "detail"}),
        mark({"type": "text", "aria": False}, **at, text={"field": "auc", "format": ".2f"}),
    )
    models = drawn["name"].nunique()
    width = max(110, len(horizons) * (60 if models < 3 else 36))
    spec = panels(
        drawn, "name", plot(*layers, width=width, height={"step": 18}), min(models, max(1, 700 // (width + 18)))
    )
    caption = (
        "Among people who did not have the condition when the prediction was made."
        if scope == "new"
        else "Counting those who already had the condition too, which flatters any model."
    )
    if len(rows) < len(scores):
        caption += f" These are the {_TABLE_ROWS} of {scores['condition'].nunique()} conditions with most cases."
    title = "AUC for new onsets" if scope == "new" else "AUC among everyone"
    return Figure(f"auc_{scope}", title, f"{caption} A blank had too few cases.", rows, spec)


def _main_model(rows: pd.DataFrame) -> str:
    return "recalibrated" if (rows["model"] == "recalibrated").any() else rows["model"].iloc[0]


def _calibration(results: Results, name: str, title: str) -> Figure:
    table = results[name].dropna(subset=["predicted", "observed"])
    model = _main_model(table)
    table = table[table["model"] == model]
    horizon = table["years"].max() if name == "calibration" else table["years"].min()
    rows = _commonest(table[table["years"] == horizon], _CALIBRATION_PANELS)
    caption = (
        f"{model_name(model)}, {words.years(horizon)} ahead, for the outcomes with most cases. Each point is a group"
        " of people with similar predictions; on the dashed line, predicted risk equals what happened."
    )
    worst = next(iter(accuracy.misses(results, name).values()), None)
    if worst and worst.model == model:
        others = _commonest(rows[rows["condition"] != worst.condition], _CALIBRATION_PANELS - 1)
        own = table[(table["condition"] == worst.condition) & (table["years"] == worst.years)]
        rows = pd.concat([own, others], ignore_index=True)
        caption += f" The first panel is the outcome that is calibrated worst, {words.years(worst.years)} ahead."
    drawn = rows.assign(label=rows["condition"].map(results.label)).round(4)
    # Each panel's diagonal runs to its own greatest value, which also gives both its axes one range.
    top = drawn.groupby("label")[["predicted", "observed", "high"]].transform("max").max(axis=1)
    drawn["top"] = top
    x: Spec = {"title": "Predicted", "axis": {"format": "~%", "tickCount": 3}}
    y = x | {"title": "Observed"}
    diagonal = {"type": "rule", "strokeDash": [4, 3], "aria": False}
    layers = (
        mark(
            diagonal,
            x=number("top", aggregate="max", **x),
            y=number("top", aggregate="max", **y),
            x2={"datum": 0},
            y2={"datum": 0},
        ),
        mark(
            {"type": "rule", "color": BLUE, "aria": False},
            x=number("predicted", **x),
            y=number("low", **y),
            y2={"field": "high"},
        ),
        mark({"type": "point", "size": 24}, x=number("predicted", **x), y=number("observed", **y)),
    )
    apart = {"scale": {"x": "independent", "y": "independent"}}
    spec = panels(drawn, "label", plot(*layers, width=170, height=160), 4, resolve=apart)
    return Figure(name, title, caption, rows, spec)


def _decision_curves(results: Results, curves: pd.DataFrame) -> Figure:
    curves = curves[curves["scope"] == curves["scope"].iloc[0]]
    horizon = curves["years"].max()
    curves = curves[curves["years"] == horizon]
    shown = _commonest(curves[curves["threshold"] == 0], _DECISION_PANELS)["condition"].drop_duplicates()
    rows = shown.to_frame().merge(curves)
    everyone = rows.drop_duplicates(["condition", "threshold"])
    drawn = pd.concat(
        [
            rows.assign(name=rows["model"].map(model_name)),
            everyone.assign(name="Acting on everyone", net_benefit=everyone["treat_all"]),
        ]
    )
    drawn = drawn[["name", "threshold"]].assign(
        label=drawn["condition"].map(results.label), benefit=(100 * drawn["net_benefit"]).round(3)
    )
    line = mark(
        {"type": "line", "clip": True},
        x=number("threshold", "Threshold of risk", axis={"format": "~%", "tickCount": 3}),
        y=number("benefit", "Net benefit per 100", scale={"domainMin": 0}),
        color=in_order("name", drawn["name"].unique(), "Model", legend={"title": None}),
    )
    apart = {"scale": {"x": "independent", "y": "independent"}}
    spec = panels(drawn.sort_index(kind="stable"), "label", plot(line, width=170, height=160), 4, resolve=apart)
    caption = (
        f"{words.years(horizon).capitalize()} ahead, for the outcomes with most cases. Net benefit is the cases found"
        " by acting on everyone whose risk reaches a threshold, less the false alarms at the odds that the threshold"
        " implies. A model is of use where its line is the highest, and above zero."
    )
    return Figure("decision_curves", "Decision curves", caption, rows, spec)


def _subgroups(summary: pd.DataFrame) -> Figure:
    model, horizon = _main_model(summary), summary["years"].max()
    rows = summary[(summary["model"] == model) & (summary["years"] == horizon)]
    group = rows["by"].astype(str) + ": " + rows["level"].astype(str)
    measures = {
        "Mean AUC": ["auc", "low", "high"],
        "Calibration slope": ["slope", "slope_low", "slope_high"],
        "Observed ÷ expected": ["observed_to_expected"] * 3,
    }
    drawn = pd.concat(
        rows[columns].set_axis(["value", "low", "high"], axis=1).round(3).assign(group=group, measure=measure)
        for measure, columns in measures.items()
    ).dropna()
    x: Spec = {"scale": {"zero": False}}
    y = in_order("group", group, axis=cut_at(42))
    layers = (
        mark({"type": "rule", "color": BLUE, "aria": False}, x=number("low", **x), x2={"field": "high"}, y=y),
        mark("point", x=number("value", **x), y=y),
    )
    each = plot(*layers, width=190, height={"step": 18})
    caption = (
        f"{model_name(model)}, {words.years(horizon)} ahead. A slope and a ratio of 1 are ideal. Each subgroup is"
        " judged on the outcomes that it has enough cases of, so its mean may be over fewer than another's."
    )
    spec = panels(drawn, "measure", each, 3, resolve={"scale": {"x": "independent"}})
    return Figure("subgroups", "Accuracy in subgroups", caption, rows, spec)
