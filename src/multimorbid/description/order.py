"""How often diagnoses come in an order, and how often they would if each were dealt to the same dates by chance.

Chance knows which conditions begin at which ages, in which sex and in which years. An order's chance is the product
of each condition's weight on the date that it takes, over the sum of such products for every order.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from multimorbid import limits
from multimorbid.cohort import Cohort, Shard, offsets_of
from multimorbid.cohort.sex import SEXES
from multimorbid.compute import kernel, sum_over_shards
from multimorbid.description.cells import crossed
from multimorbid.description.holders import first_records
from multimorbid.description.mortality import AFTERMATH, aftermath
from multimorbid.description.person_time import SAME_DAY

GAP_STEPS = 12
"""Gaps are counted in this many steps a year."""
_GAP_BINS = 50 * GAP_STEPS
_AGES = limits.AGE + 1
_SMOOTHING_YEARS = 2.0
"""Incidence seldom doubles in under five years of age, so a kernel this narrow hardly flattens it."""
_TRUSTED_ONSETS = 100
"""A year of age with fewer of a condition's onsets leans on its neighbours, or an onset would explain its own date."""
_TRUSTED_IN_YEAR = 20
"""Onsets' worth of belief that a calendar year is no different, so that a few cannot explain their own dates."""
_FITTING_ROUNDS = 30
"""In simulated cohorts, twenty times as many moved no expected count by one part in 10,000."""


class Chance(NamedTuple):
    columns: np.ndarray
    year_edges: np.ndarray
    by_age: np.ndarray
    """(Sex and year of age) × columns."""
    by_year: np.ndarray


class _Onsets(NamedTuple):
    offsets: np.ndarray
    column: np.ndarray
    age: np.ndarray
    age_cell: np.ndarray
    year: np.ndarray


class Orders(NamedTuple):
    """For each sequence."""

    with_all: np.ndarray
    """People with an onset of each of its conditions, on different days."""
    people: np.ndarray
    expected: np.ndarray
    gaps: np.ndarray
    """Sequences × steps × lengths."""
    aftermath: np.ndarray


def chance_of(cohort: Cohort, columns: np.ndarray, year_edges: np.ndarray) -> Chance:
    by_age, by_year, totals = sum_over_shards(_count_onsets, cohort.shards, columns, year_edges)
    onsets = by_age.reshape(len(SEXES), _AGES, by_age.shape[1])
    nearness = np.exp(-0.5 * (np.subtract.outer(np.arange(_AGES), np.arange(_AGES)) / _SMOOTHING_YEARS) ** 2)
    nearby = nearness @ onsets + 1e-12
    smooth, whole = nearby / nearby.sum(axis=-1, keepdims=True), onsets.sum(axis=-1, keepdims=True)
    wanted = (whole * (onsets + _TRUSTED_ONSETS) / (whole + _TRUSTED_ONSETS / smooth)).reshape(by_age.shape)
    age_weights, year_weights = wanted + 1e-30, np.ones(by_year.shape)
    for _ in range(_FITTING_ROUNDS if len(year_edges) else 0):  # Iterative proportional fitting of the two margins.
        per_weight = totals / (age_weights @ year_weights.T)
        year_weights = (by_year + _TRUSTED_IN_YEAR) / (per_weight.T @ age_weights + _TRUSTED_IN_YEAR)
        age_weights = wanted / (totals / (age_weights @ year_weights.T) @ year_weights + 1e-30) + 1e-30
    return Chance(columns, year_edges, age_weights, year_weights)


def pair_orders(cohort: Cohort, chance: Chance) -> tuple[np.ndarray, np.ndarray]:
    """Columns × columns: the people in whom the first came before the second, and how many chance would give."""
    people, as_seen = sum_over_shards(_count_pairs, cohort.shards, chance, label="Pairs in order")
    return people, as_seen + (people - as_seen).T


def sequence_orders(cohort: Cohort, chance: Chance, sequences: np.ndarray, death_rates: np.ndarray) -> Orders:
    return sum_over_shards(_count_sequences, cohort.shards, chance, sequences, death_rates, label="Sequences")


def _onsets(shard: Shard, columns: np.ndarray, year_edges: np.ndarray) -> tuple[np.ndarray, _Onsets]:
    who, column, age = first_records(shard, columns, onsets_only=True)
    cell = (shard.sex * _AGES)[who] + age.astype(np.int64).clip(0, _AGES - 1)
    year = np.searchsorted(year_edges, shard.birth[who] + age) if len(year_edges) else np.zeros(len(who), np.int64)
    return who, _Onsets(offsets_of(who, len(shard)), column, age, cell, year)


