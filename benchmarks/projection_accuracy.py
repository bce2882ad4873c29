"""Fit on NAFLD's first five years of follow-up, and compare the projection with the next five.

The scaled scenario changes each rate of onset as its crude rate really changed, to see if that explains a miss.

python -m benchmarks.projection_accuracy
"""

import numpy as np
import pandas as pd
from lifelines import KaplanMeierFitter

import multimorbid as mm
from benchmarks.harness import DATA, show

DAYS = 5 * 365.25


def having(first, day):
    has = first <= day
    return has.assign(alive=True, **{f"{least}+": has.sum(axis=1) >= least for least in (2, 3, 4)})


def observed(people, before, after):
    """How many would have been seen alive with a measure at ten years, had nobody been lost.

    It is survival times the share of those still followed who have it, by age and by whether they had it at five.
    """
    total = 0
    for _, alike in people.groupby([people["age"] >= 60, before[people.index]]):
        surviving = KaplanMeierFitter().fit(alike["futime"], alike["status"]).predict(2 * DAYS)
        total += len(alike) * surviving * after[alike.index[alike["futime"] >= 2 * DAYS]].mean()
    return total


def rates(people, first, since):
    """Onsets for each 1,000 person-years, in the five years from the day `since`."""
    until = people["futime"].clip(upper=since + DAYS)
    years = (first.clip(upper=until, axis=0) - since).clip(lower=0).sum() / 365.25
    return 1000 * ((first > since) & first.le(until, axis=0)).sum() / years


def compared(folder=DATA / "nafld", **settings):
    people = pd.read_csv(next(folder.glob("nafld1*")))[["id", "age", "male", "futime", "status"]]
    events = pd.read_csv(next(folder.glob("nafld3*")))[["id", "days", "event"]]
    goes_on = people["futime"] > DAYS
    early = people.assign(futime=people["futime"].clip(upper=DAYS), status=people["status"] * ~goes_on)
    records = mm.read(events[events["days"] <= DAYS], people=early.assign(goes_on=goes_on.astype(int)))
    cohort = mm.Cohort.from_records(records, washout=0)
    model = mm.FunctionalCTBN(stability_draws=0, **settings).fit(cohort)

    people = people.set_index("id")
    first = events.groupby(["id", "event"])["days"].min().unstack().reindex(people.index).fillna(np.inf)
    followed, before, after = people[people["futime"] > DAYS], having(first, DAYS), having(first, 2 * DAYS)
    change = rates(people, first, DAYS) / rates(people, first, 0)
    totals = mm.project(cohort.where("goes_on", 1), model, years=5, scale=change.to_dict(), draws=20).totals
    rows, scaled = (totals[totals["scenario"] == name].set_index("measure") for name in ("baseline", "scaled"))
    seen = pd.Series({measure: observed(followed, before[measure], after[measure]) for measure in rows.index})
    return rows[["people_now", "people", "low", "high"]].assign(
        observed=seen,
        covered=seen.between(rows["low"], rows["high"]),
        change_in_rate=change,
        scaled=scaled["people"],
        scaled_covers=seen.between(scaled["low"], scaled["high"]),
    )


if __name__ == "__main__":
    show("NAFLD, ten years after entry", compared().reset_index())
