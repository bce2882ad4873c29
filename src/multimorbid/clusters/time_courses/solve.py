"""Time courses: the rows of A for a few hundred people at a time, given B. Neither D nor A is ever whole."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from multimorbid.clusters.onsets import AGES, Onsets
from multimorbid.compute import kernel

UPDATES = 10  # Only onsets that clusters share change after the first. Further updates would cost time in proportion.
LEAST_SHARE = 0.03
"""A cluster that accounts for less of a condition than this takes no part in explaining its onsets. Otherwise every
cluster would be worked out for every person, at several times the cost."""
CHUNK = 512  # People. It changes no result.

_VECTOR_WIDTH = 8
_TINY = np.float32(1e-15)

OnsetArrays = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The `offsets`, `column` and `age` of some people's onsets."""


class Basis(NamedTuple):
    """B as the kernels read it. Condition `c` owns `cluster` and `weight` from `offsets[c]` up to `offsets[c + 1]`."""

    offsets: np.ndarray
    cluster: np.ndarray
    weight: np.ndarray
    rarity: np.ndarray
    smoothing: np.ndarray
    """For each age of onset, the Gaussian from `radius` years before it, padded with zeros to whole vectors."""
    radius: int
    rank: int


class TimeCourses(NamedTuple):
    """A row for each person and each cluster that holds one of their conditions. Other rows of A are zero."""

    first: int
    """The person who owns the rows from `offsets[0]` up to `offsets[1]`."""
    offsets: np.ndarray
    cluster: np.ndarray
    spans: np.ndarray
    """Rows × 2: where `values` are set. Elsewhere the course is zero."""
    values: np.ndarray
    """Rows × ages, with age `a` at `a + radius`."""


def gaussian(sigma: float) -> np.ndarray:
    """The smoothing filter, cut off at four standard deviations."""
    radius = int(4 * sigma + 0.5)
    curve = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return curve / curve.sum()


def basis_of(weights: np.ndarray, members: np.ndarray, rarity: np.ndarray, sigma: float) -> Basis:
    curve = gaussian(sigma)
    radius = len(curve) // 2
    curve = np.pad(curve, (0, -len(curve) % _VECTOR_WIDTH))
    ages = np.arange(AGES)[:, None] - radius + np.arange(len(curve))
    condition, cluster = np.nonzero(members.T)
    return Basis(
        offsets=np.searchsorted(condition, np.arange(len(rarity) + 1)),
        cluster=cluster.copy(),
        weight=weights[cluster, condition].astype(np.float32),
        rarity=rarity.astype(np.float32),
        smoothing=(curve * ((ages >= 0) & (ages < AGES))).astype(np.float32),
        radius=radius,
        rank=len(weights),
    )


def solve(onsets: Onsets, basis: Basis, updates: int = UPDATES) -> Iterator[TimeCourses]:
    """The paper's multiplicative updates of A, from all ones. Each chunk's `values` are overwritten by the next."""
    most_rows = min(CHUNK, onsets.people) * basis.rank
    values = np.empty((most_rows, AGES + basis.smoothing.shape[1] + _VECTOR_WIDTH), np.float32)
    certain, numerator = np.zeros((2, basis.rank, values.shape[1]), np.float32)
    ratio, row_of = np.empty(basis.smoothing.shape[1], np.float32), np.full(basis.rank, -1)
    for first in range(0, onsets.people, CHUNK):
        rows = np.zeros(min(CHUNK, onsets.people - first) + 1, np.int64)
        courses = TimeCourses(first, rows, np.empty(most_rows, np.int64), np.empty((most_rows, 2), np.int64), values)
        contested, theirs = np.empty(most_rows, np.bool_), onsets_behind(courses, onsets)
        _lay_out(theirs, basis, courses, row_of, contested)
        _update(theirs, basis, courses, contested, updates, (row_of, certain, numerator, ratio))
        row_of.fill(-1)
        yield TimeCourses(first, rows, *(each[: rows[-1]] for each in courses[2:]))


