"""The groups of people that are fitted apart, and the conditions that each has enough of."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multimorbid import limits
from multimorbid.clusters.onsets import Level
from multimorbid.cohort import Cohort, Shard
from multimorbid.compute import sum_over_shards
from multimorbid.errors import InputError

_MOST_LEVELS = 50  # Each is a whole fit. A column with more is a number or an identifier, given by mistake.
_LEAST_RARITY = 1e-3
"""A condition that everyone has would otherwise weigh nothing, and could leave a cluster empty."""


class StratumPeople(NamedTuple):
    level: Level
    conditions: pd.DataFrame
    """The rows of `Cohort.conditions` that are modelled."""
    people: int
    onsets: np.ndarray
    """Of each of those conditions."""

    @property
    def rarity(self) -> np.ndarray:
        return rarity_of(self.people, self.onsets)


def rarity_of(people: ArrayLike, onsets: np.ndarray) -> np.ndarray:
    """log(N / N_c), the paper's weight for each condition."""
    return np.maximum(np.log(people / onsets), _LEAST_RARITY)


def column_to_split(cohort: Cohort, by: str | None) -> str | None:
    if by in cohort.covariates:
        return None if cohort.covariates[by] == [] else by
    if by is None or by.lower() == "none":
        return None
    for column in cohort.covariates:
        if column.lower() == by.lower():
            return column_to_split(cohort, column)
    if by == "sex":
        return None
    known = ", ".join([*cohort.covariates, "none"])
    raise InputError(f"--by cannot be {by!r}: the cohort has no such column. Choose from: {known}.")


def groups_of(cohort: Cohort, by: str | None) -> tuple[list[StratumPeople], bool]:
    """The groups in which some condition is common enough to model, and whether anybody is in none of them."""
    people, onsets = sum_over_shards(_count, cohort.shards, by, len(cohort.conditions))
    _refuse_many(len(people), by)
    groups = []
    for level in pd.Index(list(people), dtype=object).sort_values():
        if (common := onsets[level] > cohort.small_count).any():
            groups.append(StratumPeople(level, cohort.conditions[common], people[level], onsets[level][common]))
    return groups, sum(group.people for group in groups) < len(cohort)


def _refuse_many(levels: int, by: str | None) -> None:
    limits.refuse_above(_MOST_LEVELS, levels, f"or more values of {by}", "Give --by a column of a few groups.")


def _count(shard: Shard, by: str | None, conditions: int) -> tuple[dict[Level, int], dict[Level, np.ndarray]]:
    if by is None:
        group, levels = np.zeros(len(shard), np.int64), [None]
    else:
        group, found = pd.factorize(shard.covariates[by])
        levels = found.tolist()
    _refuse_many(len(levels), by)
    episodes, people = shard.episodes, np.bincount(group + 1, minlength=len(levels) + 1)[1:].tolist()
    cell = np.repeat((group + 1) * conditions, np.diff(episodes.offsets)) + episodes.condition
    onsets = np.bincount(cell[episodes.first > episodes.prevalent], minlength=(len(levels) + 1) * conditions)
    by_level = onsets.reshape(len(levels) + 1, conditions)[1:]
    return dict(zip(levels, people, strict=True)), dict(zip(levels, by_level, strict=True))
