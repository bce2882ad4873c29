"""One stratum's data, ready to be factorised many times over."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from multimorbid.clusters.factorise.matrix_fit import PEOPLE_IN_BATCHES, Masses, fit_matrix, full_update, sample_of
from multimorbid.clusters.factorise.pair_fit import VECTORS_PER_CLUSTER, PairFit, fit_pairs, leading_vectors, ward_start
from multimorbid.clusters.factorise.pair_table import PairCounts, PairTable
from multimorbid.clusters.onsets import Onsets
from multimorbid.compute import Part, map_tasks, sum_over_shards

_SEED_WEIGHT = 1e-5
"""Added to a start for `matrix`, so that every condition is in some cluster."""


class Factorisation(NamedTuple):
    """Clusters × conditions, with the largest cluster first. See `StratumFit`."""

    weights: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True)
class Factoriser:
    parts: Sequence[Part[Onsets]]
    rarity: np.ndarray
    sigma: float
    counts: PairCounts
    sample: Onsets | None
    """The people for mini-batches under the `matrix` objective."""

    @classmethod
    def of(cls, parts: Sequence[Part[Onsets]], rarity: np.ndarray, sigma: float, objective: str, seed: int) -> Self:
        counts = PairCounts.count(parts, len(rarity), sigma)
        sample = sample_of(parts, sum_over_shards(_people, parts), seed) if objective == "matrix" else None
        return cls(parts, rarity, sigma, counts, sample)

    def factorise(self, rank: int) -> Factorisation:
        """The fit to everyone, from the best of a few starts."""
        table = self.counts.table()
        vectors = leading_vectors(table, rank)
        fits = map_tasks(lambda each: fit_pairs(table, ward_start(vectors, rank, each), rank), VECTORS_PER_CLUSTER)
        best = min(fits, key=lambda fit: fit.loss(table))
        if self.sample is None:
            return self._of_pairs(best, table)
        matrix = self._of_matrix(best, self.sample)
        if self.sample.people > PEOPLE_IN_BATCHES:
            matrix = full_update(self.parts, matrix, self.rarity, self.sigma)
        return _in_order(matrix.weights, matrix.shares, matrix.masses.sum(axis=1))

    def refit(self, rank: int, blocks: np.ndarray, table: PairTable, start: np.ndarray | None = None) -> np.ndarray:
        """B for the people in `blocks`, whose table is `table`, from a start of its own unless one is given."""
        fit = fit_pairs(table, ward_start(leading_vectors(table, rank), rank) if start is None else start, rank)
        if self.sample is None:
            return self._of_pairs(fit, table).weights
        return self._of_matrix(fit, self.sample.take(np.flatnonzero(blocks[self.sample.block]))).weights

    def _of_pairs(self, fit: PairFit, table: PairTable) -> Factorisation:
        masses = fit.factors * self.rarity
        shares = fit.shares(table.background).astype(float)
        return _in_order(masses / masses.sum(axis=1, keepdims=True), shares, fit.factors.sum(axis=1))

    def _of_matrix(self, fit: PairFit, sample: Onsets) -> Masses:
        return fit_matrix(
            sample, fit.factors / fit.factors.sum(axis=1, keepdims=True) + _SEED_WEIGHT, self.rarity, self.sigma
        )


def _in_order(weights: np.ndarray, shares: np.ndarray, sizes: np.ndarray) -> Factorisation:
    order = np.argsort(-sizes, kind="stable")
    return Factorisation(weights[order], shares[order])


def _people(onsets: Onsets) -> int:
    return onsets.people
