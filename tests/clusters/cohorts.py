"""Cohorts that several test modules share. Each is made once."""

from functools import cache

import numpy as np
import pandas as pd

import multimorbid as mm
from multimorbid.clusters.validation.matching import match_rows
from multimorbid.simulation import simulate_clusters


def cohort_of(events, people=None, **settings):
    return mm.Cohort.from_records(mm.read(events, people=people), **settings)


@cache
def simulated(people, **options):
    truth = simulate_clusters(people, **options)
    return cohort_of(truth.events, truth.people), truth


def small(people=4_000, **options):
    return simulated(people, **{"conditions": 30, "rank": 5, "links": 2, "onsets": 5} | options)


@cache
def fitted(objective="pairs"):
    return mm.TemporalNMF(rank=5, objective=objective, cluster_resamples=3).fit(small()[0])


def against_truth(model, truth, stratum):
    """The found weights in the order of the planted ones, each planted cluster's number in the fit, and the cosines."""
    found = model.weights_.loc[stratum].reindex(columns=truth.weights.columns, fill_value=0).to_numpy()
    rows, partners, cosines = match_rows(truth.weights.to_numpy(), found)
    return found[partners], dict(zip(rows + 1, partners + 1, strict=True)), cosines


def awkward(seed, people=40):
    """Few people, with onsets near both ends of life, gaps in observation, prevalent conditions and unknown sex."""
    random = np.random.default_rng(seed)
    start = random.uniform(0, 70, people) * (random.random(people) < 0.7)
    end = np.minimum(start + random.uniform(3, 110, people), 113.9)
    first_end, second_start = start + 0.4 * (end - start), start + 0.5 * (end - start)
    spells = pd.DataFrame({"person": np.arange(people), "sex": random.choice(["F", "M", None], people)})
    spells = pd.concat(
        [spells.assign(start_age=start, end_age=first_end), spells.assign(start_age=second_start, end_age=end)]
    )
    person = random.integers(0, people - 2, 9 * people)
    place = random.choice([0.03, 0.3, 0.62, 0.97], len(person)) + random.uniform(-0.03, 0.03, len(person))
    events = pd.DataFrame({"person": person, "code": random.choice(list("abcdefgh"), len(person))})
    return cohort_of(
        events.assign(age=(start[person] + place * (end - start)[person])), spells, washout=0.5, small_count=0
    )
