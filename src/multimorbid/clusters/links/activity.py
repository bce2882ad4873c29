"""One pass over everyone's time courses, for all that links and profiles need."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from multimorbid.clusters.onsets import AGES, SEXES, Onsets, extract
from multimorbid.clusters.stratum_fit import StratumFit
from multimorbid.clusters.time_courses.expression import Expression, express
from multimorbid.cohort import Shard
from multimorbid.compute import kernel

Sink = Callable[[Shard, Onsets, StratumFit, Expression], None]
"""Receives each shard's expression where it is computed, which may be on a Dask worker."""


class ActivityCounts(NamedTuple):
    joint: np.ndarray
    """Clusters × clusters: years in which both are active, with each pair counted in one triangle or the other."""
    together: np.ndarray
    """The same for people who have any such year."""
    active: np.ndarray
    """Sexes × clusters × ages: people in whom the cluster is active."""
    counted: np.ndarray
    """Sexes × ages: people whose year counts."""
    before: np.ndarray
    """Clusters × clusters: people in whom the first peaks earlier, within the window."""
    peaks: np.ndarray
    """Sexes × clusters × ages."""
    afterwards: np.ndarray
    """Sexes × clusters × ages: years observed within the window after a peak."""
    spans: np.ndarray
    """Sexes × ages × ages: people by their first and last year observed."""
    people: np.ndarray


def empty_tally(rank: int) -> ActivityCounts:
    by_age, pairs = (SEXES, rank, AGES), (rank, rank)
    shapes = pairs, pairs, by_age, (SEXES, AGES), pairs, by_age, by_age, (SEXES, AGES, AGES), (1,)
    return ActivityCounts(*(np.zeros(shape) for shape in shapes))


def tally_shard(
    shard: Shard,
    by: str | None,
    columns: np.ndarray,
    stratum: StratumFit,
    window: int,
    all_years: bool,
    sink: Sink | None,
) -> dict[int, ActivityCounts]:
    onsets = extract(shard, by, stratum.level, columns)
    expression = express(onsets, stratum.basis, stratum.floors, stratum.cut)
    if sink is not None:
        sink(shard, onsets, stratum, expression)
    return tally_expression(onsets, expression, stratum.rank, window, all_years)


def tally_onsets(onsets: Onsets, stratum: StratumFit, window: int, all_years: bool) -> dict[int, ActivityCounts]:
    expression = express(onsets, stratum.basis, stratum.floors, stratum.cut)
    return tally_expression(onsets, expression, stratum.rank, window, all_years)


def tally_expression(
    onsets: Onsets, expression: Expression, rank: int, window: int, all_years: bool
) -> dict[int, ActivityCounts]:
    """A tally for each block of people."""
    by_block = {}
    scratch = np.empty(rank, np.int64)
    for block, first, last in onsets.runs_of_blocks():
        tally = by_block[block] = empty_tally(rank)
        people = expression.offsets[first : last + 1], onsets.sex[first:last], onsets.observed[first:last]
        _add(*people, expression.cluster, expression.peak, expression.active, window, all_years, scratch, *tally[:-1])
        tally.people[0] = last - first
        if all_years:
            tally.counted[:] = np.bincount(people[1], minlength=SEXES)[:, None]
    return by_block


@kernel(inline=True)
def _ones(word: np.uint64) -> int:
    """The number of set bits. The compiler knows this loop, and makes it one instruction."""
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@kernel()
def _add(
    offsets: np.ndarray,
    sex: np.ndarray,
    observed: np.ndarray,
    cluster: np.ndarray,
    peak: np.ndarray,
    years: np.ndarray,
    window: int,
    all_years: bool,
    expressed: np.ndarray,
    joint: np.ndarray,
    together: np.ndarray,
    active: np.ndarray,
    counted: np.ndarray,
    before: np.ndarray,
    peaks: np.ndarray,
    afterwards: np.ndarray,
    spans: np.ndarray,
) -> None:
    one, every = np.uint64(1), ~np.uint64(0)
    for person in range(len(sex)):
        group, entered, left = sex[person], AGES, 0
        for half in range(2):
            word = observed[person, half]
            while word:
                left = 64 * half + _ones(~word & (word - one))
                counted[group, left] += 1
                entered = min(entered, left)
                word &= word - one
        if entered <= left:
            spans[group, entered, left] += 1
        young, old = (every, every) if all_years else (observed[person, 0], observed[person, 1])
        count = 0
        for entry in range(offsets[person], offsets[person + 1]):
            expressed[count] = entry
            count += peak[entry] >= 0
        for place in range(count):
            entry = expressed[place]
            k, first, second = cluster[entry], years[entry, 0] & young, years[entry, 1] & old
            peaks[group, k, peak[entry]] += 1
            for year in range(peak[entry] + 1, min(peak[entry] + window, left) + 1):
                afterwards[group, k, year] += 0.5 if year == left else 1.0
            for half in range(2):
                word = second if half else first
                while word:
                    active[group, k, 64 * half + _ones(~word & (word - one))] += 1
                    word &= word - one
            for earlier in range(place):
                other = expressed[earlier]
                overlap = _ones(first & years[other, 0]) + _ones(second & years[other, 1])
                joint[k, cluster[other]] += overlap
                together[k, cluster[other]] += overlap > 0
                gap = peak[other] - peak[entry]
                before[k, cluster[other]] += (gap > 0) & (gap <= window)
                before[cluster[other], k] += (gap < 0) & (gap >= -window)
