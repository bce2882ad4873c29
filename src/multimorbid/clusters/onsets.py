"""A stratum's onsets by whole year of age: all that the cluster kernels read of a shard."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.compute import Part, derive

AGES = 114  # The paper's years of age. They fit in the bits of two 64-bit words.
BLOCKS = 20
"""People fall into this many random blocks, from which folds, halves and jackknives are put together. Twenty divide
into two halves and four folds, and leave a jackknife's t within 7% of the normal."""

Level = str | float | None

_BELOW = np.array([[(2**age - 1) % 2**64, (2**age - 1) >> 64] for age in range(AGES + 1)], dtype=np.uint64)


class Onsets(NamedTuple):
    """Person `i` owns the entries of `column` and `age` from `offsets[i]` up to `offsets[i + 1]`, in order of age."""

    offsets: np.ndarray  # int64
    column: np.ndarray  # int16, a column of the model
    age: np.ndarray  # int16
    row: np.ndarray  # int64, the person's row in the shard
    sex: np.ndarray  # int64, as in cohort.sex
    block: np.ndarray  # int64
    observed: np.ndarray  # uint64, people × 2: a bit for each year of age that is observed at all
    span: np.ndarray  # float64, people × 2: the first and last age observed

    @property
    def people(self) -> int:
        return len(self.row)

    def take(self, people: np.ndarray) -> "Onsets":
        lengths = np.diff(self.offsets)[people]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        entries = np.repeat(self.offsets[people] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Onsets(offsets, self.column[entries], self.age[entries], *(each[people] for each in self[3:]))

    def in_every_year(self) -> np.ndarray:
        """What `observed` would be if everyone were observed for life."""
        return np.tile(_BELOW[AGES], (self.people, 1))

    def runs_of_blocks(self) -> list[tuple[int, int, int]]:
        """Each block that a shard touches, with its first person and one past its last."""
        edges = np.searchsorted(self.block, np.arange(BLOCKS + 1)).tolist()
        return [(block, edges[block], edges[block + 1]) for block in range(BLOCKS) if edges[block] < edges[block + 1]]


def onsets_of(cohort: Cohort, by: str | None, level: Level, conditions: list[str]) -> list[Part[Onsets]]:
    """The onsets of these conditions among the people whose `by` is `level`."""
    return derive(extract, cohort.shards, by, level, columns_of(cohort, conditions), keep=True)


def columns_of(cohort: Cohort, conditions: list[str]) -> np.ndarray:
    """For each of the cohort's conditions, its index in `conditions`, or -1."""
    return pd.Index(conditions).get_indexer(cohort.conditions["condition"]).astype(np.int16)


def extract(shard: Shard, by: str | None, level: Level, columns: np.ndarray) -> Onsets:
    chosen = np.ones(len(shard), bool) if by is None else (shard.covariates[by] == level).to_numpy()
    row = np.flatnonzero(chosen)
    episodes = shard.episodes
    wanted = np.repeat(chosen, np.diff(episodes.offsets)) & (episodes.first > episodes.prevalent)
    if (columns < 0).any():
        wanted &= (columns >= 0).take(episodes.condition)
    entries = np.flatnonzero(wanted)
    # People are in order of a hash, so a block is a run of them, and a shard of a large cohort touches few blocks.
    block = ((shard.key[row] >> np.uint64(32)) * np.uint64(BLOCKS) >> np.uint64(32)).astype(np.int64)
    return Onsets(
        offsets=np.append(np.searchsorted(entries, episodes.offsets[row]), len(entries)),
        column=columns.take(episodes.condition.take(entries)),
        age=year_of(episodes.onset.take(entries)),
        row=row,
        sex=shard.sex[row],
        block=block,
        observed=_observed_years(shard)[row],
        span=observed_span(shard)[row],
    )


def year_of(age: np.ndarray) -> np.ndarray:
    return age.clip(0, AGES - 1).astype(np.int16)


def observed_span(shard: Shard) -> np.ndarray:
    """People × 2: the first and last age observed, or zeros for someone who never was."""
    offsets, start, end = shard.periods
    span, seen = np.zeros((len(shard), 2)), np.flatnonzero(np.diff(offsets))
    span[seen, 0], span[seen, 1] = start[offsets[seen]], end[offsets[seen + 1] - 1]
    return span


def shuffled_within_age(onsets: Onsets, seed: int) -> Onsets:
    """The same people and ages, with conditions dealt out afresh among onsets of one age and sex."""
    cell = (onsets.sex[owners(onsets.offsets)] * AGES + onsets.age).astype(np.int16)
    mixed = np.random.default_rng([seed, len(cell)]).permutation(len(cell))
    column = np.empty_like(onsets.column)
    column[np.argsort(cell, kind="stable")] = onsets.column[mixed[np.argsort(cell[mixed], kind="stable")]]
    return onsets._replace(column=column)


def joined(parts: list[Onsets]) -> Onsets:
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    rest = (np.concatenate(arrays) for arrays in list(zip(*parts, strict=True))[1:])
    return Onsets(np.concatenate([[0], np.cumsum(lengths)]), *rest)


def _observed_years(shard: Shard) -> np.ndarray:
    periods = shard.periods
    years = _BELOW[year_of(periods.end) + 1] & ~_BELOW[year_of(periods.start)]
    observed = np.zeros((len(shard), 2), np.uint64)
    seen = np.flatnonzero(np.diff(periods.offsets))
    observed[seen] = np.bitwise_or.reduceat(years, periods.offsets[seen])
    return observed
