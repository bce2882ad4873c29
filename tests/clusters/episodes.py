"""Cohorts whose clusters are known exactly, made in other ways than by `simulate_clusters`."""

import numpy as np
import pandas as pd

import multimorbid as mm
from multimorbid.clusters.stratum_fit import StratumFit


def model_with(weights, rarity, conditions, **options):
    """A model that is given, and not fitted."""
    stratum = StratumFit(
        level=None,
        conditions=list(conditions),
        labels=list(conditions),
        kinds=["condition"] * len(conditions),
        sigma=3.0,
        cut=0.75,
        rarity=rarity,
        weights=weights,
        shares=np.sign(weights),
        margins=weights * 0,
        stability=np.ones(len(weights)),
        noise=np.zeros(len(weights), bool),
    )
    saved = {"format": 1, "settings": options, "by": None, "ranks": {}, "strata": [stratum.to_json()]}
    return mm.TemporalNMF.from_dict(saved)


def one_cluster_each(cohort, **options):
    """The model in which each of the cohort's conditions is a cluster."""
    conditions = cohort.conditions["condition"]
    return model_with(np.eye(len(conditions)), np.ones(len(conditions)), conditions, **options)


def registry(people, seed, conditions=16, links=()):
    """Independent conditions, unless `links` has (leader, follower), seen as a registry sees them.

    Follow-up is short and uneven, the first two conditions kill within a year or two, and the next two are mostly
    noted in the first years after entry. Rates by age and sex account for none of that.
    """
    random = np.random.default_rng(seed)
    start = random.uniform(30, 75, people)
    end = start + 1.5 + random.exponential(9, people).clip(max=30)
    rate, slope = np.geomspace(0.008, 0.04, conditions), np.random.default_rng(0).uniform(0.001, 0.07, conditions)
    waits = random.exponential(1, (people, conditions))
    age = start[:, None] + np.log1p(waits * slope / (rate * np.exp(slope * (start[:, None] - 55)))) / slope
    age[:, 2:4] = np.where(waits[:, 2:4] < 0.15, start[:, None] + 1 + random.exponential(1.5, (people, 2)), age[:, 2:4])
    for leader, follower in links:
        led = np.where(random.random(people) < 0.35, age[:, leader] + random.gamma(3, 1, people), np.inf)
        age[:, follower] = np.minimum(age[:, follower], led)
    death = (age[:, :2] + random.exponential(1.5, (people, 2))).min(axis=1)
    end = np.minimum(end, death)
    person, condition = np.nonzero(age < end[:, None])
    events = pd.DataFrame(
        {"person": person, "code": [f"thing_{c:02}" for c in condition], "age": age[person, condition]}
    )
    spells = pd.DataFrame({"person": np.arange(people), "sex": random.choice(["F", "M"], people)})
    spells = spells.assign(start_age=start, end_age=end, death_age=np.where(death <= end, death, np.nan))
    return mm.Cohort.from_records(mm.read(events, people=spells), conditions="as-is")
