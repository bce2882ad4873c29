"""What lies ahead for a person with given conditions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimorbid.network import DEATH
from multimorbid.report import accuracy, words
from multimorbid.report.edges import (
    KEYS,
    among,
    arrow,
    condition_network,
    first_conditions,
    kinds,
    ranked_edges,
)
from multimorbid.report.figure import Figure
from multimorbid.report.marks import (
    BLUE,
    GREEN,
    ORANGE,
    OWN_Y_AXES,
    RED,
    Spec,
    guide,
    in_order,
    mark,
    number,
    panels,
    plot,
)
from multimorbid.report.network import ring_panels
from multimorbid.report.risks import Person, Risks

_PANEL_NODES = 10
_PANEL_EDGES = 16


def risk_figures(risks: Risks) -> Iterator[Figure]:
    if risks.examples:
        yield _trajectories(risks)
        yield _over_the_years(risks, risks.examples[0].person)


def example_in_words(risks: Risks) -> str:
    if not risks.examples:
        return "No condition clearly raises the risk of another. The explorer shows the model's risks."
    person, outcome, _ = risks.examples[0]
    given, without = (risks.quoted(each, outcome) for each in (person, person._replace(have=())))
    what = "dying" if outcome == DEATH else words.in_sentence(risks.results.label(outcome))
    found = (
        f"For {risks.describe(person)}, the chance of {what} within {words.years(risks.horizon)}"
        f" is {words.chances(*given, '95% CI ')}, against {words.chances(*without)} with no condition."
    )
    if not risks.tested:
        return f"{found} The accuracy of these risks was not tested."
    if miss := accuracy.misses(risks.results).get(outcome):
        found += f" Risks of this outcome are poorly calibrated: {accuracy.miss_in_words(miss)}."
    return found


def _trajectories(risks: Risks) -> Figure:
    rows = pd.DataFrame(
        [
            (name + (f" ({words.stratum(sex)})" if sex else ""), have[0], outcome, sex, age, year, *ever.round(6))
            for (_, sex, have), outcome, name in risks.examples
            for age in risks.ages
            for year, ever in [
                (0, np.zeros(3)),
                *zip(risks.every_year, risks.ever(Person(age, sex, have), outcome), strict=True),
            ]
        ],
        columns=["panel", "parent", "child", "sex", "age", "years", "ever", "low", "high"],
    )
    by_age = {
        "color": in_order(
            "age", risks.ages, "Age now", legend={"symbolOpacity": 1}, scale={"range": [BLUE, GREEN, ORANGE, RED]}
        )
    }
    at = {"x": number("years", "Years from now", axis={"grid": False, "tickMinStep": 1, "format": "d"})}
    at |= by_age if len(risks.ages) > 1 else {}
    y: Spec = {"title": "Chance by then", "axis": {"format": "~%", "tickCount": 4}}
    layers = [
        mark({"type": "area", "opacity": 0.12, "aria": False}, y=number("low", **y), y2={"field": "high"}, **at),
        mark({"type": "line", "point": {"size": 14}}, y=number("ever", **y), **at),
    ]
    caption = "The chance of the second condition for someone who has only the first, and has long had it."
    caption += " Bands are 95% intervals."
    if risks.tested and risks.tested < risks.years[-1]:
        layers.append(guide(x=risks.tested))
        caption += " Accuracy was not tested beyond the dashed line."
    spec = panels(rows, "panel", plot(*layers, width=400, height=140), 2, resolve=OWN_Y_AXES)
    title = "Risk over time, by age" if len(risks.ages) > 1 else "Risk over time"
    return Figure("trajectories", title, caption, rows.drop(columns="panel"), spec)


def _over_the_years(risks: Risks, person: Person) -> Figure:
    results, network, (start,) = risks.results, risks.network, person.have
    edges = ranked_edges(results)
    edges = edges[(edges["transition"] == "onset") & (edges["child"] != start)]
    edges = edges[[risks.can_have(person.sex, pair) for pair in zip(edges["parent"], edges["child"], strict=True)]]
    edges = _downstream(edges, start)
    edges = among(edges, first_conditions(edges, _PANEL_NODES)).head(_PANEL_EDGES)
    conditions = first_conditions(edges, _PANEL_NODES)
    years: list[float] = [1, 3, 6, 10] if risks.years[-1] == 10 else [1, 2, 3, 5]
    rows = edges[[*KEYS, "hazard_ratio"]].merge(pd.DataFrame({"years": years}), how="cross")

    states = np.array([np.isin(network.conditions, [start, parent]) for parent in rows["parent"]])
    profile = {**network.design.typical, "age": person.age, "entry_age": person.age, "sex": person.sex}
    rates = network.rates(pd.DataFrame([profile] * len(rows)), states, rows["years"].to_numpy(float))
    transitions = [-1 if child == DEATH else network.conditions.index(child) for child in rows["child"]]
    rows["rate"] = rates[np.arange(len(rows)), transitions]
    present = risks.predict([person], years)["present"][0].astype(float)
    rows["parent_present"] = present[list(map(years.index, rows["years"])), rows["parent"].map(risks.outcomes)]

    drawn = rows.assign(
        strength=np.sqrt(rows["rate"] * rows["parent_present"]),
        kind=kinds(rows["transition"], np.log(rows["hazard_ratio"])),
        detail=[f"{arrow(results, row)}; {1000 * row.rate:,.1f} per 1,000 a year" for row in rows.itertuples()],
    )
    networks = {
        f"After {words.years(year)}": condition_network(results, conditions, links)
        for year, links in drawn.groupby("years")
    }
    caption = (
        f"For {risks.describe(person)}. An arrow widens with the chance of having the first"
        " condition by then, times the rate of the second in those who do."
    )
    return Figure("network_over_time", "One profile's network over the years", caption, rows, ring_panels(networks))


def _downstream(edges: pd.DataFrame, start: str) -> pd.DataFrame:
    """The first few edges out of `start`, then those out of their children, and so on."""
    reached, steps = {start}, [edges[edges["parent"] == start].head(4)]
    while children := set(steps[-1]["child"]) - reached:
        steps.append(edges[edges["parent"].isin(children)].groupby("parent").head(3))
        reached |= children
    return pd.concat(steps)
