"""What simulated futures add up to, and how far the sums may be off."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from multimorbid.cohort import Shard
from multimorbid.cohort.scales import Scale
from multimorbid.compute import map_tasks
from multimorbid.description.prevalence import THRESHOLDS
from multimorbid.inference import carry_forward
from multimorbid.network import Network
from multimorbid.projection.population import Census, Population

_DECADES = np.arange(20, 100, 10)
AGES = Scale(["Under 20", *(f"{age} to under {age + 10}" for age in _DECADES[:-1]), "90 or more"], _DECADES)
_CHUNK_CELLS = 6_000_000


@dataclass(frozen=True)
class Plan:
    """What is counted. Measures are being alive, each threshold, each condition and each combination."""

    years: np.ndarray
    counted: np.ndarray
    """For each condition, whether it counts towards the thresholds."""
    together: list[list[int]]
    levels: list[int]
    """How many each grouping has. The groups are all of these in turn, and then the bands of age."""
    seed: int

    @property
    def measures(self) -> int:
        return 1 + len(THRESHOLDS) + len(self.counted) + len(self.together)

    def measured(self, present: np.ndarray) -> np.ndarray:
        """From conditions to measures, on the last axis."""
        number = np.count_nonzero(present & self.counted, axis=-1)[..., None]
        combined = (present[..., members].all(axis=-1, keepdims=True) for members in self.together)
        return np.concatenate([number >= (0, *THRESHOLDS), present, *combined], axis=-1)

    def members(self, population: Population, years: np.ndarray) -> np.ndarray:
        """Years × groups × rows. A person's band of age is that of the year in question."""
        firsts, rows = np.cumsum([0, *self.levels]), np.arange(len(population))
        members = np.zeros((len(years), firsts[-1] + len(AGES.levels), len(population)), np.float32)
        members[:, firsts[:-1] + population.codes, rows[:, None]] = 1
        ages = population.people.profiles["age"] + years[:, None] - population.delay
        members[np.arange(len(years))[:, None], firsts[-1] + np.searchsorted(_DECADES, ages, "right"), rows] = 1
        return members

    def simulated(self, scenarios: list[Network], population: Population, *stream: int) -> np.ndarray:
        """Scenarios × years × rows × measures: each row's chance of a measure, on one future.

        Two scenarios meet the same luck, and are followed by their difference.
        """
        found = np.zeros((2 * len(scenarios) - 1, len(self.years), len(population), self.measures), np.float32)
        for place, delay in enumerate(np.unique(population.delay)):
            rows, first = np.flatnonzero(population.delay == delay), int(np.searchsorted(self.years, delay, "right"))
            people, seed = population.people[rows], np.array([self.seed, place, *stream], np.uint64)
            for own, network in zip(found, scenarios, strict=False):
                alive, present = carry_forward(network, people, self.years[first:] - delay, seed)
                own[first:, rows] = alive[..., None] * self.measured(present)
        if len(scenarios) > 1:
            found[2] = found[1] - found[0]
        return found


class Sums(NamedTuple):
    """Each is scenarios × years × groups × measures."""

    change: np.ndarray
    """From how residents were at the start. Simulating only that keeps a sample's error small."""
    simulation_variance: np.ndarray
    chance_variance: np.ndarray
    """That of the number who really will, about the number expected."""


def starting_sums(shard: Shard, census: Census, plan: Plan) -> np.ndarray:
    """(Now, then each year) × groups × measures: every resident as they are now, at the age that they will be."""
    residents = census.residents(shard)
    members = plan.members(residents, np.append(0, plan.years))
    return (members @ plan.measured(residents.people.states).astype(np.float32)).astype(float)


def resident_sums(
    shard: Shard, census: Census, plan: Plan, scenarios: list[Network], share: float, repeats: int
) -> Sums:
    return future_sums(census.residents(shard, share), plan, scenarios, repeats, int(shard.key[:1].sum()))


def future_sums(population: Population, plan: Plan, scenarios: list[Network], repeats: int, stream: int) -> Sums:
    """Each row gets `repeats` futures, at least two, whose spread gives both variances."""
    shape = 2 * len(scenarios) - 1, len(plan.years), sum(plan.levels) + len(AGES.levels), plan.measures
    sums, step = np.zeros((3, *shape)), max(_CHUNK_CELLS // (repeats * shape[0] * shape[1] * shape[3]), 1)
    for start in range(0, len(population), step):
        some = population[start : start + step]
        futures = plan.simulated(scenarios, some[np.tile(np.arange(len(some)), repeats)], stream, start)
        futures = futures.reshape(*shape[:2], repeats, len(some), plan.measures)
        mean, noise = futures.mean(axis=2), futures.var(axis=2, ddof=1) / repeats
        change = mean.copy()
        change[:2] -= plan.measured(some.people.states) & (some.delay == 0)[:, None]
        weight = some.weight.astype(np.float32)[:, None]
        # A row that stands for several people is a sample of them: Horvitz and Thompson's variance.
        error = np.minimum(weight, 1) * noise + np.maximum(weight - 1, 0) * change**2
        members = plan.members(some, plan.years) * weight.T
        for total, terms in zip(sums, (change, error, mean - mean**2 + noise), strict=True):
            total += members @ terms
    sums[2, 2:] = 0  # A difference is between two expectations.
    return Sums(*sums)


def fit_variance(sample: Population, plan: Plan, draws: list[list[Network]]) -> np.ndarray:
    """How the sums vary over draws of the coefficients, which all meet the same luck.

    A draw tips a few rows of the sample one way or the other, by chance. That is each row's own variance, which is
    taken off: what the coefficients do to everyone lies in the covariances between rows. What is left is never taken
    to be under two standard errors of that subtraction, since so little could not be told from none.
    """
    members, sums = plan.members(sample, plan.years) * sample.weight.astype(np.float32), []
    futures = map_tasks(partial(plan.simulated, population=sample), draws, label="Drawing coefficients")
    first = next(futures)
    total, squares = np.zeros((2, *first.shape), np.float32)
    for future in futures:
        future -= first
        total += future
        squares += future**2
        sums.append(members @ future)
    own = (squares - total**2 / len(draws)) / (len(draws) - 1)
    between = np.var([np.zeros_like(sums[0]), *sums], axis=0, ddof=1, dtype=float)
    tipping = members**2 @ own
    return np.maximum(between - tipping, 2 * np.sqrt(2 / (len(draws) - 1)) * tipping)
