"""Cohorts with a known answer, drawn without the project's simulators."""

import numpy as np
import pandas as pd

import multimorbid as mm


def cohort_of(events, people, **settings):
    return mm.Cohort.from_records(mm.read(events, people=people), **{"washout": 0, "conditions": "as-is"} | settings)


def lives(people, rng, start=(40, 70), years=(5, 15)):
    began = rng.uniform(*start, people)
    sex = rng.choice(["F", "M"], people)
    ended = began + rng.uniform(*years, people)
    return pd.DataFrame({"person": range(people), "sex": sex, "start_age": began, "end_age": ended})


def gompertz(rng, since, rate, slope=0.0):
    """The age at the first event after `since`, where the rate is `rate` at 60."""
    wait = rng.exponential(1, len(since)) / rate
    if not slope:
        return since + wait
    with np.errstate(invalid="ignore"):
        ages = 60 + np.log(np.exp(slope * (since - 60)) + slope * wait) / slope
    return np.where(np.isnan(ages), np.inf, ages)


def recorded(people, onsets, death=None):
    """The tables of events and people, from each condition's ages and the ages at death."""
    if death is not None:
        died = death <= people["end_age"]
        people = people.assign(end_age=np.minimum(people["end_age"], death), death_age=np.where(died, death, np.nan))
    rows = [pd.DataFrame({"person": people["person"], "code": code, "age": ages}) for code, ages in onsets.items()]
    return pd.concat([each[each["age"] <= people["end_age"]] for each in rows], ignore_index=True), people


def awkward(seed, people=400):
    """Dates, two periods, a washout, ties, resolutions, a condition of one sex, blanks and deaths."""
    rng = np.random.default_rng(seed)

    def days(low, high, size=people):
        return pd.to_timedelta(rng.integers(low, high, size), "D")

    birth = pd.Timestamp("1915-01-01") + days(0, 20_000)
    start = pd.Timestamp("2005-01-01") + days(0, 1_500)
    end = start + days(100, 3_000)
    again = end + days(200, 600)
    last = again + days(100, 2_000)
    returns = rng.random(people) < 0.4
    first = pd.DataFrame(
        {
            "person": range(people),
            "sex": rng.choice(["F", "M", None], people, p=[0.45, 0.45, 0.1]),
            "region": rng.choice(["north", "south", "west", None], people),
            "bmi": rng.normal(27, 4, people).round(1),
            "birth_date": birth,
            "death_date": pd.Series(last).where(returns, end).where(rng.random(people) < 0.3),
            "start_date": start,
            "end_date": end,
        }
    )
    second = first.assign(start_date=again, end_date=last)[returns]
    who = rng.integers(0, people, 6 * people)
    date = start[who] + 60 * days(-5, 70, len(who))
    code = rng.choice(["E11", "I10", "J45", "F32", "C61", "M16"], len(who))
    resolved = pd.Series(date + days(0, 900, len(who))).where(np.isin(code, ["F32", "J45"]))
    events = pd.DataFrame({"person": who, "date": date, "code": code, "resolved": resolved})
    return events, pd.concat([first, second], ignore_index=True)


def nafld(data, **settings):
    people = pd.read_csv(next((data / "nafld").glob("nafld1*")))[["id", "age", "male", "bmi", "futime", "status"]]
    events = pd.read_csv(next((data / "nafld").glob("nafld3*")))[["id", "days", "event"]]
    return events, people, cohort_of(events, people, **settings)
