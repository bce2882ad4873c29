"""The section, figures and methods of what follows a diagnosis."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from multimorbid.report import words
from multimorbid.report.figure import Figure
from multimorbid.report.layout import Listing, Part, Section
from multimorbid.report.marks import (
    BLUE,
    GREY,
    OWN_Y_AXES,
    RED,
    SKY,
    Spec,
    cut_at,
    guide,
    in_order,
    mark,
    number,
    panels,
    plot,
    ratio_axis,
)
from multimorbid.report.results import Results

if TYPE_CHECKING:
    from multimorbid.report.methods import Methods

ANCHOR, TITLE = "prognosis", "After a diagnosis"
_ADJUSTMENTS = {"crude": "Crude", "age and sex": "Age and sex", "adjusted": "Also earlier conditions"}
_SIDES = {"risk": "After the diagnosis", "comparison_risk": "People like them"}
_MOST_DIAGNOSES = 8
_PANELS = 8
_FOREST_ROWS = 12


def section(results: Results) -> Section:
    lead = (
        "People are followed from the day of a diagnosis, beside people of the same age and sex who were then free of"
        " it. These ratios include whatever works through later conditions. The network's ratios hold later conditions"
        " fixed, so they are often smaller."
    )
    risks = results["follow"].dropna(subset="risk")
    diagnoses = list(risks["after"].unique())
    notes = results.study.notes("follow")
    if len(diagnoses) > _MOST_DIAGNOSES:
        notes.append(f"Only the first {_MOST_DIAGNOSES} diagnoses are drawn. The tables in results/ have all.")
    slugs, parts = words.slugs(map(str, diagnoses)), []
    for after in diagnoses[:_MOST_DIAGNOSES]:
        own = _with_excess(risks[risks["after"] == after])
        figures = list(_figures(results, after, slugs[str(after)], own["outcome"]))
        heading = results.label(after) if len(diagnoses) > 1 else None
        parts.append(Part(figures, listing=_listing(results, after, own["outcome"]), stratum=heading))
    finding = _finding(results, _with_excess(risks[risks["after"].isin(diagnoses[:1])]))
    return Section(ANCHOR, TITLE, finding, lead, notes, parts)


def prognosis_methods(written: "Methods", results: Results, settings: dict[str, Any]) -> None:
    adjusted_for = ["age", "sex", *settings["adjust_for"], "the conditions recorded before that day"]
    written.add(
        f"People were followed from their first diagnosis of {words.listed(settings['after'])}, unless it was"
        " prevalent. Each was matched with up to five people of the same sex and age, and of nearly the same date of"
        " birth where known, who were then free of it. Cumulative incidence was estimated by the Aalen-Johansen method"
        " with death as a competing risk, among those without the outcome. An outcome on the day of diagnosis counted"
        " half, and a death whole.",
        "Hazard ratios for age and sex came from Poisson regression in the whole cohort, with the diagnosis as a"
        " time-dependent exposure and a rate for each sex and year of age. Adjusted ratios compared the matched people,"
        f" with overlap weights from a propensity score for {words.listed(dict.fromkeys(adjusted_for))}, and a variance"
        " that allowed for people being used more than once. The false discovery rate was controlled over outcomes by"
        " the Benjamini-Hochberg method.",
    )
    written.limits.append("A diagnosis brings tests and visits, which find other conditions sooner.")


def _with_excess(risks: pd.DataFrame) -> pd.DataFrame:
    """Each outcome's last row, those that most exceed their comparison first."""
    last = risks[risks["events"] > 0].groupby("outcome", sort=False).tail(1)
    excess = last["risk"].astype(float) - last["comparison_risk"].astype(float)
    return last.loc[excess.sort_values(ascending=False, kind="stable").index]


def _finding(results: Results, rows: pd.DataFrame) -> str:
    for row in rows.dropna(subset="comparison_risk").head(1).itertuples():
        after, outcome = (words.in_sentence(results.label(name)) for name in (row.after, row.outcome))
        return (
            f"In the {words.years(row.years)} after a diagnosis of {after}, the risk of {outcome} was"
            f" {words.percent(row.risk)} (95% CI {words.percent(row.low)} to {words.percent(row.high)}), against"
            f" {words.percent(row.comparison_risk)} in people of the same age and sex. That is the largest excess."
        )
    return "There were too few outcomes after the diagnosis to give their risks."


def _figures(results: Results, after: str, slug: str, outcomes: pd.Series) -> Iterator[Figure]:
    def rows_of(table: str, chosen: pd.Series) -> pd.DataFrame:
        rows = chosen.to_frame().merge(results[table][results[table]["after"] == after])
        return rows.assign(name=rows["outcome"].map(results.label))

    name = words.in_sentence(results.label(after))
    if len(curves := rows_of("follow_curves", outcomes.head(_PANELS)).dropna(subset="risk")):
        caption = "Cumulative incidence, with death competing, for the outcomes that most exceed their comparison."
        yield Figure(
            f"follow_risks_{slug}", f"Risks after {name}", caption, curves.drop(columns="name"), _curves(curves)
        )
    ratios = rows_of("follow_ratios", outcomes.head(_FOREST_ROWS)).dropna(subset="hazard_ratio")
    if len(overall := ratios[ratios["since"].isna()]):
        caption = "How many times higher each rate is after the diagnosis, allowing for more and more."
        title = f"Hazard ratios after {name}"
        yield Figure(f"follow_ratios_{slug}", title, caption, overall.drop(columns="name"), _forest(overall))
    timed = ratios[ratios["since"].notna() & (ratios["adjustment"] == "adjusted")]
    if len(timed := timed[timed["outcome"].isin(timed["outcome"].unique()[:_PANELS])]):
        caption = "Adjusted hazard ratios with 95% CIs. The last stretch has no end."
        title = f"Hazard ratios by time since {name}"
        yield Figure(f"follow_timing_{slug}", title, caption, timed.drop(columns="name"), _timing(timed))