def onsets_behind(courses: TimeCourses, onsets: Onsets) -> OnsetArrays:
    return onsets.offsets[courses.first : courses.first + len(courses.offsets)], onsets.column, onsets.age


@kernel()
def _lay_out(
    onsets: OnsetArrays, basis: Basis, courses: TimeCourses, row_of: np.ndarray, contested: np.ndarray
) -> None:
    """Give each person their rows. A row is contested if it shares one of the person's onsets with another."""
    (offsets, column, age), (_, rows, cluster, spans, _) = onsets, courses
    member_offsets, member, width, used = basis.offsets, basis.cluster, basis.smoothing.shape[1], 0
    for person in range(len(offsets) - 1):
        for onset in range(offsets[person], offsets[person + 1]):
            low, high = member_offsets[column[onset]], member_offsets[column[onset] + 1]
            for entry in range(low, high):
                row = row_of[member[entry]]
                if row < rows[person]:
                    row = row_of[member[entry]] = used
                    cluster[row], spans[row, 0], contested[row] = member[entry], age[onset], False
                    used += 1
                spans[row, 1] = age[onset] + width + (spans[row, 0] - age[onset]) % _VECTOR_WIDTH
                contested[row] |= high - low > 1
        rows[person + 1] = used


@kernel()
def _update(
    onsets: OnsetArrays, basis: Basis, courses: TimeCourses, contested: np.ndarray, updates: int, scratch: tuple
) -> None:
    """A ← A ∘ (D / AB) Bᵀ. An onset that only one cluster can explain adds the same each time, so is added once.

    Indices are unsigned, since a check for negative ones would stop the loops over age from being vectorised.
    """
    (offsets, column, age), (_, rows, cluster, spans, values) = onsets, courses
    member_offsets, member, weight, rarity, smoothing, _, _ = basis
    row_of, certain, numerator, ratio = scratch
    width = np.uint64(len(ratio))
    for person in range(len(offsets) - 1):
        for row in range(np.uint64(rows[person]), np.uint64(rows[person + 1])):
            k = np.uint64(cluster[row])
            row_of[k] = row
            for year in range(np.uint64(spans[row, 0]), np.uint64(spans[row, 1])):
                values[row, year], certain[k, year] = 1, 0
        for update in range(updates):
            for onset in range(np.uint64(offsets[person]), np.uint64(offsets[person + 1])):
                c, at = np.uint64(column[onset]), np.uint64(age[onset])
                low, high = np.uint64(member_offsets[c]), np.uint64(member_offsets[c + np.uint64(1)])
                mass = rarity[c]
                if high - low > 1:
                    held, share = np.uint64(row_of[member[low]]), weight[low]
                    for year in range(width):
                        ratio[year] = share * values[held, at + year]
                    for entry in range(low + np.uint64(1), high):
                        held, share = np.uint64(row_of[member[entry]]), weight[entry]
                        for year in range(width):
                            ratio[year] += share * values[held, at + year]
                    for year in range(width):
                        ratio[year] = mass * smoothing[at, year] / ratio[year]
                    for entry in range(low, high):
                        k, share = np.uint64(member[entry]), weight[entry]
                        for year in range(width):
                            numerator[k, at + year] += share * ratio[year]
                elif update == 0 and high > low:
                    k = np.uint64(member[low])
                    for year in range(width):
                        certain[k, at + year] += mass * smoothing[at, year]
            for row in range(np.uint64(rows[person]), np.uint64(rows[person + 1])):
                if update == 0 or contested[row]:
                    k = np.uint64(cluster[row])
                    for year in range(np.uint64(spans[row, 0]), np.uint64(spans[row, 1])):
                        values[row, year] = certain[k, year] + values[row, year] * numerator[k, year] + _TINY
                        numerator[k, year] = 0
