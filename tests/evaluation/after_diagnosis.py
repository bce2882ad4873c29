"""Risks after a diagnosis, beside what the Aalen-Johansen estimator says of the same people."""

import numpy as np
import pandas as pd

import multimorbid as mm
from multimorbid.evaluation.forecasts import network_risks
from multimorbid.evaluation.landmarks import find_landmarks

NAFLD_CASES = [
    ("MI", "death", 1),
    ("heart failure", "death", 1),
    ("diabetes", "dyslipidemia", 1),
    ("diabetes", "MI", 10),
]


def nafld_cohort(data):
    people, events = (pd.read_csv(data / "nafld" / f"nafld{part}.csv.gz") for part in (1, 3))
    end = people["age"] + people["futime"] / 365.25
    events["age"] = events["id"].map(people.set_index("id")["age"]) + events["days"] / 365.25
    people = people.assign(start_age=people["age"], end_age=end, death_age=end.where(people["status"] == 1))
    people["sex"] = people["male"].map({0: "F", 1: "M"})
    records = mm.read(events[["id", "event", "age"]], people=people[["id", "sex", "start_age", "end_age", "death_age"]])
    return mm.Cohort.from_records(records, washout=0)


def arrest_cohort(size, seed=0):
    """40% of deaths get `arrest` a week before. Others have one and survive it, to die at the usual rate."""
    rng = np.random.default_rng(seed)
    start = rng.uniform(50, 70, size)
    death = 60 + np.log(np.exp(0.07 * (start - 60)) + 0.07 * rng.exponential(size=size) / 0.015) / 0.07
    end, last = np.minimum(death, start + 15), np.where(rng.random(size) < 0.4, death - 7 / 365.25, np.inf)
    onsets = {"arrest": np.minimum(last, start + rng.exponential(250, size)), "gout": start + rng.exponential(50, size)}
    events = pd.DataFrame(onsets).rename_axis("person").reset_index().melt("person", var_name="code", value_name="age")
    people = pd.DataFrame(
        {"person": range(size), "start_age": start, "end_age": end, "sex": rng.choice(["F", "M"], size)}
    )
    people["death_age"] = np.where(death == end, death, np.nan)
    records = mm.read(events[events["age"] <= end[events["person"]]], people=people)
    return mm.Cohort.from_records(records, washout=0, conditions="as-is")


def cross_fitted(cohort, years, folds, at="onset", **settings):
    """Everybody's landmarks, each with risks from a model that was fitted to the other folds."""
    found = []
    for fold in range(folds):
        network = mm.FunctionalCTBN(stability_draws=0, **settings).fit_rates(cohort.map(_in_fold, fold, folds, False))
        landmarks = find_landmarks(cohort.map(_in_fold, fold, folds, True), at, network.conditions, np.array(years))
        found.append((landmarks, network_risks(network, landmarks, 0)))
    return found


def _in_fold(shard, fold, folds, inside):
    return shard.filter((shard.uniform(0, "cross-fitting") * folds // 1 == fold) == inside)


def risk_after(folds, diagnosis, outcome, years, since=(0, 0)):
    """Among those without the outcome whose diagnosis is so many years old. Each counts at the first such landmark."""
    parts = []
    for landmarks, risks in folds:
        place, rows = (*landmarks.conditions, "death").index(outcome), landmarks.rows
        age_of_it = landmarks.years_since[:, landmarks.conditions.index(diagnosis)]
        rows = rows.assign(onset=landmarks.onset[place], risk=risks[list(landmarks.times).index(years), place])
        parts.append(
            rows[(since[0] <= age_of_it) & (age_of_it <= since[1])].drop_duplicates("person").query("onset > 0")
        )
    rows = pd.concat(parts)
    time, is_case = rows[["onset", "followed"]].min(axis=1).to_numpy(), np.isfinite(rows["onset"]).to_numpy()
    ends = time, is_case, is_case | np.isfinite(rows["death"]).to_numpy()
    draws = np.random.default_rng(0).integers(len(rows), size=(400, len(rows)))
    low, high = np.quantile([aalen_johansen(*(each[draw] for each in ends), years) for draw in draws], [0.025, 0.975])
    found = {"predicted": rows["risk"].mean(), "observed": aalen_johansen(*ends, years), "low": low, "high": high}
    return {"after": diagnosis, "since": since, "outcome": outcome, "years": years, "people": len(rows), **found}


def aalen_johansen(time, is_case, has_ended, years):
    times, which = np.unique(time, return_inverse=True)
    at_risk = np.bincount(which)[::-1].cumsum()[::-1]
    free = np.append(1, np.cumprod(1 - np.bincount(which, has_ended) / at_risk)[:-1])
    return (free * np.bincount(which, is_case) / at_risk)[times <= years].sum()
