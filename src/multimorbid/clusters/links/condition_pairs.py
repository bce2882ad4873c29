"""The classic table of pairs of conditions: relative risk, direction and false discovery rate."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, kl_div

from multimorbid.clusters.links.lead import false_discovery_rates, lead_columns, order_columns
from multimorbid.clusters.links.permutation import OrderCounts, count_order
from multimorbid.clusters.onsets import AGES, observed_span, sex_of, year_of
from multimorbid.clusters.tables import stacked
from multimorbid.cohort import Cohort, Shard
from multimorbid.cohort.sex import SEXES
from multimorbid.compute import kernel, one_blas_thread, sum_over_shards
from multimorbid.confidence import Z_95
from multimorbid.settings.clusters import FactorSettings

_BAND_BY_SIZE = ((5_000, 10), (100_000, 5), (np.inf, 2))
"""Years in a band of age, by the size of the cohort: narrow enough to adjust, wide enough to hold many people."""
_MOST_WHEN_NONE_IS_SEEN = -np.log(0.025)
"""The upper limit of a Poisson mean, given a count of zero."""


class _ComorbidityCounts(NamedTuple):
    both: np.ndarray
    holders: np.ndarray
    """Cells × conditions, where a cell is a sex, a band of age at entry and a band of age at exit."""
    people: np.ndarray
    order: OrderCounts


def condition_pairs(cohort: Cohort, negligible_link: float = FactorSettings.negligible_link) -> pd.DataFrame:
    """A row for each two conditions that could meet in one person, strongest evidence first.

    `relative_risk` is the `people` with both over the number `expected` among those of the same sex who were observed
    over the same ages. `lead` is the share in whom `first` came first, among the `lead_people` who have an onset of
    each at different times.
    """
    FactorSettings(negligible_link=negligible_link).checked()
    band = next(years for size, years in _BAND_BY_SIZE if len(cohort) < size)
    counts = sum_over_shards(_count, cohort.shards, len(cohort.conditions), band, label="Pairs of conditions")
    with one_blas_thread():
        expected, variance = _under_independence(counts)
        one, other = np.nonzero(np.triu(variance > 0, 1))
        before = counts.order.before
        first, second = np.where(before[one, other] >= before[other, one], (one, other), (other, one))
        order = order_columns(counts.order, first, second)
    names = cohort.conditions["condition"].array
    columns = {
        "first": names.take(first),
        "second": names.take(second),
        "people": (counts.both + counts.both.T)[first, second],
        "expected": expected[first, second],
        "variance": variance[first, second],
        "lead_people": order["before"] + order["after"],
    }
    return with_tests(pd.DataFrame(columns | order), negligible_link)


def with_tests(pairs: pd.DataFrame, negligible_link: float) -> pd.DataFrame:
    """Pairs with their estimates and tests worked out from their counts. `people` is a Poisson count, scaled."""
    people, expected, variance = pairs[["people", "expected", "variance"]].to_numpy(float).T
    scale, ratio = expected / variance, people / expected
    p_value = chdtrc(1, 2 * scale * kl_div(people, expected))
    margin = np.exp(Z_95 / np.sqrt(scale * np.maximum(people, 1)))
    pairs = pairs.assign(
        relative_risk=ratio,
        low=ratio / margin,
        high=np.where(people > 0, ratio * margin, _MOST_WHEN_NONE_IS_SEEN / (scale * expected)),
        p_value=p_value,
        q_value=false_discovery_rates(p_value),
        **lead_columns(pairs, negligible_link),
    )
    order = ["p_value", "relative_risk", "first", "second"]
    return stacked("pairs", [pairs.sort_values(order, ascending=[True, False, True, True])])


def _under_independence(counts: _ComorbidityCounts) -> tuple[np.ndarray, np.ndarray]:
    """The hypergeometric mean and variance of the people with both, added over cells."""
    occupied = counts.people > 0
    people, holders = counts.people[occupied, None], counts.holders[occupied].astype(float)
    mean, spread = holders / np.sqrt(people), holders * (1 - holders / people) / np.sqrt(np.maximum(people - 1, 1))
    return mean.T @ mean, spread.T @ spread


def _count(shard: Shard, conditions: int, band: int) -> _ComorbidityCounts:
    episodes, sex, span = shard.episodes, sex_of(shard), observed_span(shard)
    entered, left = year_of(span).T.astype(np.int64) // band
    bands = -(-AGES // band)
    cells = bands * (bands + 1) // 2
    cell = sex * cells + left * (left + 1) // 2 + entered
    both, holders = (np.zeros((rows, conditions), np.int32) for rows in (conditions, len(SEXES) * cells))
    _add(episodes.offsets, episodes.condition, episodes.first, cell, np.empty(conditions, np.uint16), both, holders)
    # A prevalent condition has no known place in the order.
    dated = np.flatnonzero(episodes.first > episodes.prevalent)
    onsets = np.searchsorted(dated, episodes.offsets), episodes.condition[dated], episodes.onset[dated]
    order = count_order(sex, span, onsets, conditions, np.inf)
    return _ComorbidityCounts(both, holders, np.bincount(cell, minlength=len(holders)), order)


@kernel()
def _add(
    offsets: np.ndarray,
    condition: np.ndarray,
    first: np.ndarray,
    cell: np.ndarray,
    held: np.ndarray,
    both: np.ndarray,
    holders: np.ndarray,
) -> None:
    for person in range(len(cell)):
        count = np.uint64(0)
        for episode in range(offsets[person], offsets[person + 1]):
            if first[episode]:
                held[count] = condition[episode]
                holders[cell[person], held[count]] += 1
                for earlier in range(count):
                    both[held[earlier], held[count]] += 1
                count += np.uint64(1)
