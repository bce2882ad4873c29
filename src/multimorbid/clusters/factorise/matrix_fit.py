"""The `matrix` objective: D ≈ AB under the Kullback-Leibler divergence, by multiplicative updates in mini-batches."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from multimorbid import progress
from multimorbid.clusters.onsets import Onsets, joined
from multimorbid.clusters.time_courses.solve import (
    LEAST_SHARE,
    UPDATES,
    Basis,
    OnsetArrays,
    TimeCourses,
    basis_of,
    onsets_behind,
    solve,
)
from multimorbid.compute import Part, kernel, map_shards, map_tasks, sum_over_shards
from multimorbid.compute.sums import dot

_TASK = 256  # People. It is fixed, so that the number of threads changes no sum.
_TASKS_BY_STEP = (2,) * 12 + (4,) * 6 + (8,) * 4 + (16, 16, 32)
"""Small batches move B far for little work, and large ones then settle it."""
PEOPLE_IN_BATCHES = _TASK * sum(_TASKS_BY_STEP)
"""A larger cohort needs a last update on everyone."""
_MEMORY = 0.5
"""The weight that earlier batches keep at each step. It smooths the noise of small batches, and soon forgets the
start."""
_LEAST = 1e-4
"""No share falls below this, since a multiplicative update never brings a zero back."""


class Masses(NamedTuple):
    """Clusters × conditions: the part of D that each cluster explains. Scaled by rows, it is B."""

    masses: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.masses / self.masses.sum(axis=1, keepdims=True)

    @property
    def shares(self) -> np.ndarray:
        return self.masses / self.masses.sum(axis=0)

    def basis(self, rarity: np.ndarray, sigma: float) -> Basis:
        shares = self.shares
        return basis_of(self.weights, shares >= np.minimum(LEAST_SHARE, shares.max(axis=0)), rarity, sigma)


def sample_of(parts: Sequence[Part[Onsets]], people: int, seed: int) -> Onsets:
    """People in random order, to hold in memory: enough that each half of them fills the batches."""
    sample = joined(list(map_shards(_thinned, parts, 2 * PEOPLE_IN_BATCHES / people, seed)))
    return sample.take(np.random.default_rng(seed).permutation(sample.people))


def _thinned(onsets: Onsets, share: float, seed: int) -> Onsets:
    return onsets.take(np.flatnonzero(np.random.default_rng([seed, len(onsets.age)]).random(onsets.people) < share))


def fit_matrix(sample: Onsets, start: np.ndarray, rarity: np.ndarray, sigma: float) -> Masses:
    """Update B on ever larger batches. `start` says in what proportions the clusters first share each condition."""
    totals = (np.bincount(sample.column, minlength=len(rarity)) + 1) * rarity
    fit = _floored(totals * start / start.sum(axis=0))
    tasks = [sample.take(people) for people in np.split(np.arange(sample.people), range(_TASK, sample.people, _TASK))]
    running, done = fit.masses * (_TASK / max(sample.people, 1)), 0
    with progress.bar("Factorising", sum(_TASKS_BY_STEP)) as advance:
        for size in _TASKS_BY_STEP:
            batch = [tasks[at % len(tasks)] for at in range(done, done + min(size, len(tasks)))]
            numerators = map_tasks(partial(weight_numerators, basis=fit.basis(rarity, sigma)), batch)
            running = _MEMORY * running + fit.weights * sum(numerators)
            # A batch says how a condition is shared out; how much of it there is, the whole sample says better.
            fit, done = _floored(totals * running / running.sum(axis=0)), done + len(batch)
            advance(size)
    return fit


def full_update(parts: Sequence[Part[Onsets]], fit: Masses, rarity: np.ndarray, sigma: float) -> Masses:
    numerator = sum_over_shards(weight_numerators, parts, fit.basis(rarity, sigma), label="Factorising everyone")
    return _floored(fit.weights * numerator)


def _floored(masses: np.ndarray) -> Masses:
    return Masses(np.maximum(masses, _LEAST * masses.sum(axis=0) / len(masses)))


def weight_numerators(onsets: Onsets, basis: Basis, updates: int = UPDATES) -> np.ndarray:
    """Aᵀ(D / AB), the numerator of B's update, for the entries that were skipped too, so that they can grow back."""
    numerator = np.zeros((len(basis.rarity), basis.rank))
    ratio, row_of = np.empty(basis.smoothing.shape[1], np.float32), np.empty(basis.rank, np.int64)
    for courses in solve(onsets, basis, updates):
        _add_numerators(onsets_behind(courses, onsets), basis, courses, row_of, ratio, numerator)
    return numerator.T


@kernel()
def _add_numerators(
    onsets: OnsetArrays,
    basis: Basis,
    courses: TimeCourses,
    row_of: np.ndarray,
    ratio: np.ndarray,
    numerator: np.ndarray,
) -> None:
    (offsets, column, age), (_, rows, cluster, spans, values) = onsets, courses
    member_offsets, member, weight, rarity, smoothing, _, _ = basis
    width = np.uint64(len(ratio))
    for person in range(len(offsets) - 1):
        for row in range(np.uint64(rows[person]), np.uint64(rows[person + 1])):
            row_of[cluster[row]] = row
            # Zeros on both sides let every product below run over whole vectors.
            for year in range(np.uint64(age[offsets[person]]), np.uint64(spans[row, 0])):
                values[row, year] = 0
            for year in range(np.uint64(spans[row, 1]), np.uint64(age[offsets[person + 1] - 1]) + width):
                values[row, year] = 0
        for onset in range(np.uint64(offsets[person]), np.uint64(offsets[person + 1])):
            c, at = np.uint64(column[onset]), np.uint64(age[onset])
            for year in range(width):
                ratio[year] = 0
            for entry in range(np.uint64(member_offsets[c]), np.uint64(member_offsets[c + np.uint64(1)])):
                held, share = np.uint64(row_of[member[entry]]), weight[entry]
                for year in range(width):
                    ratio[year] += share * values[held, at + year]
            mass = rarity[c]
            for year in range(width):
                ratio[year] = mass * smoothing[at, year] / ratio[year]
            for row in range(np.uint64(rows[person]), np.uint64(rows[person + 1])):
                numerator[c, np.uint64(cluster[row])] += dot(ratio, values[row, at:])