def _curves(rows: pd.DataFrame) -> Spec:
    origins = rows[["name"]].drop_duplicates().assign(years=0.0, risk=0.0, low=0.0, high=0.0, comparison_risk=0.0)
    drawn = (
        pd.concat([origins, rows]).melt(["name", "years", "low", "high"], list(_SIDES), "side").dropna(subset="value")
    )
    drawn["side"] = drawn["side"].map(_SIDES)
    drawn["detail"] = drawn["side"] + ", " + drawn["years"].map(words.years) + ": " + drawn["value"].map(words.percent)
    x = number("years", "Years")
    y: Spec = {"title": "Risk", "axis": {"format": "~%"}}
    colour = in_order("side", _SIDES.values(), scale={"range": [RED, GREY]})
    each = plot(
        mark(
            {"type": "area", "opacity": 0.15, "color": RED, "aria": False},
            x=x,
            y=number("low", **y),
            y2={"field": "high"},
        ),
        mark("line", x=x, y=number("value", **y), color=colour, description={"field": "detail"}),
        width=170,
        height=110,
    )
    return panels(drawn, "name", each, 4, resolve=OWN_Y_AXES)


def _described(rows: pd.DataFrame) -> pd.DataFrame:
    ratios = [words.interval(*row) for row in rows[["hazard_ratio", "low", "high"]].to_numpy(float)]
    return rows.assign(text=[ratio.replace("95% CI ", "") for ratio in ratios], detail=rows["name"] + ": " + ratios)


def _forest(rows: pd.DataFrame) -> Spec:
    drawn, width = _described(rows).assign(adjustment=rows["adjustment"].map(_ADJUSTMENTS)), 360
    x = ratio_axis(rows[["low", "high"]])
    y = in_order("name", dict.fromkeys(rows["name"]), axis={**cut_at(48), "labelFontSize": 12})
    shared = {
        "y": y,
        "yOffset": in_order("adjustment", _ADJUSTMENTS.values()),
        "color": in_order("adjustment", _ADJUSTMENTS.values(), scale={"range": [GREY, SKY, BLUE]}),
    }
    text = {"type": "text", "align": "left", "x": width + 12, "color": BLUE, "aria": False}
    return plot(
        guide(x=1),
        mark(
            {"type": "rule", "strokeWidth": 1.5, "aria": False},
            drawn,
            x=number("low", **x),
            x2={"field": "high"},
            **shared,
        ),
        mark({"type": "point", "shape": "square", "size": 30}, drawn, x=number("hazard_ratio", **x), **shared),
        mark(text, drawn[rows["adjustment"] == "adjusted"], y=y, yOffset=shared["yOffset"], text={"field": "text"}),
        width=width,
        height=32 * rows["name"].nunique(),
    )


def _timing(rows: pd.DataFrame) -> Spec:
    drawn = _described(rows).assign(until=rows["until"].fillna(1.6 * rows["since"].max()))
    x, y = {"x": number("since", "Years"), "x2": {"field": "until"}}, ratio_axis(rows[["low", "high"]], "Hazard ratio")
    each = plot(
        guide(y=1),
        mark({"type": "rect", "opacity": 0.15, "aria": False}, y=number("low", **y), y2={"field": "high"}, **x),
        mark(
            {"type": "rule", "color": BLUE, "strokeWidth": 2},
            y=number("hazard_ratio", **y),
            description={"field": "detail"},
            **x,
        ),
        width=170,
        height=110,
    )
    return panels(drawn, "name", each, 4, resolve={"axis": {"x": "independent"}})


def _listing(results: Results, after: str, outcomes: pd.Series) -> Listing | None:
    risks = results["follow"].dropna(subset="risk")
    if (risks := outcomes.head(_FOREST_ROWS).to_frame().merge(risks[risks["after"] == after])).empty:
        return None
    cells = [
        f"{words.percent(row.risk)} against {words.percent(row.comparison_risk)} ({words.count(row.at_risk)})"
        for row in risks.itertuples()
    ]
    table = (
        risks.assign(cell=cells)
        .pivot(index="outcome", columns="years", values="cell")
        .reindex(risks["outcome"].unique())
    )
    table = table.iloc[:, -4:].fillna("–").rename(columns=words.years, index=results.label)
    caption = "The risk after the diagnosis, against that of people like them (and how many were still at risk)."
    return Listing("Risks and numbers at risk", caption, table.reset_index(names="Outcome"), list(table.columns))
