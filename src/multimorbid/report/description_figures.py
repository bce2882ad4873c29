"""How many people have several conditions, which ones, and for how long."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimorbid.description.combinations import MEMBERS
from multimorbid.description.groups import ALL, EVERYONE, NOT_RECORDED, SEX, YEAR
from multimorbid.report import words
from multimorbid.report.figure import Figure
from multimorbid.report.marks import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    OWN_Y_AXES,
    PALE,
    SEQUENTIAL,
    SKY,
    SOFT,
    Spec,
    in_order,
    mark,
    number,
    panels,
    plot,
)
from multimorbid.report.results import Results

_INCIDENCE_PANELS = 8
_ROWS_OF_A_SIZE = 6
OPEN_BAND = 5  # The last band of age has no end, and is drawn as wide as the others.
_KINDS = {"years_none": "No condition", "years_one": "One", "years_several": "Two or more"}
_SHARE = {"axis": {"format": ".0%"}}


def prevalence_figures(results: Results) -> Iterator[Figure]:
    by_age = results["multimorbidity"].dropna(subset=["age_from", "prevalence"])
    everyone = by_age[by_age["by"] == EVERYONE]
    if everyone["prevalence"].any():
        layers = _curves(_at_middle_age(everyone), "prevalence", "conditions", "Conditions", _SHARE, SEQUENTIAL[1:])
        caption = "The share of person-time at each age that is lived with at least two, three and four conditions."
        yield Figure("multimorbidity", "Multimorbidity by age", caption, everyone, plot(*layers))
    grouped = by_age[(by_age["by"] != EVERYONE) & (by_age["conditions"] == "2+")]
    slugs = words.slugs(grouped["by"].astype(str).unique())
    for by, rows in grouped.groupby(grouped["by"].astype(str), sort=False):
        caption = "The share of person-time with two or more conditions."
        if rows["level"].nunique() > len(COLOURS):
            rows = rows[rows["level"].isin(rows.groupby("level")["people"].sum().nlargest(len(COLOURS)).index)]
            caption += f" The {len(COLOURS)} largest groups are drawn."
        if rows["level"].nunique() > 1 and rows["prevalence"].any():
            drawn = _at_middle_age(rows).assign(group=[group_name(by, level, alone=True) for level in rows["level"]])
            spec = plot(*_curves(drawn, "prevalence", "group", None, _SHARE))
            yield Figure(f"multimorbidity_by_{slugs[str(by)]}", f"Multimorbidity by {by}", caption, rows, spec)
    gaps = results["multimorbidity_gaps"]
    years = gaps[gaps["by"] == YEAR].dropna(subset="standardised")
    if years["level"].nunique() > 1:
        drawn = years.assign(x=years["level"].astype(int))
        x = number("x", "Year", scale={"zero": False, "nice": False}, axis={"format": "d", "tickMinStep": 1})
        layers = _curves(drawn, "standardised", "conditions", "Conditions", _SHARE, SEQUENTIAL[1:], x)
        caption = "Standardised by age. A rise may also come from records that grow longer and fuller."
        yield Figure("multimorbidity_trend", "Multimorbidity by calendar year", caption, years, plot(*layers))


def life_years_figures(results: Results) -> Iterator[Figure]:
    """Groups whose life tables end at different ages cannot be compared, so they are drawn apart."""
    for place, (_, rows) in enumerate(main_life_years(results).groupby("age_to", dropna=False, sort=False)):
        yield _life_years(f"life_years_{place + 1}" if place else "life_years", rows)


def _life_years(name: str, rows: pd.DataFrame) -> Figure:
    names = [group_name(by, level) for by, level in zip(rows["by"], rows["level"], strict=True)]
    totals = rows.assign(group=names, text=rows["life_expectancy"].map("{:.1f}".format))
    parts = totals.melt("group", list(_KINDS), "kind", "years").dropna()
    parts = parts.assign(end=parts.groupby("group")["years"].cumsum(), kind=parts["kind"].map(_KINDS))
    parts = parts.assign(
        start=parts["end"] - parts["years"],
        detail=parts["group"]
        + ", "
        + parts["kind"].str.lower()
        + parts["years"].map(": {:.1f} years".format).astype("str"),
    )
    first, until = rows["age_from"].iloc[0], rows["age_to"].iloc[0]
    span = f"from age {first:g}" + ("" if pd.isna(until) else f" to {until:g}")
    y = in_order("group", dict.fromkeys(names), axis={"labelExpr": "truncate(datum.label, 18)"})
    x: Spec = {
        "title": f"Years {span}",
        "scale": {"domain": [0, 1.12 * float(rows[["life_expectancy", "high"]].max(axis=None))]},
    }
    colour = in_order("kind", _KINDS.values(), scale={"range": [PALE, SKY, BLUE]})
    label = {"type": "text", "align": "left", "dx": 5, "color": SOFT, "aria": False}
    spec = plot(
        mark({"type": "bar", "height": 14}, parts, y=y, x=number("start", **x), x2={"field": "end"}, color=colour),
        mark({"type": "rule", "color": INK, "aria": False}, totals, y=y, x=number("low", **x), x2={"field": "high"}),
        mark(
            label,
            totals.fillna({"high": totals["life_expectancy"]}),
            y=y,
            x=number("high", **x),
            text={"field": "text"},
        ),
        width=320,
        height={"step": 26},
    )
    caption = f"Years of life {span}, by the number of conditions that they are lived with. Lines are 95% CIs."
    return Figure(name, "Life expectancy", caption, rows, spec)


def main_life_years(results: Results) -> pd.DataFrame:
    """The rows at the age nearest to 50 that has any."""
    rows = results["life_years"].dropna(subset="life_expectancy")
    return rows[rows["age_from"] == min(rows["age_from"], key=lambda age: abs(age - 50), default=np.nan)]


def incidence_figure(results: Results) -> Iterator[Figure]:
    known = results["incidence"].dropna(subset=["age_from", "rate"])
    known = known[(known["onsets"] > 0) & (known["sex"] != NOT_RECORDED)]
    commonest = known.groupby("condition")["onsets"].sum().astype(float).nlargest(_INCIDENCE_PANELS).index
    if len(rows := known.set_index("condition").loc[commonest].reset_index()):
        drawn = _at_middle_age(rows).assign(
            name=rows["condition"].map(results.label), group=[group_name(SEX, sex) for sex in rows["sex"]]
        )
        layers = _curves(drawn, "rate", "group", None, {"title": "Per 1,000 a year"}, own_data=False)
        spec = panels(
            _detailed(drawn, "rate", "group"), "name", plot(*layers, width=170, height=110), 4, resolve=OWN_Y_AXES
        )
        caption = "First diagnoses among people who did not yet have the condition, for those with the most onsets."
        yield Figure("incidence", "Incidence by age", caption, rows, spec)


def pattern_figures(results: Results) -> Iterator[Figure]:
    if len(rows := results["combinations"].groupby("size").head(_ROWS_OF_A_SIZE)):
        caption = (
            "People who ever have all of the conditions. Circles are the numbers expected if the conditions were"
            " independent among people of the same age, sex and length of follow-up."
        )
        yield Figure("combinations", "The commonest combinations", caption, rows, _against_chance(results, rows, " + "))
    if len(rows := results["sequences"].groupby("size").head(_ROWS_OF_A_SIZE)):
        caption = (
            "People diagnosed in this order. Circles are the numbers expected if the same diagnoses fell on the same"
            " dates by chance, given the ages at which each tends to begin."
        )
        yield Figure("sequences", "The commonest sequences", caption, rows, _against_chance(results, rows, " → "))


def members_of(results: Results, row: pd.Series) -> list[str]:
    return [results.label(str(name)) for name in row[MEMBERS[: row["size"]]]]


def group_name(by: object, level: object, alone: bool = False) -> str:
    """`alone` leaves out the column's name, for where it is given nearby."""
    if by == EVERYONE or (by == SEX and level in ("F", "M", ALL)):
        return words.capital(words.stratum(str(level)))
    return str(level) if alone else f"{words.capital(str(by))}: {level}"


