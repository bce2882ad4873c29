"""Cohorts in which effects fade, and what a fit makes of them. The tests and the benchmark share these."""

import numpy as np
import pandas as pd

import multimorbid as mm
from multimorbid.simulation import simulate_realistic

ENDS = ["parent", "child"]
FADING_ALONE = {"frailty": 0, "habits": 0, "visits": 0, "calendar": 0}


def simulated(people, conditions=30, seed=0, **features):
    made = simulate_realistic(people, conditions, seed=seed, visit_rows=False, **FADING_ALONE | features)
    return made, mm.Cohort.from_records(mm.read(made.events, people=made.people))


def found(made, edges):
    """A row for each true or selected edge between conditions, with `true`, `selected`, `fades` and `reverse`."""
    truth = made.world.edges.query("child != 'death'")[[*ENDS, "fades"]].assign(true=True)
    rows = truth.merge(edges.query("child != 'death'")[ENDS].assign(selected=True), how="outer")
    rows = rows.assign(**{name: rows[name].eq(True) for name in ("true", "selected", "fades")})
    backwards = set(zip(truth["child"], truth["parent"], strict=True))
    return rows.assign(
        reverse=~rows["true"]
        & np.array([edge in backwards for edge in zip(rows["parent"], rows["child"], strict=True)])
    )


def recovery(rows):
    true = rows[rows["true"]]
    return {
        "fading": true.loc[true["fades"], "selected"].mean(),
        "lasting": true.loc[~true["fades"], "selected"].mean(),
        "precision": rows.loc[rows["selected"], "true"].mean(),
        "reverses": int(rows["reverse"].sum()),
    }


def with_true_ratios(made, timing, washout=1.0):
    """The rows of `edge_timing_` for true edges, with the true ratio averaged over the time at risk in each window."""
    people, onsets = made.hidden, made.onsets.pivot(index="person", columns="condition", values="age")
    rng, tables = np.random.default_rng(0), []
    for (parent, child), rows in timing.merge(made.world.edges[ENDS]).groupby(ENDS):
        began = onsets[parent].dropna()
        start, end = people.loc[began.index, "start"] + washout, people.loc[began.index, "end"]
        end = np.fmin(end, onsets.loc[began.index, child]) if child != "death" else end
        began, start, years = (each.to_numpy()[:, None] for each in (began, start, (end - start).clip(0)))
        ages = start + years * (np.arange(100) + rng.random((len(began), 1))) / 100
        by_age = made.world.by_age[made.world.outcomes.index(child)]
        weights = years * np.exp(by_age * ages) * (ages > began)
        ratios = np.exp(made.world.log_ratio(parent, child, (ages - began).clip(0)))
        window = (
            np.searchsorted(rows["since"], np.where(began <= start, np.inf, ages - began).clip(0), side="right") - 1
        )
        truth = np.bincount(window.ravel(), (weights * ratios).ravel()) / np.bincount(window.ravel(), weights.ravel())
        tables.append(rows.assign(truth=truth))
    return pd.concat(tables).eval("covered = low <= truth <= high")
