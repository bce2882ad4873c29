"""Fit on NAFLD's first five years of follow-up, and compare the projection with the next five.

python -m benchmarks.projection_accuracy
"""

import numpy as np
import pandas as pd
from lifelines import KaplanMeierFitter

import multimorbid as mm
from benchmarks.harness import DATA, show

DAYS = 5 * 365.25


def observed(people, first, day, measures):
    """How many would be seen alive with each measure on `day`, had nobody been lost, and the standard error of that.

    It is survival, within bands of age, times the share of those still followed who have the measure.
    """
    has = (first <= day).assign(alive=True, **{f"{least}+": (first <= day).sum(axis=1) >= least for least in (2, 3, 4)})

    def estimate(rows):
        total = 0
        for _, band in rows.groupby(rows["age"].clip(30, 80) // 10):
            surviving = KaplanMeierFitter().fit(band["futime"], band["status"]).predict(day)
            total += len(band) * surviving * has.loc[band.index[band["futime"] >= day], measures].mean()
        return total

    resampled = [estimate(people.sample(frac=1, replace=True, random_state=seed)) for seed in range(40)]
    return estimate(people), np.std(resampled, axis=0)


def compared(folder=DATA / "nafld", **settings):
    people = pd.read_csv(next(folder.glob("nafld1*")))[["id", "age", "male", "futime", "status"]]
    events = pd.read_csv(next(folder.glob("nafld3*")))[["id", "days", "event"]]
    goes_on = people["futime"] > DAYS
    early = people.assign(futime=people["futime"].clip(upper=DAYS), status=people["status"] * ~goes_on)
    records = mm.read(events[events["days"] <= DAYS], people=early.assign(goes_on=goes_on.astype(int)))
    cohort = mm.Cohort.from_records(records, washout=0)
    model = mm.FunctionalCTBN(stability_draws=0, **settings).fit(cohort)
    rows = mm.project(cohort.where("goes_on", 1), model, years=5).totals.set_index("measure")

    followed = people[goes_on].set_index("id")
    first = events.groupby(["id", "event"])["days"].min().unstack().reindex(followed.index).fillna(np.inf)
    seen, error = observed(followed, first, 2 * DAYS, list(rows.index))
    return rows[["people_now", "people", "low", "high"]].assign(observed=seen, error=error)


if __name__ == "__main__":
    rows = compared()
    rows["covered"] = rows["observed"].between(rows["low"], rows["high"])
    show("NAFLD, ten years after entry", rows.reset_index())