def _at_middle_age(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(x=(rows["age_from"] + rows["age_to"].fillna(rows["age_from"] + OPEN_BAND)) / 2)


def _detailed(rows: pd.DataFrame, value: str, series: str) -> pd.DataFrame:
    amount = rows[value].map(words.ratio if value == "rate" else words.percent)
    return rows.assign(detail=rows[series] + rows["x"].map(" at {:g}: ".format) + amount)


def _curves(
    rows: pd.DataFrame,
    value: str,
    series: str,
    legend: str | None,
    y: Spec,
    colours: list[str] = COLOURS,
    x: Spec | None = None,
    own_data: bool = True,
) -> list[Spec]:
    """A line for each series, in its 95% interval."""
    levels = sorted(set(rows[series])) if series == "conditions" else list(dict.fromkeys(rows[series]))
    keys = {
        "columns": 2 if max(map(len, levels)) > 12 else 4,
        "symbolOpacity": 1,
        "labelExpr": "truncate(datum.label, 26)",
    }
    shared = {
        "x": x or number("x", "Age", scale={"zero": False}),
        "color": in_order(series, levels, legend, scale={"range": colours}, legend=keys),
    }
    y, data = {"title": "Prevalence"} | y, _detailed(rows, value, series) if own_data else None
    band = {"type": "area", "opacity": 0.15, "aria": False}
    return [
        mark(band, data, y=number("low", stack=None, **y), y2={"field": "high"}, **shared),
        mark({"type": "line", "aria": False}, data, y=number(value, **y), **shared),
        mark({"type": "point", "size": 16}, data, y=number(value, **y), description={"field": "detail"}, **shared),
    ]


def _against_chance(results: Results, rows: pd.DataFrame, joiner: str) -> Spec:
    members = [members_of(results, row) for _, row in rows.iterrows()]
    ratios = [words.interval(*row) for row in rows[["ratio", "low", "high"]].to_numpy(float)]
    drawn = rows[["people", "expected"]].assign(
        place=range(len(rows)),
        name=[joiner.join(words.shortened(name, 430 / len(names)) for name in names) for names in members],
        text=[ratio.replace("95% CI ", "") for ratio in ratios],
        detail=[
            f"{joiner.join(names)}: {words.count(people)} people, {ratio} times chance"
            for names, people, ratio in zip(members, rows["people"], ratios, strict=True)
        ],
    )
    width, y = 230, in_order("place", drawn["place"], axis=None)
    circle = {"type": "point", "filled": False, "color": INK, "size": 35, "strokeWidth": 1.5, "aria": False}
    heading = {
        "type": "text",
        "align": "left",
        "x": width + 12,
        "y": -8,
        "color": GREY,
        "text": "Times chance (95% CI)",
    }
    return plot(
        mark({"type": "bar", "height": 11, "color": SKY}, drawn, y=y, x=number("people", "People")),
        mark(circle, drawn, y=y, x=number("expected", "People")),
        mark({"type": "text", "align": "right", "x": -8, "aria": False}, drawn, y=y, text={"field": "name"}),
        mark({"type": "text", "align": "left", "x": width + 12, "aria": False}, drawn, y=y, text={"field": "text"}),
        mark(heading | {"aria": False}, drawn[["place"]].head(1)),
        width=width,
        height={"step": 20},
    )
