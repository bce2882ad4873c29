"""The moments that predictions are made from. None is chosen by what follows it."""

from typing import Literal, NamedTuple

import numpy as np

from multimorbid import limits
from multimorbid.cohort import Shard, owners

At = tuple[float, ...] | Literal["entry", "onset"]
"""Ages, the start of each person's time at risk, or the day of each diagnosis."""
BAND_YEARS = 5
EVERY_FIFTH_YEAR = tuple(map(float, range(0, limits.AGE, BAND_YEARS)))
# Five calendar years can be a day short of 5 × 365.25 days, and an event on the last day comes before the end.
_GRACE = 2 / 365.25


class Moments(NamedTuple):
    """In order of person and age."""

    person: np.ndarray
    age: np.ndarray
    end: np.ndarray
    """The age at which unbroken observation ends."""

    @property
    def years_followed(self) -> np.ndarray:
        return self.end - self.age + _GRACE

    def years_to_death(self, shard: Shard) -> np.ndarray:
        """Infinite unless it ends that observation."""
        death = shard.death[self.person]
        return np.where(death <= self.end, death - self.age, np.inf)


def moments_of(shard: Shard, at: At, is_panel: bool) -> Moments:
    if is_panel:
        return _at_visits(shard, at)
    owner = owners(shard.periods.offsets)
    start, end = np.fmax(shard.periods.start, shard.entry[owner]), shard.periods.end
    if at == "onset":
        return _at_onsets(shard, Moments(owner, start, end))
    if at == "entry":
        period = np.flatnonzero(start < end)
        period = period[np.unique(owner[period], return_index=True)[1]]
        return Moments(owner[period], start[period], end[period])
    ages = np.array(at, float)
    period, which = np.nonzero((start[:, None] <= ages) & (ages < end[:, None]))
    return Moments(owner[period], ages[which], end[period])


def _at_onsets(shard: Shard, periods: Moments) -> Moments:
    """Each day with a new diagnosis, once, for those who outlive it under observation."""
    episodes = shard.episodes
    new = episodes.prevalent == 0
    person, age = owners(episodes.offsets)[new], episodes.onset[new]
    # NumPy orders complex numbers by their real part and then the imaginary, which loses no digit of an age.
    period = np.searchsorted(periods.person + 1j * periods.age, person + 1j * age, side="right") - 1
    owner, end = np.append(periods.person, -1)[period], np.append(periods.end, 0.0)[period]
    is_first_that_day = (np.diff(person, prepend=-1) != 0) | (np.diff(age, prepend=-1) != 0)
    kept = is_first_that_day & (owner == person) & (age < end)
    return Moments(person[kept], age[kept], end[kept])


def _at_visits(shard: Shard, at: At) -> Moments:
    """The first visit, or the first in the year after each of the ages."""
    owner, age = owners(shard.visits.offsets), shard.visits.age
    visit = np.flatnonzero(~(age < shard.entry[owner] - _GRACE))
    group = owner[visit].astype(np.int64)
    if at != "entry":
        ages = np.array(at, float)
        which = np.searchsorted(ages, age[visit], side="right") - 1
        near = (which >= 0) & (age[visit] - ages[which] < 1)
        visit, group = visit[near], (group * len(ages) + which)[near]
    visit = visit[np.unique(group, return_index=True)[1]]
    end = np.where(np.isfinite(shard.death), shard.death, -np.inf)
    np.maximum.at(end, owner, age)
    np.maximum.at(end, owners(shard.periods.offsets), shard.periods.end)
    return Moments(owner[visit], age[visit], end[owner[visit]])
