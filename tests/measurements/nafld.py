"""The NAFLD cohort's measurements, and its time at risk split at each of them, straight from the raw files."""

import numpy as np
import pandas as pd
from lifelines import CoxTimeVaryingFitter

import multimorbid as mm
from tests.measurements.cohorts import cohort_of

NAMES = ["sbp", "hdl", "smoke"]
FORMULA = " + ".join(["age", "sex", *NAMES])


def tables_in(data):
    people, measured, events = (pd.read_csv(data / "nafld" / f"nafld{number}.csv.gz") for number in (1, 2, 3))
    return events, people[["id", "age", "male", "futime", "status"]], measured[measured["test"].isin(NAMES)]


def by_lifelines(events, people, measured, child):
    """On the age scale. Someone with no value yet has the mean, and a flag."""
    people = people.set_index("id")
    onset = events[events["event"] == child].groupby("id")["days"].min().reindex(people.index)
    people = people.assign(end=np.fmin(onset, people["futime"]), ill=onset <= people["futime"]).query("end > 0")
    measured = measured.query("test != 'sbp' or 30 <= value <= 350").drop_duplicates().dropna()
    daily = measured.groupby(["id", "days", "test"])["value"].mean().unstack()
    daily["smoke"] = daily["smoke"].where(daily["smoke"].isin([0, 1]))
    entries = pd.MultiIndex.from_product([people.index, [0]], names=["id", "days"])
    rows = daily.reindex(daily.index.union(entries)).groupby("id").ffill().reset_index().join(people, on="id")
    rows = rows.query("0 <= days < end")
    until = rows.groupby("id")["days"].shift(-1).fillna(rows["end"])
    values = rows[NAMES].fillna(rows[NAMES].mean()).join(rows[NAMES].isna().add_prefix("no_"))
    times = {"start": rows["age"] * 365.25 + rows["days"], "stop": rows["age"] * 365.25 + until}
    table = values.assign(**times, male=rows["male"], event=rows["ill"] & (until == rows["end"])).astype(float)
    fit = CoxTimeVaryingFitter().fit(table, "event")
    return np.exp(fit.confidence_intervals_.set_axis(["low", "high"], axis=1).assign(hazard_ratio=fit.params_)).loc[
        NAMES
    ]


def compared(data, children):
    """Ours and lifelines', for 10 mmHg, 10 mg/dL and smoking."""
    tables = tables_in(data)
    effects = mm.FunctionalCTBN(covariates=FORMULA, max_parents=0).fit(cohort_of(*tables)).covariate_effects_
    for child in children:
        theirs = by_lifelines(*tables, child)
        ours = effects[effects["child"] == child].set_index("term").loc[NAMES, theirs.columns]
        yield child, ours.pow([10, 10, 1], axis=0), theirs.pow([10, 10, 1], axis=0)