def _count_onsets(shard: Shard, columns: np.ndarray, year_edges: np.ndarray) -> tuple[np.ndarray, ...]:
    _, (_, column, _, cell, year) = _onsets(shard, columns, year_edges)
    cells, years, size = len(SEXES) * _AGES, len(year_edges) + 1, columns.max(initial=-1) + 1
    return crossed(cell, cells, column, size), crossed(year, years, column, size), crossed(cell, cells, year, years)


def _count_pairs(shard: Shard, chance: Chance) -> np.ndarray:
    sums = np.zeros((chance.by_age.shape[1], chance.by_age.shape[1], 2))
    _add_pairs(_onsets(shard, chance.columns, chance.year_edges)[1], chance.by_age, chance.by_year, sums)
    return sums.transpose(2, 0, 1)


def _count_sequences(shard: Shard, chance: Chance, sequences: np.ndarray, death_rates: np.ndarray) -> Orders:
    who, onsets = _onsets(shard, chance.columns, chance.year_edges)
    count, size = sequences.shape
    gaps = np.zeros((count, size - 1, _GAP_BINS), np.int32)
    sums = Orders(
        np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count), gaps, np.zeros((count, len(AFTERMATH)))
    )
    by_first = np.argsort(sequences[:, 0], kind="stable")
    starts = offsets_of(sequences[:, 0], chance.by_age.shape[1])
    orders, after = np.array(list(permutations(range(size)))), aftermath(shard, death_rates, who, onsets.age)
    _add_sequences(onsets, chance.by_age, chance.by_year, sequences, by_first, starts, orders, after, sums)
    return sums


@kernel()
def _add_pairs(onsets: _Onsets, by_age: np.ndarray, by_year: np.ndarray, sums: np.ndarray) -> None:
    offsets, column, age, cell, year = onsets
    for person in range(len(offsets) - 1):
        for early in range(offsets[person], offsets[person + 1]):
            first, ages_then, years_then = column[early], by_age[cell[early]], by_year[year[early]]
            own = ages_then[first] * years_then[first]
            for late in range(early + 1, offsets[person + 1]):
                if age[late] - age[early] >= SAME_DAY:
                    second = column[late]
                    as_seen = own * by_age[cell[late], second] * by_year[year[late], second]
                    swapped = (
                        ages_then[second] * years_then[second] * by_age[cell[late], first] * by_year[year[late], first]
                    )
                    sums[first, second, 0] += 1
                    sums[first, second, 1] += as_seen / (as_seen + swapped)


@kernel()
def _add_sequences(
    onsets: _Onsets,
    by_age: np.ndarray,
    by_year: np.ndarray,
    sequences: np.ndarray,
    by_first: np.ndarray,
    starts: np.ndarray,
    orders: np.ndarray,
    after: np.ndarray,
    sums: Orders,
) -> None:
    """The sequences that begin with column `c` are `by_first[starts[c]:starts[c + 1]]`."""
    offsets, column, age, cell, year = onsets
    size = sequences.shape[1]
    onset_of, dates, weights = np.full(by_age.shape[1], -1), np.empty(size, np.int64), np.empty((size, size))
    for person in range(len(offsets) - 1):
        for onset in range(offsets[person], offsets[person + 1]):
            onset_of[column[onset]] = onset
        for onset in range(offsets[person], offsets[person + 1]):
            for place in range(starts[column[onset]], starts[column[onset] + 1]):
                row, earliest = by_first[place], onset
                for member in range(1, size):
                    earliest = min(earliest, onset_of[sequences[row, member]])
                if earliest < offsets[person]:  # It is an earlier person's.
                    continue
                in_order = True
                for member in range(size):
                    date, at = onset_of[sequences[row, member]], member
                    while at and dates[at - 1] > date:
                        dates[at], at, in_order = dates[at - 1], at - 1, False
                    dates[at] = date
                shortest = np.inf
                for step in range(size - 1):
                    shortest = min(shortest, age[dates[step + 1]] - age[dates[step]])
                if shortest < SAME_DAY:
                    continue
                for at in range(size):
                    for member in range(size):
                        condition = sequences[row, member]
                        weights[at, member] = by_age[cell[dates[at]], condition] * by_year[year[dates[at]], condition]
                own = total = 0.0
                for order in range(len(orders)):
                    product = 1.0
                    for at in range(size):
                        product *= weights[at, orders[order, at]]
                    own, total = own if order else product, total + product
                sums.with_all[row] += 1
                sums.expected[row] += own / total
                if in_order:
                    sums.people[row] += 1
                    for step in range(size - 1):
                        gap = int((age[dates[step + 1]] - age[dates[step]]) * GAP_STEPS + 0.5)
                        sums.gaps[row, step, min(gap, _GAP_BINS - 1)] += 1
                    for measure in range(after.shape[1]):
                        sums.aftermath[row, measure] += after[dates[-1], measure]
