"""One person's matrix and time courses. It is person-level, so no report draws it."""

from typing import TYPE_CHECKING

import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.report.figure import Figure
from multimorbid.report.marks import BLUE, cut_at, in_order, mark, number, plot

if TYPE_CHECKING:
    from multimorbid.clusters import TemporalNMF

_MOST_CLUSTERS = 8
_WIDTH = 520


def person_figure(model: "TemporalNMF", cohort: Cohort, person: object) -> Figure:
    """A person's smoothed onsets by age, above the time courses of their strongest clusters. Not for export."""
    from multimorbid.clusters.time_courses.people import select_people
    from multimorbid.clusters.time_courses.solve import gaussian

    cohort = cohort.map(select_people, [str(person)])
    courses = model.time_courses(cohort, [str(person)])
    if courses.empty:
        raise InputError(f"Person {person} has no onset of a condition that the clusters hold.")
    stratum = next(stratum for stratum in model.strata_ if stratum.name == courses["stratum"].iloc[0])

    known = pd.DataFrame({"condition": stratum.conditions, "row": stratum.labels, "rarity": stratum.rarity})
    onsets = cohort.onsets().query("not prevalent").astype({"condition": "str"}).merge(known).sort_values("age")
    kernel = gaussian(stratum.sigma)
    cells = onsets.merge(
        pd.DataFrame({"weight": kernel, "gap": range(-(len(kernel) // 2), len(kernel) // 2 + 1)}), how="cross"
    )
    cells = cells.assign(age=cells["age"].astype(int) + cells["gap"], value=cells["rarity"] * cells["weight"])
    cells = cells.query("age >= 0")[["row", "age", "value"]]

    strongest = courses.groupby("cluster")["value"].sum().nlargest(_MOST_CLUSTERS).index
    ages = range(int(cells["age"].min()), int(cells["age"].max()) + 1)
    lines = courses.pivot(index="age", columns="cluster", values="value").reindex(index=ages, columns=strongest)
    lines = lines.fillna(0).melt(ignore_index=False).reset_index()
    lines["row"] = [f"{cluster}. {stratum.cluster_names[cluster - 1]}" for cluster in lines["cluster"]]

    x = number("age", "Age", scale={"domain": [ages.start, ages.stop], "nice": False}, axis={"grid": False})
    matrix = mark(
        "rect",
        cells.assign(end=cells["age"] + 1),
        x=x,
        x2={"field": "end"},
        y=in_order("row", cells["row"].unique(), axis=cut_at(42)),
        color=number("value", scale={"range": ["white", BLUE], "domainMin": 0, "interpolate": "lab"}, legend=None),
    )
    legend = {"orient": "bottom", "columns": 1, **cut_at(90)}
    curves = mark(
        "line",
        lines,
        x=x,
        y=number("value", "Time course"),
        color=in_order("row", lines["row"].unique(), legend=legend),
    )
    spec = {
        "vconcat": [plot(matrix, width=_WIDTH, height={"step": 16}), plot(curves, width=_WIDTH, height=160)],
        "resolve": {"scale": {"color": "independent"}},
    }
    data = pd.concat([cells.assign(panel="matrix"), lines.drop(columns="cluster").assign(panel="time course")])
    caption = "Each onset, weighted by its rarity and smoothed along age; and how strongly each cluster shows."
    return Figure("person", "One person's matrix and time courses", caption, data, spec)
