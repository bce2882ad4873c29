"""Counting the people who have every condition of a set, with a bit for each person."""

from collections.abc import Sequence

import numpy as np

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.compute import Part, derive, kernel, sum_over_shards

MOST_CONDITIONS = 300
"""Sets are sought among this many of the commonest conditions, since the work grows with their square."""


def commonest(people: np.ndarray) -> np.ndarray:
    """The conditions that anybody has, or the commonest of them, in the cohort's order."""
    return np.sort(np.argsort(-people, kind="stable")[: min(MOST_CONDITIONS, np.count_nonzero(people))])


def columns_of(chosen: np.ndarray, conditions: int) -> np.ndarray:
    """For each of the cohort's conditions, its place among those chosen, or -1."""
    columns = np.full(conditions, -1)
    columns[chosen] = np.arange(len(chosen))
    return columns


def holders_of(cohort: Cohort, columns: np.ndarray, *, onsets_only: bool) -> list[Part[np.ndarray]]:
    return derive(_bits, cohort.shards, columns, onsets_only, keep=True)


def extended(holders: Sequence[Part[np.ndarray]], sets: np.ndarray) -> np.ndarray:
    """Sets × columns: the people who have every condition of the set, and that of the column."""
    return sum_over_shards(_extend, holders, np.ascontiguousarray(sets, np.int64))


def first_records(shard: Shard, columns: np.ndarray, *, onsets_only: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The person, column and age of each first record of a chosen condition, in order of person and age."""
    episodes = shard.episodes
    column = columns.take(episodes.condition)
    kept = np.flatnonzero((column >= 0) & (episodes.first > (episodes.prevalent if onsets_only else 0)))
    return owners(episodes.offsets)[kept], column[kept], episodes.onset[kept]


def _bits(shard: Shard, columns: np.ndarray, onsets_only: bool) -> np.ndarray:
    """Words of 64 people × columns."""
    who, column, _ = first_records(shard, columns, onsets_only=onsets_only)
    has = np.zeros((columns.max(initial=-1) + 1, -(-len(shard) // 64) * 64), bool)
    has[column, who] = True
    return np.ascontiguousarray(np.packbits(has, axis=1).view(np.uint64).T)


@kernel()
def _extend(bits: np.ndarray, sets: np.ndarray) -> np.ndarray:
    counts = np.zeros((len(sets), bits.shape[1]), np.int64)
    for row in range(len(sets)):
        for word in range(len(bits)):
            shared = ~np.uint64(0)
            for member in sets[row]:
                shared &= bits[word, member]
            if shared:
                for column in range(bits.shape[1]):
                    counts[row, column] += _ones(shared & bits[word, column])
    return counts


@kernel(inline=True)
def _ones(word: np.uint64) -> np.int64:
    """The compiler knows this sum of bits, and uses the processor's own instruction for it."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))
