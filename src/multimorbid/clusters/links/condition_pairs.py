"""The classic table of pairs of conditions: relative risk, direction and false discovery rate."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, kl_div

from multimorbid.clusters.links.lead import false_discovery_rates, lead_columns, order_columns
from multimorbid.clusters.links.permutation import OrderCounts, count_order
from multimorbid.clusters.onsets import AGES, observed_span, year_of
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
    """Conditions × conditions, above the diagonal: people."""
    prevalences: np.ndarray
    """Over those people, the two prevalences in their cell: added above the diagonal, and multiplied below it."""
    order: OrderCounts


def condition_pairs(cohort: Cohort, negligible_link: float = FactorSettings.negligible_link) -> pd.DataFrame:
    """A row for each two conditions that could meet in one person, strongest evidence first.

    `relative_risk` is the `people` with both over the number `expected` among those of the same sex who were observed
    over the same ages. `lead` is the share in whom `first` came first, among the `lead_people` who have an onset of
    each at different times.
    """
    FactorSettings(negligible_link=negligible_link).checked()
    band = next(years for size, years in _BAND_BY_SIZE if len(cohort) < size)
    people, holders = sum_over_shards(_count_cells, cohort.shards, len(cohort.conditions), band)
    occupied = np.flatnonzero(people)
    people, prevalence = people[occupied, None], holders[occupied] / people[occupied, None]
    counts = sum_over_shards(_count_pairs, cohort.shards, band, occupied, prevalence, label="Pairs of conditions")
    with one_blas_thread():
        expected, variance = _under_independence(people, prevalence)
        linear, square = _dispersion(counts, people, prevalence, expected)
        one, other = np.nonzero(np.triu(variance > 0, 1))
        before = counts.order.before
        first, second = np.where(before[one, other] >= before[other, one], (one, other), (other, one))
        order = order_columns(counts.order, first, second)
    names = cohort.conditions["condition"].array
    columns = {
        "first": names.take(first),
        "second": names.take(second),
        "people": counts.both[one, other],
        "expected": expected[first, second],
        "variance": variance[first, second],
        "dispersion_linear": linear[one, other],
        "dispersion_square": square[one, other],
        "lead_people": order["before"] + order["after"],
    }
    return with_tests(pd.DataFrame(columns | order), negligible_link)


def with_tests(pairs: pd.DataFrame, negligible_link: float, rounding_variance: float = 0) -> pd.DataFrame:
    """Pairs with their estimates and tests worked out from their counts.

    The test takes `people` as a Poisson count, scaled to its `variance` under independence. The interval cannot use
    that variance, which is too large where most who have one condition have the other.
    """
    people, expected, variance = pairs[["people", "expected", "variance"]].to_numpy(float).T
    scale, ratio = expected / (variance + rounding_variance), people / expected
    p_value = chdtrc(1, 2 * scale * kl_div(people, expected))
    dispersion = 1 + ratio * pairs["dispersion_linear"].to_numpy() + ratio**2 * pairs["dispersion_square"].to_numpy()
    # Where all who have one condition have the other, the estimate nears zero. No count is surer than one person.
    error = np.sqrt(np.maximum(people * dispersion, 1) + rounding_variance)
    margin = np.exp(Z_95 * error / np.maximum(people, 1))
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


def _under_independence(people: np.ndarray, prevalence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hypergeometric mean and variance of the people with both, added over cells."""
    mean, spread = prevalence * np.sqrt(people), prevalence * (1 - prevalence) * people / np.sqrt((people - 1).clip(1))
    return mean.T @ mean, spread.T @ spread


def _dispersion(
    counts: _ComorbidityCounts, people: np.ndarray, prevalence: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Upper triangles b and c, such that the variance of log R is (1 + bR + cR²) / the people with both.

    This is the delta method. In a cell with prevalences p and q, a person with flags x and y moves observed less
    R × expected by xy - R(xq + yp - pq), and the variance of that difference is the sum of these squared.
    """
    both, squares = counts.both.clip(1), prevalence**2
    sums, products = counts.prevalences / both, counts.prevalences.T / both
    uneven = (people * squares).T @ prevalence
    from_margins = (uneven + uneven.T - 3 * (people * squares).T @ squares) / np.where(expected > 0, expected, 1)
    return from_margins - 2 * (sums - products), 2 * products


def _cells(shard: Shard, band: int) -> tuple[np.ndarray, int]:
    """Each person's cell, which is a sex, a band of age at entry and a band of age at exit; and how many there are."""
    entered, left = year_of(observed_span(shard)).T.astype(np.int64) // band
    bands = -(-AGES // band)
    cells = bands * (bands + 1) // 2
    return shard.sex * cells + left * (left + 1) // 2 + entered, len(SEXES) * cells


def _count_cells(shard: Shard, conditions: int, band: int) -> tuple[np.ndarray, np.ndarray]:
    """The people in each cell, and those of them who ever have each condition."""
    episodes, (cell, cells) = shard.episodes, _cells(shard, band)
    held = np.repeat(cell * conditions, np.diff(episodes.offsets)) + episodes.condition
    holders = np.bincount(held[episodes.first > 0], minlength=cells * conditions)
    return np.bincount(cell, minlength=cells), holders.reshape(cells, conditions)


def _count_pairs(shard: Shard, band: int, occupied: np.ndarray, prevalence: np.ndarray) -> _ComorbidityCounts:
    episodes, conditions = shard.episodes, prevalence.shape[1]
    cell, held = np.searchsorted(occupied, _cells(shard, band)[0]), np.empty(conditions, np.uint16)
    both, prevalences = np.zeros((conditions, conditions), np.int32), np.zeros((conditions, conditions))
    _add(episodes.offsets, episodes.condition, episodes.first, cell, prevalence, held, both, prevalences)
    # A prevalent condition has no known place in the order.
    dated = np.flatnonzero(episodes.first > episodes.prevalent)
    onsets = np.searchsorted(dated, episodes.offsets), episodes.condition[dated], episodes.onset[dated]
    order = count_order(shard.sex, observed_span(shard), onsets, conditions, np.inf)
    return _ComorbidityCounts(both, prevalences, order)


@kernel()
def _add(
    offsets: np.ndarray,
    condition: np.ndarray,
    first: np.ndarray,
    cell: np.ndarray,
    prevalence: np.ndarray,
    held: np.ndarray,
    both: np.ndarray,
    prevalences: np.ndarray,
) -> None:
    for person in range(len(cell)):
        count, own_cell = np.uint64(0), np.uint64(cell[person])
        for episode in range(offsets[person], offsets[person + 1]):
            if first[episode]:
                held[count] = condition[episode]
                for earlier in range(count):
                    low, high = min(held[earlier], held[count]), max(held[earlier], held[count])
                    both[low, high] += 1
                    prevalences[low, high] += prevalence[own_cell, low] + prevalence[own_cell, high]
                    prevalences[high, low] += prevalence[own_cell, low] * prevalence[own_cell, high]
                count += np.uint64(1)
