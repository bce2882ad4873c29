"""People whose blood pressure and smoking change, and drive conditions that have nothing else in common."""

from functools import cache

import numpy as np
import pandas as pd

import multimorbid as mm

PER_MMHG = 1.04
SMOKING = {"never": 1.0, "former": 1.4, "current": 2.2}
YEARS = 8


@cache
def driven(size, seed=0, per_mmhg=PER_MMHG):
    """Events, people and measurements. Each person is measured as they enter, and then at times of their own."""
    rng = np.random.default_rng(seed)
    start = rng.uniform(45, 65, size).round(3)
    taken = (start[:, None] + np.sort(rng.uniform(0, YEARS, (size, 6)) * (np.arange(6) > 0), axis=1)).round(6)
    sbp = (rng.normal(130, 10, (size, 1)) + np.cumsum(rng.normal(0, 10, (size, 6)), axis=1)).clip(60, 230).round()
    habit = rng.integers(3, size=(size, 3)).repeat(2, axis=1)
    years = np.diff(taken, append=start[:, None] + YEARS)
    hazard = 0.025 * per_mmhg ** (sbp - 130) * np.array(list(SMOKING.values()))[habit]
    events, everyone = [], np.arange(size)
    for code in ("kidney", "stroke"):
        left = rng.exponential(size=(size, 1)) - (np.cumsum(hazard * years, axis=1) - hazard * years)
        person, spell = np.nonzero((left > 0) & (left <= hazard * years))
        events.append(pd.DataFrame({"person": person, "code": code, "age": (taken + left / hazard)[person, spell]}))
    people = pd.DataFrame({"person": everyone, "start_age": start, "end_age": start + YEARS})
    when = {"person": everyone.repeat(6), "age": taken.ravel()}
    measured = [
        pd.DataFrame(when | {"name": "sbp", "value": sbp.ravel().astype(str)}),
        pd.DataFrame(when | {"name": "smoking", "value": np.array(list(SMOKING))[habit.ravel()]}),
    ]
    return pd.concat(events, ignore_index=True), people.assign(sex=rng.choice(["F", "M"], size)), pd.concat(measured)


def cohort_of(events, people, measurements, **settings):
    records = mm.read(events, people=people, measurements=measurements)
    return mm.Cohort.from_records(records, **{"washout": 0} | settings)


def series(cohort, name):
    """For each person with any, the ages and values of a measurement. An expired value is `None`."""
    found = {}
    for shard in (part.load() for part in cohort.shards):
        readings = shard.readings[name]
        values = [None if pd.isna(value) else value for value in readings.typed(readings.value)]
        for person, first, stop in zip(shard.person.to_pylist(), readings.offsets, readings.offsets[1:], strict=False):
            if first < stop:
                found[person] = list(zip(readings.age[first:stop].round(2).tolist(), values[first:stop], strict=True))
    return found
