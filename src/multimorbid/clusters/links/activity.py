"""One pass over everyone's time courses, for all that links and profiles need."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from multimorbid.clusters.links.bits import add_years, count_bits
from multimorbid.clusters.links.permutation import OrderCounts, OverlapCounts, count_order, count_overlap
from multimorbid.clusters.onsets import AGES, Onsets, extract, year_of
from multimorbid.clusters.stratum_fit import StratumFit
from multimorbid.clusters.time_courses.expression import Expression, express
from multimorbid.cohort import Shard
from multimorbid.cohort.sex import SEXES
from multimorbid.compute import kernel
from multimorbid.settings.clusters import FactorSettings

ExpressionSink = Callable[[Shard, Onsets, StratumFit, Expression], None]
"""Receives each shard's expression where it is computed, which may be on a Dask worker."""


class ActivityCounts(NamedTuple):
    """All that κ and τ need."""

    joint: np.ndarray
    """Clusters × clusters: years in which both are active, with each pair counted in one triangle or the other."""
    together: np.ndarray
    """The same for people who have any such year."""
    active: np.ndarray
    """Sexes × clusters × ages: people in whom the cluster is active."""
    counted: np.ndarray
    """Sexes × ages: people whose year counts."""

    @classmethod
    def zeros(cls, rank: int) -> "ActivityCounts":
        return cls(*map(np.zeros, [(rank, rank), (rank, rank), (len(SEXES), rank, AGES), (len(SEXES), AGES)]))


class StratumCounts(NamedTuple):
    by_block: dict[int, ActivityCounts]
    overlap: OverlapCounts
    order: OrderCounts
    peaks: np.ndarray
    """Clusters × ages: people in whom the cluster peaks."""
    spans: np.ndarray
    """Ages × ages: people by their first and last year observed."""
    people: int


def count_shard(
    shard: Shard,
    by: str | None,
    columns: np.ndarray,
    stratum: StratumFit,
    settings: FactorSettings,
    sink: ExpressionSink | None,
) -> StratumCounts:
    onsets = extract(shard, by, stratum.level, columns)
    expression = express(onsets, stratum.basis, stratum.floors, stratum.cut)
    if sink is not None:
        sink(shard, onsets, stratum, expression)
    return _count(onsets, expression.above_floor(), stratum.rank, settings)


def count_onsets(onsets: Onsets, stratum: StratumFit, settings: FactorSettings) -> StratumCounts:
    expression = express(onsets, stratum.basis, stratum.floors, stratum.cut)
    return _count(onsets, expression.above_floor(), stratum.rank, settings)


def _count(onsets: Onsets, expressed: Expression, rank: int, settings: FactorSettings) -> StratumCounts:
    offsets, cluster, _, peak, active = expressed
    counted = onsets.in_every_year() if settings.classic_links else onsets.observed
    by_block = {}
    for block, first, last in onsets.runs_of_blocks():
        by_block[block] = ActivityCounts.zeros(rank)
        _add(offsets[first : last + 1], onsets.sex[first:last], counted[first:last], cluster, active, *by_block[block])
    years = year_of(onsets.span).astype(np.int64)
    spans = (years[:, 0] * AGES + years[:, 1])[onsets.observed.any(axis=1)]
    # A peak is dated to a year, and the part of the first year that was observed differs between matches.
    peak_years = np.column_stack([np.ceil(onsets.span[:, 0]), years[:, 1]])
    return StratumCounts(
        by_block=by_block,
        overlap=count_overlap(onsets.sex, onsets.span, onsets.observed, (offsets, cluster, active), rank),
        order=count_order(onsets.sex, peak_years, (offsets, cluster, peak), rank, settings.window),
        peaks=np.bincount(cluster * AGES + peak, minlength=rank * AGES).reshape(rank, AGES),
        spans=np.bincount(spans, minlength=AGES**2).reshape(AGES, AGES),
        people=onsets.people,
    )


@kernel()
def _add(
    offsets: np.ndarray,
    sex: np.ndarray,
    counted_years: np.ndarray,
    cluster: np.ndarray,
    active_years: np.ndarray,
    joint: np.ndarray,
    together: np.ndarray,
    active: np.ndarray,
    counted: np.ndarray,
) -> None:
    for person in range(len(sex)):
        add_years(counted_years[person, 0], counted_years[person, 1], counted[sex[person]])
        for entry in range(offsets[person], offsets[person + 1]):
            young = active_years[entry, 0] & counted_years[person, 0]
            old = active_years[entry, 1] & counted_years[person, 1]
            add_years(young, old, active[sex[person], cluster[entry]])
            for other in range(offsets[person], entry):
                overlap = count_bits(young & active_years[other, 0]) + count_bits(old & active_years[other, 1])
                joint[cluster[entry], cluster[other]] += overlap
                together[cluster[entry], cluster[other]] += overlap > 0
