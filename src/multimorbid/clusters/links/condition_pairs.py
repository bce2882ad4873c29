"""The classic table of pairs of conditions: relative risk, direction and false discovery rate."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, kl_div

from multimorbid.clusters.links.lead import expected_lead, false_discovery_rates, lead_of, order_of, years_between
from multimorbid.clusters.onsets import AGES, SEXES, sex_of, year_of
from multimorbid.cohort import Cohort, Shard
from multimorbid.compute import kernel, one_blas_thread, sum_over_shards
from multimorbid.confidence import Z_95
from multimorbid.outputs import ROUND_TO, rounded

_BAND_BY_SIZE = ((5_000, 10), (100_000, 5), (np.inf, 2))
"""Years in a band of age, by the size of the cohort: narrow enough to adjust, wide enough to hold many people."""


class _Counts(NamedTuple):
    both: np.ndarray
    before: np.ndarray
    holders: np.ndarray
    """Cells × conditions, where a cell is a sex, a band of age at entry and a band of age at exit."""
    onsets: np.ndarray
    """Sexes × conditions × ages."""
    exits: np.ndarray
    """The same onsets, by the age at which observation ends."""
    people: np.ndarray
    spans: np.ndarray


def condition_pairs(cohort: Cohort) -> pd.DataFrame:
    """A row for each two conditions that enough people have both of, strongest evidence first.

    `relative_risk` is the people with both over the number expected among those of the same sex who were observed
    over the same ages. `lead` is the share, among people with an onset of each, in whom `first` came first.
    """
    band = next(years for size, years in _BAND_BY_SIZE if len(cohort) < size)
    counts = sum_over_shards(_count, cohort.shards, len(cohort.conditions), band, label="Pairs of conditions")
    with one_blas_thread():
        expected, variance = _under_independence(counts)
        by_age = expected_lead(counts.onsets, years_between(counts.onsets, counts.exits), counts.spans)
    one, other = np.nonzero(np.triu(variance > 0, 1))
    first, second = np.where(order_of(counts.before, cohort.small_count)[one, other] >= 0, (one, other), (other, one))
    pair = first, second
    people = (counts.both + counts.both.T)[pair]
    lead = lead_of(counts.before[pair], counts.before.T[pair], by_age[pair], cohort.small_count)
    names = cohort.conditions["condition"].array
    table = pd.DataFrame(
        {
            "first": names.take(first),
            "second": names.take(second),
            "people": people,
            **_relative_risks(people, expected[pair], variance[pair], cohort.small_count),
            "lead": lead.lead,
            "lead_expected": np.where(np.isnan(lead.lead), np.nan, by_age[pair]),
            "direction_q_value": false_discovery_rates(lead.p_value),
        }
    )
    table = table[people > cohort.small_count].round(dict.fromkeys(["lead", "lead_expected"], 4))
    return table.sort_values(["p_value", "relative_risk"], ascending=[True, False], kind="stable", ignore_index=True)


def _under_independence(counts: _Counts) -> tuple[np.ndarray, np.ndarray]:
    """The hypergeometric mean and variance of the people with both, added over cells."""
    occupied = counts.people > 0
    people, holders = counts.people[occupied, None], counts.holders[occupied].astype(float)
    mean, spread = holders / np.sqrt(people), holders * (1 - holders / people) / np.sqrt(np.maximum(people - 1, 1))
    return mean.T @ mean, spread.T @ spread


def _relative_risks(
    people: np.ndarray, expected: np.ndarray, variance: np.ndarray, small_count: int
) -> dict[str, np.ndarray]:
    """As a Poisson count scaled to the hypergeometric variance. It is the rounded count, lest these give it back."""
    found = np.where(people > small_count, rounded(people, small_count), people)
    scale = expected / (variance + (ROUND_TO**2 - 1) / 12 * (small_count > 0))
    p_value = chdtrc(1, 2 * scale * kl_div(found, expected))
    ratio, margin = found / expected, np.exp(Z_95 / np.sqrt(scale * np.maximum(found, 1)))
    return {
        "relative_risk": ratio.round(4),
        "low": (ratio / margin).round(4),
        "high": (ratio * margin).round(4),
        "p_value": p_value,
        "q_value": false_discovery_rates(p_value),
    }


def _count(shard: Shard, conditions: int, band: int) -> _Counts:
    periods, episodes, sex = shard.periods, shard.episodes, sex_of(shard)
    seen = np.flatnonzero(np.diff(periods.offsets))
    entered, left = np.zeros((2, len(shard)), np.int64)
    entered[seen] = year_of(periods.start[periods.offsets[seen]])
    left[seen] = year_of(periods.end[periods.offsets[seen + 1] - 1])
    spans = np.bincount(((sex * AGES + entered) * AGES + left)[seen], minlength=SEXES * AGES**2)
    bands = -(-AGES // band)
    cells = bands * (bands + 1) // 2
    cell = sex * cells + left // band * (left // band + 1) // 2 + entered // band
    counts = _Counts(
        both=np.zeros((conditions, conditions), np.int32),
        before=np.zeros((conditions, conditions), np.int32),
        holders=np.zeros((SEXES * cells, conditions), np.int32),
        onsets=np.zeros((SEXES, conditions, AGES), np.int32),
        exits=np.zeros((SEXES, conditions, AGES), np.int32),
        people=np.bincount(cell, minlength=SEXES * cells),
        spans=spans.reshape(SEXES, AGES, AGES),
    )
    held = np.empty(conditions, np.uint16), np.empty(conditions)
    columns = episodes.offsets, episodes.condition, episodes.onset, episodes.prevalent, episodes.first
    _add(*columns, sex, cell, left, *held, *counts[:5])
    return counts


@kernel()
def _add(
    offsets: np.ndarray,
    condition: np.ndarray,
    onset: np.ndarray,
    prevalent: np.ndarray,
    first: np.ndarray,
    sex: np.ndarray,
    cell: np.ndarray,
    left: np.ndarray,
    held: np.ndarray,
    since: np.ndarray,
    both: np.ndarray,
    before: np.ndarray,
    holders: np.ndarray,
    onsets: np.ndarray,
    exits: np.ndarray,
) -> None:
    for person in range(len(sex)):
        count = np.uint64(0)
        for episode in range(offsets[person], offsets[person + 1]):
            if not first[episode]:
                continue
            # A prevalent condition has no known place in the order, and NaN is neither before nor after.
            c, age = np.uint16(condition[episode]), np.nan if prevalent[episode] else onset[episode]
            holders[cell[person], c] += 1
            if not prevalent[episode]:
                onsets[sex[person], c, int(min(max(age, 0.0), AGES - 1.0))] += 1
                exits[sex[person], c, left[person]] += 1
            for earlier in range(count):
                both[held[earlier], c] += 1
                before[held[earlier], c] += since[earlier] < age
            held[count], since[count] = c, age
            count += np.uint64(1)
