"""How often each two conditions begin close together in one person, and what age and sex alone predict of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import squareform

from multimorbid.clusters.onsets import AGES, BLOCKS, Onsets
from multimorbid.cohort.sex import SEXES
from multimorbid.compute import Part, kernel, sum_over_shards

EVERYONE = np.ones(BLOCKS, bool)
# Anything smaller would turn into float32's slow subnormal numbers.
_NEGLIGIBLE = 1e-12


class PairTable(NamedTuple):
    """Conditions × conditions, float32, with zero diagonals."""

    found: np.ndarray
    """Σ exp(−(age − age′)² / 4σ²) over people."""
    background: np.ndarray


class _PairSums(NamedTuple):
    pairs: np.ndarray  # the table's upper triangle
    age_pairs: np.ndarray  # sexes × later age × earlier age
    at_age: np.ndarray  # sexes × ages × conditions
    people: np.ndarray


@dataclass(frozen=True)
class PairCounts:
    """Sums for each block of people. After the one pass that makes them, nothing depends on the number of people."""

    by_block: dict[int, _PairSums]
    conditions: int

    @classmethod
    def count(cls, parts: Sequence[Part[Onsets]], conditions: int, sigma: float) -> Self:
        closeness = np.exp(-((np.arange(AGES) / (2 * sigma)) ** 2))
        closeness[closeness < _NEGLIGIBLE] = 0
        return cls(sum_over_shards(_sums, parts, conditions, closeness, label="Counting pairs"), conditions)

    def table(self, blocks: np.ndarray = EVERYONE) -> PairTable:
        """The table of the people in these blocks."""
        total = _zeros(self.conditions, np.zeros(self.conditions * (self.conditions - 1) // 2))
        for block, sums in self.by_block.items():
            if blocks[block]:
                for running, term in zip(total, sums, strict=True):
                    running += term
        background = np.zeros((self.conditions, self.conditions), np.float32)
        for pairs, onsets in zip(total.age_pairs, total.at_age, strict=True):
            if onsets.any():
                shares = (onsets / np.maximum(onsets.sum(axis=1, keepdims=True), 1)).astype(np.float32)
                background += shares.T @ (pairs + pairs.T).astype(np.float32) @ shares
        np.fill_diagonal(background, 0)
        return PairTable(squareform(total.pairs.astype(np.float32), checks=False), background)

    def totals(self, blocks: np.ndarray) -> tuple[float, np.ndarray]:
        """The people in these blocks, and their onsets of each condition."""
        chosen = [sums for block, sums in self.by_block.items() if blocks[block]]
        onsets = sum((sums.at_age.sum(axis=(0, 1)) for sums in chosen), np.zeros(self.conditions))
        return sum(sums.people[0] for sums in chosen), onsets


def _zeros(conditions: int, pairs: np.ndarray) -> _PairSums:
    return _PairSums(pairs, np.zeros((len(SEXES), AGES, AGES)), np.zeros((len(SEXES), AGES, conditions)), np.zeros(1))


def _sums(onsets: Onsets, conditions: int, closeness: np.ndarray) -> dict[int, _PairSums]:
    by_block = {}
    for block, first, last in onsets.runs_of_blocks():
        sums = _zeros(conditions, np.zeros((conditions, conditions)))
        _count(
            onsets.offsets[first : last + 1], onsets.column, onsets.age, onsets.sex[first:last], closeness, *sums[:3]
        )
        sums.people[0] = last - first
        by_block[block] = sums._replace(pairs=squareform(sums.pairs + sums.pairs.T, checks=False))
    return by_block


@kernel()
def _count(
    offsets: np.ndarray,
    column: np.ndarray,
    age: np.ndarray,
    sex: np.ndarray,
    closeness: np.ndarray,
    pairs: np.ndarray,
    age_pairs: np.ndarray,
    at_age: np.ndarray,
) -> None:
    for person in range(len(sex)):
        group, first = np.uint8(sex[person]), np.uint64(offsets[person])
        for later in range(first, np.uint64(offsets[person + 1])):
            condition, year = np.uint16(column[later]), np.uint16(age[later])
            at_age[group, year, condition] += 1
            for earlier in range(first, later):
                weight = closeness[np.uint16(year - age[earlier])]
                pairs[condition, np.uint16(column[earlier])] += weight
                age_pairs[group, year, np.uint16(age[earlier])] += weight
