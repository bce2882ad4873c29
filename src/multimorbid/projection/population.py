"""Who is carried forward: those alive at the end of the study, and any who join later."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from multimorbid.cohort import Cohort, Shard
from multimorbid.compute import map_shards
from multimorbid.description.groups import Grouping
from multimorbid.errors import InputError
from multimorbid.inference import People, people_at

_END_CENTILE = 0.99
"""The study ends when this share of the living have been last seen, so that a few stray dates do not move it."""
_LAST_YEARS = 1.0
"""Practices and registers send their last records on different days, so whoever was seen this near the end stays."""
_RECENT_YEARS = 5.0
"""Entrants are like those who joined in this many years: enough to draw from, and recent enough to be like the next."""
_ENTRANT_POOL = 20_000
"""A share of them is then known to within 0.4 percentage points (one standard error)."""


@dataclass(frozen=True)
class Population:
    people: People
    codes: np.ndarray
    """Rows × groupings: each person's level."""
    weight: np.ndarray
    """How many people each row stands for."""
    delay: np.ndarray
    """Years until they join."""

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        people, *rest = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(People.joined(people), *map(np.concatenate, rest))

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.people[rows], self.codes[rows], self.weight[rows], self.delay[rows])

    def standing_for(self, people: float) -> Self:
        return replace(self, weight=np.full(len(self), people / max(len(self), 1)))


@dataclass(frozen=True)
class Census:
    """Picks people out of shards. Without a calendar, or with leavers, it takes all who were alive when last seen."""

    cohort: Cohort
    """Without its shards, which every task would otherwise carry."""
    conditions: tuple[str, ...]
    groupings: list[Grouping]
    seed: int
    end_year: float = math.nan
    seen_since: float = -math.inf
    living: int = 0
    joined_since: float = -math.inf
    joiners: int = 0

    @classmethod
    def of(
        cls, cohort: Cohort, conditions: tuple[str, ...], groupings: list[Grouping], seed: int, leavers: bool
    ) -> Self:
        first, last = map(np.concatenate, zip(*map_shards(_years_seen, cohort.shards), strict=True))
        if not len(last):
            raise InputError("Nobody is alive at the end of their observation, so there is nobody to project.")
        census = cls(replace(cohort, shards=[]), conditions, groupings, seed, living=len(last), joiners=len(first))
        if not cohort.has_calendar:
            return census
        end_year, newest = (float(np.quantile(years, _END_CENTILE, method="higher")) for years in (last, first))
        seen_since, joined_since = -math.inf if leavers else end_year - _LAST_YEARS, newest - _RECENT_YEARS
        living, joiners = int((last >= seen_since).sum()), int((first >= joined_since).sum())
        return replace(
            census, end_year=end_year, seen_since=seen_since, living=living, joined_since=joined_since, joiners=joiners
        )

    def residents(self, shard: Shard, share: float = 1.0) -> Population:
        """A random share of them, each as they were when last seen."""
        rows, _, last = _observed(shard)
        is_resident = ~shard.died[rows] & ~(shard.birth[rows] + last < self.seen_since)
        return self._sampled(shard, rows[is_resident], last[is_resident], share)

    def newcomers(self, shard: Shard) -> Population:
        """A sample of those who joined in the last years that anybody did, each as they were then."""
        rows, first, _ = _observed(shard)
        is_recent = ~(shard.birth[rows] + first < self.joined_since)
        return self._sampled(shard, rows[is_recent], first[is_recent], min(_ENTRANT_POOL / self.joiners, 1))

    def entrants(self, pool: Population, each_year: int, years: float, rows: int) -> Population:
        """They join in the middle of each year."""
        delay = np.repeat(np.arange(0.5, years), rows)
        drawn = pool[np.random.default_rng([self.seed, rows]).integers(len(pool), size=len(delay))]
        people = replace(drawn.people, profiles={**drawn.people.profiles, "year": self.end_year + delay})
        return Population(people, drawn.codes, np.full(len(delay), each_year / rows), delay)

    def _sampled(self, shard: Shard, rows: np.ndarray, ages: np.ndarray, share: float) -> Population:
        is_drawn = shard.uniform(self.seed, "projection")[rows] < share
        rows, ages = rows[is_drawn], ages[is_drawn]
        codes = np.column_stack([grouping.codes(shard)[rows] for grouping in self.groupings])
        people = people_at(shard, rows, ages, self.cohort, self.conditions)
        return Population(people, codes, np.full(len(rows), 1 / share), np.zeros(len(rows)))


def _observed(shard: Shard) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The people who are ever at risk, and the ages at which that begins and ends."""
    periods = shard.periods
    rows = np.flatnonzero(np.diff(periods.offsets))
    return rows, periods.start[periods.offsets[rows]], periods.end[periods.offsets[rows + 1] - 1]


def _years_seen(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
    """When everyone was first seen, and when the living were last seen."""
    rows, first, last = _observed(shard)
    return shard.birth[rows] + first, (shard.birth[rows] + last)[~shard.died[rows]]
