"""A cohort whose conditions come in episodes of overlapping clusters, some of which lead to others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.cohort.sex import can_have, sex_codes
from multimorbid.errors import InputError
from multimorbid.records import DAYS_PER_YEAR
from multimorbid.simulation.clusters_plan import Planted, demo_plan, random_plan

# These describe an invented population. None is estimated from data.
_LAST_YEAR = 2025
_WASHOUT = 1.0
_CARRIED_OVER_YEARS = 3.0
_AGE_SPREAD = 16.0
_RECORDS_PER_EPISODE = 4.0
_EPISODE_SPREAD = 1.0
_CHANCE_TO_FOLLOW = 0.35
_MEAN_LAG = 4.0
_PILOT_PEOPLE = 2_000


@dataclass(frozen=True, repr=False)
class SimulatedClusters:
    """`events` and `people` in the plain table format, and the truth behind them."""

    events: pd.DataFrame
    people: pd.DataFrame
    weights: pd.DataFrame
    """Clusters × conditions, on the scale of `TemporalNMF.weights_`."""
    links: pd.DataFrame
    """source and target: each leader and its follower, as rows of `weights`."""


class _Lives(NamedTuple):
    birth: np.ndarray
    sex: np.ndarray
    start: np.ndarray
    end: np.ndarray
    death: np.ndarray


class _Marks(NamedTuple):
    """Episodes of clusters, or records of conditions."""

    person: np.ndarray
    what: np.ndarray
    age: np.ndarray


def simulate_clusters(
    people: int,
    *,
    seed: int = 0,
    conditions: int = 142,
    rank: int = 34,
    overlap: float = 0.3,
    links: int | list[tuple[int, int]] = 12,
    onsets: float = 11.4,
    noise: float = 0.2,
    skew: float = 0.4,
    repeats: float = 0.12,
    first_person: int = 0,
    demo: bool = False,
) -> SimulatedClusters:
    """Simulate people who enter late, leave or die, and whose codes are ICD-10 categories.

    Args:
        people: How many.
        seed: Fixes the truth and, with `first_person`, the people.
        conditions: Up to 142, each code lies in a block of its own. Above that, read them as categories.
        rank: Planted clusters. With 0, conditions share nothing but their ages.
        overlap: Share of conditions that belong to two clusters.
        links: How many separate pairs of a leader and a follower, or the pairs themselves, counting from 0.
        onsets: Mean onsets a person, after a washout of one year.
        noise: Share of records that come from no cluster.
        skew: Standard deviation of the log frequency of conditions and of clusters.
        repeats: Share of records that are made again later, besides those that a second episode repeats.
        first_person: The first identifier. Calls that differ only in this are parts of one large cohort.
        demo: Plant 14 plausible groups and 7 links, in place of `conditions`, `rank`, `overlap`, `links` and `skew`.
    """
    if people < 1:
        raise InputError("Simulate at least one person.")
    planning = np.random.default_rng([seed, 0])
    plan = demo_plan(planning) if demo else random_plan(planning, conditions, rank, overlap, links, skew)
    noise = noise if len(plan.shares) else 1.0
    rate = _rate_for(min(onsets, len(plan.codes) / 5), plan, noise, seed)
    random = np.random.default_rng([seed, 2, first_person])
    lives, records = _simulate(random, people, plan, rate, noise)
    records = _with_repeats(random, records, lives, repeats)
    clusters = pd.RangeIndex(1, len(plan.shares) + 1, name="cluster")
    return SimulatedClusters(
        events=_event_table(records, lives, plan, first_person),
        people=_people_table(lives, first_person),
        weights=_weights(plan, _onsets(records, lives, plan), people).set_axis(clusters),
        links=pd.DataFrame(np.array(plan.links, dtype=int).reshape(-1, 2) + 1, columns=["source", "target"]),
    )


def _rate_for(onsets: float, plan: Planted, noise: float, seed: int) -> float:
    """The yearly rate of records that gives this many onsets a person, from pilots that every part shares."""
    rate = onsets / 10
    for _ in range(4):
        lives, records = _simulate(np.random.default_rng([seed, 1]), _PILOT_PEOPLE, plan, rate, noise)
        rate *= onsets * _PILOT_PEOPLE / max(_onsets(records, lives, plan).sum(), 1)
    return rate


def _simulate(
    random: np.random.Generator, people: int, plan: Planted, rate: float, noise: float
) -> tuple[_Lives, _Marks]:
    lives = _lives(random, people)
    episodes = _episodes(random, lives, plan, rate * (1 - noise) / _RECORDS_PER_EPISODE)
    fatal = _keep(episodes, random.random(len(episodes.age)) < plan.fatality[episodes.what])
    last_day = np.maximum(fatal.age, lives.start[fatal.person]) + random.exponential(3, len(fatal.age))
    np.minimum.at(lives.death, fatal.person, last_day)
    lives = lives._replace(end=np.minimum(lives.end, lives.death))

    alone = _arrivals(random, lives, rate * noise, plan.noise_frequency, plan.noise_age)
    records = _join([alone, *(_records(random, episodes, plan, cluster) for cluster in range(len(plan.shares)))])
    start = lives.start[records.person]
    # What began shortly before entry is written down in the first months.
    records = records._replace(age=np.where(records.age > start, records.age, start + random.random(len(start)) / 2))
    return lives, _keep(records, (records.age < lives.end[records.person]) & _possible(records, lives, plan.sex))


def _lives(random: np.random.Generator, people: int) -> _Lives:
    start = random.uniform(16, 68, people)
    entry_year = random.uniform(1985, 2012, people)
    end = start + np.minimum(_LAST_YEAR - entry_year, 0.5 + random.exponential(80, people))
    gompertz = np.log(np.exp(0.1 * start) + random.exponential(6_000, people)) / 0.1
    return _Lives(entry_year - start, random.choice(["F", "M"], people), start, end, gompertz)


def _arrivals(
    random: np.random.Generator, lives: _Lives, rate: float, frequency: np.ndarray, typical_age: np.ndarray
) -> _Marks:
    """Independent Poisson processes whose rates are bell-shaped in age, drawn by thinning."""
    since = lives.start - _CARRIED_OVER_YEARS
    person = np.repeat(np.arange(len(since), dtype=np.int32), random.poisson(rate * (lives.end - since)))
    what = random.choice(len(frequency), len(person), p=frequency / frequency.sum()).astype(np.int16)
    age = random.uniform(since[person], lives.end[person])
    chance = np.exp(-0.5 * ((age - typical_age[what]) / _AGE_SPREAD) ** 2)
    return _keep(_Marks(person, what, age), random.random(len(age)) < chance)


def _episodes(random: np.random.Generator, lives: _Lives, plan: Planted, rate: float) -> _Marks:
    if not len(plan.shares):
        return _Marks(np.empty(0, np.int32), np.empty(0, np.int16), np.empty(0))
    episodes = _arrivals(random, lives, rate, plan.frequency, plan.typical_age)
    episodes = _keep(episodes, _possible(episodes, lives, plan.cluster_sex))
    for leader, follower in plan.links:
        led = _keep(episodes, episodes.what == leader)
        led = _keep(led, random.random(len(led.age)) < _CHANCE_TO_FOLLOW)
        lag = random.gamma(4, _MEAN_LAG / 4, len(led.age))
        episodes = _join([episodes, _Marks(led.person, np.full_like(led.what, follower), led.age + lag)])
    return episodes


def _records(random: np.random.Generator, episodes: _Marks, plan: Planted, cluster: int) -> _Marks:
    own = np.flatnonzero(episodes.what == cluster)
    members = np.flatnonzero(plan.shares[cluster]).astype(np.int16)
    row, column = np.nonzero(random.random((len(own), len(members))) < _chances(plan)[cluster, members])
    episode, condition = own[row], members[column]
    return _Marks(episodes.person[episode], condition, random.normal(episodes.age[episode], _EPISODE_SPREAD))


def _chances(plan: Planted) -> np.ndarray:
    """Clusters × conditions: the chance that an episode brings the condition."""
    return -np.expm1(-_RECORDS_PER_EPISODE * plan.shares)


def _with_repeats(random: np.random.Generator, records: _Marks, lives: _Lives, share: float) -> _Marks:
    again = _keep(records, random.random(len(records.age)) < share)
    return _join([records, again._replace(age=random.uniform(again.age, lives.end[again.person]))])


def _possible(marks: _Marks, lives: _Lives, limited_to: np.ndarray) -> np.ndarray:
    return can_have(sex_codes(lives.sex)[marks.person], sex_codes(limited_to)[marks.what])


def _keep(marks: _Marks, keep: np.ndarray) -> _Marks:
    return _Marks(*(column[keep] for column in marks))


def _join(parts: list[_Marks]) -> _Marks:
    return _Marks(*map(np.concatenate, zip(*parts, strict=True)))


def _onsets(records: _Marks, lives: _Lives, plan: Planted) -> np.ndarray:
    """For each condition, the people whose first record of it comes after the washout."""
    cell = records.person.astype(np.int64) * len(plan.codes) + records.what
    ordered = np.sort(2 * cell + (records.age > lives.start[records.person] + _WASHOUT))
    first = ordered[np.diff(ordered // 2, prepend=-1) > 0]
    return np.bincount(first[first % 2 == 1] // 2 % len(plan.codes), minlength=len(plan.codes))


def _weights(plan: Planted, onsets: np.ndarray, people: int) -> pd.DataFrame:
    by_code = pd.DataFrame(_chances(plan).T).assign(onsets=onsets)
    grouped = by_code.groupby(pd.Index(plan.conditions, name="condition")).sum()
    rarity = np.log(people / grouped.pop("onsets").clip(1, people))
    weights = grouped.mul(rarity, axis=0)
    return (weights / weights.sum()).T


def dates_of(year: np.ndarray) -> np.ndarray:
    return np.floor((year - 1970) * DAYS_PER_YEAR).astype("datetime64[D]").astype("datetime64[s]")


def _event_table(records: _Marks, lives: _Lives, plan: Planted, first_person: int) -> pd.DataFrame:
    records = _keep(records, np.argsort(records.person * 256.0 + records.age))
    return pd.DataFrame(
        {
            "person": records.person.astype(np.int64) + first_person + 1,
            "code": pd.array(plan.codes, dtype="str").take(records.what),
            "date": dates_of(lives.birth[records.person] + records.age),
        }
    )


def _people_table(lives: _Lives, first_person: int) -> pd.DataFrame:
    end = dates_of(lives.birth + lives.end)
    return pd.DataFrame(
        {
            "person": np.arange(len(end)) + first_person + 1,
            "sex": lives.sex,
            "birth": dates_of(lives.birth),
            "start": dates_of(lives.birth + lives.start),
            "end": end,
            "death": np.where(lives.death <= lives.end, end, np.datetime64("NaT", "s")),
        }
    )
