"""The section, figures and methods of a projection."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from multimorbid.report import words
from multimorbid.report.figure import Figure
from multimorbid.report.layout import Listing, Part, Section
from multimorbid.report.marks import GREY, INK, SEQUENTIAL, SKY, cut_at, guide, in_order, mark, number, plot
from multimorbid.report.results import Results

if TYPE_CHECKING:
    from multimorbid.report.methods import Methods

ANCHOR, TITLE = "future", "The years ahead"
_HEADLINES = {"alive": "Alive", "2+": "Two or more conditions", "4+": "Four or more conditions"}
_NAMES = _HEADLINES | {"3+": "Three or more conditions"}
_ROWS = 12
_MOST_COLUMNS = 4
_CIRCLE = {"type": "point", "filled": False, "color": INK, "size": 35, "strokeWidth": 1.5, "aria": False}


def section(results: Results) -> Section:
    lead = (
        "The living are carried forward from their own histories, at the network's rates. Intervals allow for the"
        " uncertainty of the fit and for chance, and not for changes in care or coding."
    )
    rows = _named(results, results["projection"].dropna(subset="people"))
    part = Part(list(_figures(results, rows)), listing=_listing(rows))
    notes, shown_in = results.study.notes("project"), ["projection", "projection_scaled"]
    return Section(ANCHOR, TITLE, _finding(rows), lead, notes, [part], shown_in=shown_in)


def projection_methods(written: "Methods", results: Results, settings: dict[str, Any]) -> None:
    written.add(
        "People alive at the end of the study were carried forward by simulating the fitted network from their own"
        " dated histories.",
        settings["entrants"]
        and f"Each year {settings['entrants']:,} people joined, who were like the cohort's latest entrants.",
        "Prediction intervals combined chance"
        + (f", {settings['draws']} draws of the fitted coefficients" if settings["draws"] else "")
        + " and the error of simulation.",
        settings["scale"]
        and f"A second scenario multiplied rates of onset ({words.listed(settings['scale'])}), with the same random"
        " numbers. The interval of the difference leaves out chance.",
    )
    written.limits.append("A projection assumes that rates go on as they were fitted, and that nobody moves away.")
    if settings["scale"]:
        written.limits.append("The effect of changing a rate is right only if the network's links are causal.")


def _named(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    names = [_NAMES.get(measure) or results.label(measure) for measure in rows["measure"].astype("str")]
    spans = [f"{_spread(row.people, row.low, row.high)} in {words.years(row.years)}" for row in rows.itertuples()]
    return rows.assign(name=names, detail=[f"{name}: {span}" for name, span in zip(names, spans, strict=True)])


def _spread(value: float, low: float, high: float) -> str:
    return f"{words.count(value)} ({words.count(low)} to {words.count(high)})"


def _last(rows: pd.DataFrame, scenario: str) -> pd.DataFrame:
    return rows[(rows["scenario"] == scenario) & (rows["years"] == rows["years"].max())]


def _finding(rows: pd.DataFrame) -> str:
    last, scaled = ({row.measure: row for row in _last(rows, name).itertuples()} for name in ("baseline", "scaled"))
    if "alive" not in last:
        return "There were too few people to project."
    alive = last["alive"]
    found = f"In {words.years(alive.years)}, {words.count(alive.people)} people are expected to be alive, against"
    found += f" {words.count(alive.people_now)} now."
    if (several := last.get("2+")) is not None:
        found += f" Of them {_spread(several.people, several.low, several.high)} will have two or more conditions."
    if (change := scaled.get("2+")) is not None:
        difference = _spread(change.difference, change.difference_low, change.difference_high)
        found += f" With the rates scaled, and if the links are causal, that changes by {difference}."
    return found


def _figures(results: Results, rows: pd.DataFrame) -> Iterator[Figure]:
    def data(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=["name", "detail"])

    headlines = rows[(rows["scenario"] == "baseline") & rows["measure"].isin(_HEADLINES)]
    if headlines.empty:
        return
    now = headlines.drop_duplicates("measure").dropna(subset="people_now")
    now = now.assign(
        years=0, detail=now["name"] + " now", **dict.fromkeys(("people", "low", "high"), now["people_now"])
    )
    drawn, x = pd.concat([now, headlines]), number("years", "Years ahead")
    colour = in_order(
        "name", _HEADLINES.values(), scale={"range": [GREY, *SEQUENTIAL[1:]]}, legend={"columns": 2, "symbolOpacity": 1}
    )
    spec = plot(
        mark(
            {"type": "area", "opacity": 0.2, "aria": False},
            drawn,
            x=x,
            y=number("low", "People", stack=None),
            y2={"field": "high"},
            color=colour,
        ),
        mark({"type": "line", "point": True}, drawn, x=x, y=number("people", "People"), color=colour),
    )
    yield Figure("projection", "People projected", "Bands are 95% prediction intervals.", data(headlines), spec)

    last, ahead = _last(rows, "baseline"), words.years(rows["years"].max())
    if len(common := last[~last["measure"].isin(_NAMES)].nlargest(_ROWS, "people")):
        caption = f"People with each in {ahead}, with 95% intervals. Circles are the numbers now."
        yield Figure("projection_conditions", "Conditions projected", caption, data(common), _bars(common, "name"))
    ages = results["projection_groups"].dropna(subset="people")
    if len(ages := _named(results, _last(ages[(ages["by"] == "age") & (ages["measure"] == "2+")], "baseline"))):
        caption = f"People with two or more conditions in {ahead}, by their age then. Circles are the numbers now."
        yield Figure("projection_ages", "Multimorbidity projected by age", caption, data(ages), _bars(ages, "level"))
    scaled = _last(rows, "scaled").dropna(subset="difference")
    if len(scaled := scaled.loc[scaled["difference"].astype(float).abs().nlargest(_ROWS).index]):
        drawn = scaled.assign(detail=scaled["name"] + ": " + scaled["difference"].map(words.count))
        y = in_order("name", drawn["name"], axis=cut_at(30) | {"grid": True})
        spec = plot(
            guide(x=0),
            mark(
                {"type": "rule", "aria": False},
                drawn,
                y=y,
                x=number("difference_low", "People"),
                x2={"field": "difference_high"},
            ),
            mark("point", drawn, y=y, x=number("difference", "People")),
            width=250,
            height={"step": 20},
        )
        caption = f"The largest changes in {ahead}, with 95% CIs. They hold only if the links are causal."
        yield Figure("projection_scaled", "What scaling the rates would change", caption, data(scaled), spec)


def _bars(rows: pd.DataFrame, label: str) -> dict[str, Any]:
    y = in_order(label, rows[label], axis=cut_at(30))
    return plot(
        mark({"type": "bar", "height": 11, "color": SKY}, rows, y=y, x=number("people", "People")),
        mark({"type": "rule", "color": INK, "aria": False}, rows, y=y, x=number("low", "People"), x2={"field": "high"}),
        mark(_CIRCLE, rows.dropna(subset="people_now"), y=y, x=number("people_now", "People")),
        width=250,
        height={"step": 20},
    )


def _listing(rows: pd.DataFrame) -> Listing | None:
    if (rows := rows[rows["measure"].isin(_NAMES)]).empty:
        return None
    rows = rows.assign(
        cell=[_spread(row.people, row.low, row.high) for row in rows.itertuples()],
        name=rows["name"] + (rows["scenario"] == "scaled").map({True: ", scaled", False: ""}),
    )
    table = rows.pivot(index="name", columns="years", values="cell").reindex(rows["name"].unique())
    table = table.iloc[:, -_MOST_COLUMNS:].fillna("–").rename(columns=lambda years: f"In {words.years(years)}")
    table.insert(0, "Now", rows.groupby("name")["people_now"].first().map(words.count))
    return Listing(
        "People projected", "With 95% prediction intervals.", table.reset_index(names=" "), list(table.columns)
    )
