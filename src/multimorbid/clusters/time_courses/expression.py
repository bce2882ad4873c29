"""What is kept of a time course: its total, its peak and the years in which it is active."""

from typing import NamedTuple

import numpy as np

from multimorbid.clusters.onsets import AGES, Onsets
from multimorbid.clusters.time_courses.solve import Basis, solve
from multimorbid.compute import kernel
from multimorbid.compute.sums import total


class Expression(NamedTuple):
    """Person `i` owns the entries from `offsets[i]` up to `offsets[i + 1]`, one for each course that is not zero."""

    offsets: np.ndarray
    cluster: np.ndarray
    score: np.ndarray
    peak: np.ndarray
    """The year of age, or -1 if the course stays under its floor, so that the person does not express the cluster."""
    active: np.ndarray
    """Entries × 2, uint64: a bit for each year of age."""

    def above_floor(self) -> "Expression":
        """The entries of the clusters that each person expresses."""
        kept = np.flatnonzero(self.peak >= 0)
        return Expression(np.searchsorted(kept, self.offsets), *(each.take(kept, axis=0) for each in self[1:]))


def express(onsets: Onsets, basis: Basis, floors: np.ndarray, cut: float) -> Expression:
    """A course is active where it reaches both `cut` times its own maximum and its cluster's floor."""
    lengths, chunks = [np.zeros(1, np.int64)], [_blank(np.zeros(0, np.int64))]
    for courses in solve(onsets, basis):
        chunks.append(_blank(courses.cluster.copy()))
        _summarise(courses.spans, courses.values, courses.values.view(np.int32), basis.radius, floors, cut, *chunks[-1])
        lengths.append(np.diff(courses.offsets))
    return Expression(np.cumsum(np.concatenate(lengths)), *map(np.concatenate, zip(*chunks, strict=True)))


def _blank(cluster: np.ndarray) -> tuple[np.ndarray, ...]:
    rows = len(cluster)
    return cluster, np.empty(rows, np.float32), np.full(rows, -1, np.int16), np.zeros((rows, 2), np.uint64)


@kernel()
def _summarise(
    spans: np.ndarray,
    values: np.ndarray,
    bits: np.ndarray,
    radius: int,
    floors: np.ndarray,
    cut: float,
    cluster: np.ndarray,
    score: np.ndarray,
    peak: np.ndarray,
    active: np.ndarray,
) -> None:
    """`bits` is `values` seen as integers, which keep the order of positive floats and whose maximum vectorises."""
    for row in range(len(cluster)):
        low, high = np.uint64(spans[row, 0]), np.uint64(spans[row, 1])
        greatest = np.int32(0)
        for year in range(low, high):
            greatest = max(greatest, bits[row, year])
        score[row] = total(values[row, low:high])
        top = np.int32(greatest).view(np.float32)
        if top < floors[cluster[row]]:
            continue
        level = np.float32(max(cut * top, floors[cluster[row]]))
        summit = low
        while bits[row, summit] != greatest:
            summit += np.uint64(1)
        peak[row] = np.int64(summit) - radius
        young, old = np.uint64(0), np.uint64(0)
        first_age, last_age = max(spans[row, 0] - radius, 0), min(spans[row, 1] - radius, AGES)
        for age in range(np.uint64(first_age), np.uint64(last_age)):
            bit = np.uint64(values[row, age + np.uint64(radius)] >= level) << (age & np.uint64(63))
            young |= bit if age < 64 else np.uint64(0)
            old |= np.uint64(0) if age < 64 else bit
        active[row, 0], active[row, 1] = young, old
