"""The `pairs` objective: table ≈ HᵀH + γ · background, off the diagonal, under the Kullback-Leibler divergence."""

from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.linalg import eigh
from scipy.special import kl_div

from multimorbid.clusters.factorise.pair_table import PairTable
from multimorbid.compute import kernel
from multimorbid.compute.sums import dot, total

VECTORS_PER_CLUSTER = (1.25, 1.1, 1.0)
"""Eigenvectors for each cluster in a start. With none to spare, a weak cluster's own may be missed."""
_TOLERANCE = 3e-6  # Of the table's total. Sums in float32 are good to little more than this.
_MOST_SWEEPS = 300  # Bounds the time at a rank that is too high, where spare clusters drift.
_REVIVALS = 3  # A cluster that dies again and again is one that the data do not hold.
_TINY = np.float32(1e-12)
_SHARPEST_FALL = 0.01  # Of γ in one sweep. Its update multiplies, so it could not come back from zero.
# With the diagonal wholly free, a cluster can run off towards one huge entry. This much of it is charged to the loss.
_DIAGONAL = np.float32(0.02)


class PairFit(NamedTuple):
    factors: np.ndarray
    """H: clusters × conditions."""
    gamma: float

    def predicted(self, background: np.ndarray) -> np.ndarray:
        table = self.factors.T @ self.factors + np.float32(self.gamma) * background
        np.fill_diagonal(table, 0)
        return table

    def loss(self, pairs: PairTable) -> float:
        predicted = self.predicted(pairs.background)
        return float(kl_div(pairs.found, predicted + _TINY).sum(dtype=float))

    def shares(self, background: np.ndarray) -> np.ndarray:
        """Clusters × conditions: the part of a condition's pairs that each cluster accounts for."""
        explained = self.factors * (self.factors.sum(axis=1, keepdims=True) - self.factors)
        return explained / (explained.sum(axis=0) + self.gamma * background.sum(axis=0) + _TINY)


def leading_vectors(pairs: PairTable, rank: int) -> np.ndarray:
    """Enough for `rank` clusters of the directions in which the table departs from its background, strongest first."""
    table, background = pairs
    count = min(ceil(rank * VECTORS_PER_CLUSTER[0]), len(table))
    scale = 1 / np.sqrt(table.sum(axis=1) + 1)
    excess = (table - _ratio(table, background) * background) * scale * scale[:, None]
    return eigh(excess, subset_by_index=(len(table) - count, len(table) - 1), check_finite=False)[1][:, ::-1]


def ward_start(vectors: np.ndarray, rank: int, per_cluster: float = VECTORS_PER_CLUSTER[0]) -> np.ndarray:
    """Each condition's first cluster, or -1 for none."""
    if rank == 1:  # One cluster of everything would only imitate the background.
        return np.where(vectors[:, 0] * (vectors[:, 0] ** 3).sum() >= 0, 0, -1)
    points = vectors[:, : ceil(rank * per_cluster)]
    tree = ward(points / (np.linalg.norm(points, axis=1, keepdims=True) + _TINY))
    tree[:, 2] = np.arange(len(tree))  # Tied heights would give too few clusters.
    return fcluster(tree, rank, "maxclust") - 1


def fit_pairs(pairs: PairTable, start: np.ndarray, rank: int) -> PairFit:
    """Descend from a partition of the conditions. A cluster that dies on the way restarts at the worst-fitted pair."""
    table, background = pairs
    gamma = _ratio(table, background)
    inside = (start == np.arange(rank)[:, None]).astype(np.float32)
    factors = inside * (inside @ table + np.float32(1e-3))
    factors /= np.sqrt(2 * factors.sum(axis=1, keepdims=True))
    first_factors, gamma = factors.copy(), gamma / 2
    scratch = tuple(np.empty(length, np.float32) for length in (len(table), len(table), rank))
    for revivals_left in range(_REVIVALS, -1, -1):
        gamma = _descend(table, background, factors, gamma, _TOLERANCE * float(table.sum()), _MOST_SWEEPS, scratch)
        dead = np.flatnonzero(np.count_nonzero(factors, axis=1) < 2)
        if not len(dead) or not revivals_left:
            break
        _revive(PairFit(factors, gamma), dead, pairs)
    factors[dead] = first_factors[dead] * np.float32(1e-3)
    return PairFit(factors, gamma)


def _ratio(table: np.ndarray, background: np.ndarray) -> float:
    return float(table.sum() / (background.sum() + _TINY))


def _revive(fit: PairFit, dead: np.ndarray, pairs: PairTable) -> None:
    predicted = fit.predicted(pairs.background)
    excess = np.maximum(pairs.found - predicted, 0)
    surprise = excess / np.sqrt(predicted + 1)
    for cluster in dead:
        pair = list(np.unravel_index(surprise.argmax(), surprise.shape))
        fit.factors[cluster] = 0
        fit.factors[cluster, pair] = np.sqrt(excess[pair[0], pair[1]])
        surprise[pair] = surprise[:, pair] = 0


@kernel()
def _descend(
    table: np.ndarray,
    background: np.ndarray,
    factors: np.ndarray,
    gamma: float,
    tolerance: float,
    sweeps: int,
    scratch: tuple,
) -> float:
    """Update `factors` in place, an entry at a time, and return γ.

    Without the diagonal, the loss is convex in each entry and least where Σ H·table/fitted = Σ H over the other
    conditions. Newton's step is taken on the reciprocal of the left side, which is almost linear. It reaches exact
    zeros, and they cost nothing in the sweeps that skip them; every fourth sweep, and the last, looks at them again.
    """
    rank, size = factors.shape
    fitted, ratio, totals = scratch
    thorough = True
    for sweep in range(sweeps):
        for k in range(rank):
            totals[k] = total(factors[k])
        gained, found, expected, level = 0.0, 0.0, 0.0, np.float32(gamma)
        for c in range(size):
            for j in range(size):
                fitted[j] = level * background[c, j] + _TINY
            for k in range(rank):
                entry = factors[k, c]
                if entry > 0:
                    for j in range(size):
                        fitted[j] += entry * factors[k, j]
            for j in range(size):
                ratio[j] = table[c, j] / fitted[j]
            found, expected = found + dot(ratio, background[c]), expected + total(background[c])
            for k in range(rank):
                entry = factors[k, c]
                if entry == 0 and not thorough:
                    continue
                denominator, numerator = totals[k] - entry + _DIAGONAL * entry, dot(factors[k], ratio)
                if entry == 0 and numerator <= denominator:
                    continue
                curvature = _curvature(factors[k], ratio, fitted)
                step = -entry
                if numerator > 0:
                    step = max(step, (numerator - denominator) / (denominator * curvature / numerator + _DIAGONAL))
                for j in range(size):
                    fitted[j] = max(fitted[j] + step * factors[k, j], level * background[c, j] + _TINY)
                    ratio[j] = table[c, j] / fitted[j]
                factors[k, c] = entry + step
                totals[k] += step
                gained += abs(step * (numerator - denominator))
        gamma = gamma * max(found / (expected + 1e-12), _SHARPEST_FALL)
        if thorough and gained <= tolerance:
            break
        thorough = sweep % 4 == 3 or gained <= tolerance
    return gamma


@kernel(vectorise=True, inline=True)
def _curvature(factor: np.ndarray, ratio: np.ndarray, fitted: np.ndarray) -> np.float32:
    curvature = _TINY
    for j in range(len(factor)):
        curvature += factor[j] * factor[j] * ratio[j] / fitted[j]
    return curvature
