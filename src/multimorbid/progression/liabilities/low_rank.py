"""Log hazard ratios as a low-rank part, from unseen liabilities, and a few specific links that stand out from it.

The ratio of parent j for transition t is effects[t] · loadings[j] + misfit + sampling error, unless the pair is a link.
An onset's effects are tied by a prior to its own condition's loadings, which makes the low-rank part nearly symmetric,
so that it cannot take up a hub. Other transitions have free effects. It is fitted by variational Bayes.
"""

from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller
from typing import NamedTuple, Self

import numpy as np

from multimorbid.compute import map_tasks
from multimorbid.progression.liabilities._links import weigh_pairs

_MOST_LINKS = 0.3  # Of the pairs. Were links near half, they could change places with the shared part.
_LOOSEST_TIE = 0.25  # Of the loadings' mean square. Any looser, and a hub with its children would pass for a liability.
_TIGHTEST_TIE = 1e-3
_FREE_VARIANCE = 1.0
_FIRST_MISFIT = 0.1
_STEP = 0.6  # Both factors of a product move at once, so whole steps would overshoot.
_MOST_SWEEPS = 100
_SETTLED = 0.001
_ROWS_A_TASK = 160


@dataclass(frozen=True, eq=False)
class Pairs:
    """The known cells, row by row, of a matrix of transitions × parents whose first rows are the parents' onsets."""

    row: np.ndarray
    parent: np.ndarray
    log_ratio: np.ndarray
    variance: np.ndarray
    shape: tuple[int, int]

    @cached_property
    def matrices(self) -> np.ndarray:
        """Of the log ratios and their variances, which are infinite where unknown."""
        matrices = np.zeros((2, *self.shape))
        matrices[1] = np.inf
        matrices[:, self.row, self.parent] = self.log_ratio, self.variance
        return matrices


@dataclass(frozen=True, eq=False)
class LowRank:
    loadings: np.ndarray
    """Parents × liabilities."""
    effects: np.ndarray
    """Transitions × liabilities."""
    shared: np.ndarray
    """Transitions × parents: the log ratio that the other pairs predict for each."""
    shared_variance: np.ndarray
    """Of that prediction, from the error in the loadings and from misfit."""
    evidence: float
    """A lower bound on the log marginal likelihood."""

    @property
    def rank(self) -> int:
        return self.loadings.shape[1]


class _Moments(NamedTuple):
    mean: np.ndarray
    triangles: np.ndarray
    """The lower half of each row's expected outer product with itself."""


class _Beliefs(NamedTuple):
    """Independent normal distributions of the rows of a matrix."""

    mean: np.ndarray
    squares: np.ndarray
    """Each row's expected outer product with itself."""

    @classmethod
    def of(cls, mean: np.ndarray, covariance: np.ndarray | float = 0.0) -> Self:
        return cls(mean, mean[:, :, None] * mean[:, None, :] + covariance)

    def moments(self) -> _Moments:
        return _Moments(self.mean, self.squares[:, *np.tril_indices(self.mean.shape[1])])

    def part(self, columns: slice) -> "_Beliefs":
        return _Beliefs(self.mean[:, columns], self.squares[:, columns, columns])


class _Rows:
    """Some rows of the pairs, with what the latest sweep made of them."""

    def __init__(self, pairs: Pairs, rows: slice) -> None:
        self.rows, (self._log_ratios, self._variances) = rows, pairs.matrices[:, rows]
        self.fitted, self.doubts, self._weights, self._ordinary = np.zeros((4, *self._variances.shape))

    def weigh(self, loadings: _Moments, effects: _Moments, misfit: float, links: float) -> tuple[float, ...]:
        np.matmul(effects.mean[self.rows], loadings.mean.T, out=self.fitted)
        twice_off_diagonal = 2 - np.equal(*np.tril_indices(loadings.mean.shape[1]))
        np.matmul(effects.triangles[self.rows] * twice_off_diagonal, loadings.triangles.T, out=self.doubts)
        arrays = self._log_ratios, self._variances, self._weights, self.fitted, self.doubts, self._ordinary
        return weigh_pairs(misfit, links, *map(np.ravel, arrays))

    def evidence(self, loadings: _Moments, effects: _Moments, misfit: float, step: float) -> tuple[np.ndarray, ...]:
        """With the weights moved by a `step`: the information and the scores of all loadings, and of these effects."""
        self._weights += step * (self._ordinary / (self._variances + misfit) - self._weights)
        weighted = self._weights * self._log_ratios
        of_loadings = self._weights.T @ effects.triangles[self.rows], weighted.T @ effects.mean[self.rows]
        return *of_loadings, self._weights @ loadings.triangles, weighted @ loadings.mean


def fit_low_rank(pairs: Pairs, first_loadings: np.ndarray, first_effects: np.ndarray) -> LowRank:
    """From a start with as many columns as there are liabilities, which may be none."""
    loadings, effects, rank = _Beliefs.of(first_loadings), _Beliefs.of(first_effects), first_loadings.shape[1]
    misfit, links, tie, divergence, evidence = _FIRST_MISFIT**2, 0.05, _LOOSEST_TIE / 2, 0.0, -np.inf
    tasks, count = [_Rows(pairs, rows) for rows in _in_tasks(pairs.shape[0])], len(pairs.row)
    for sweep in range(_MOST_SWEEPS):
        moments = loadings.moments(), effects.moments()
        sums = map_tasks(methodcaller("weigh", *moments, misfit, links), tasks)
        of_pairs, linked, misfits, trusted = np.sum(list(sums), axis=0)
        earlier, evidence = evidence, of_pairs - divergence
        if sweep > 2 and abs(evidence - earlier) <= _SETTLED * np.sqrt(count):
            break
        links, misfit = min((linked + 1) / (count + 20), _MOST_LINKS), max(misfits / max(trusted, 1e-300), misfit / 2)
        if rank:
            found = map_tasks(methodcaller("evidence", *moments, misfit, _STEP if sweep else 1), tasks)
            loadings, effects, tie, divergence = _updated(list(zip(*found, strict=True)), loadings, effects, tie)
    fitted, doubts = np.vstack([rows.fitted for rows in tasks]), np.vstack([rows.doubts for rows in tasks])
    return LowRank(loadings.mean, effects.mean, fitted, doubts + misfit * (rank > 0), evidence)


def _in_tasks(count: int) -> list[slice]:
    return [slice(first, first + _ROWS_A_TASK) for first in range(0, max(count, 1), _ROWS_A_TASK)]


def _symmetric(triangles: np.ndarray, rank: int) -> np.ndarray:
    larger, smaller = np.sort(np.indices((rank, rank)), axis=0)[::-1]
    return triangles[:, larger * (larger + 1) // 2 + smaller]


def _updated(
    evidence: list[tuple[np.ndarray, ...]], loadings: _Beliefs, effects: _Beliefs, tie: float
) -> tuple[_Beliefs, _Beliefs, float, float]:
    """One step for the loadings, the effects and the looseness of their tie, and their divergence from the prior."""
    count, rank = loadings.mean.shape
    on_loadings, loading_scores = (np.sum(by_task, axis=0) for by_task in evidence[:2])
    on_effects, effect_scores = map(np.vstack, evidence[2:])
    on_loadings, on_effects = _symmetric(on_loadings, rank), _symmetric(on_effects, rank)

    # The prior is that of the loadings as they stand. Each condition's loadings and effects are updated as one vector.
    centre, size = loadings.mean.mean(axis=0), loadings.squares.mean(axis=0) + 1e-6 * np.eye(rank)
    spread, nothing = size - np.outer(centre, centre) * (1 - 1 / count), np.zeros_like(on_loadings)
    tied, tied_divergence = _posterior(
        np.tile(centre, 2),
        np.block([[spread, spread], [spread, spread + tie * size]]),
        np.block([[on_loadings, nothing], [nothing, on_effects[:count]]]),
        np.hstack([loading_scores, effect_scores[:count]]),
        np.hstack([loadings.mean, effects.mean[:count]]),
    )
    free, free_divergence = _posterior(
        np.zeros(rank), _FREE_VARIANCE * np.eye(rank), on_effects[count:], effect_scores[count:], effects.mean[count:]
    )
    gap = np.hstack([-np.eye(rank), np.eye(rank)])
    tie = np.trace(np.linalg.solve(size, gap @ tied.squares.mean(axis=0) @ gap.T)) / rank
    effects = _Beliefs(*map(np.concatenate, zip(tied.part(slice(rank, None)), free, strict=True)))
    return tied.part(slice(rank)), effects, np.clip(tie, _TIGHTEST_TIE, _LOOSEST_TIE), tied_divergence + free_divergence


def _posterior(
    prior_mean: np.ndarray, prior: np.ndarray, information: np.ndarray, scores: np.ndarray, now: np.ndarray
) -> tuple[_Beliefs, float]:
    """A step from the means `now` towards normal posteriors, and their total divergence from the prior."""
    prior_precision = np.linalg.inv(prior)

    def step(rows: slice) -> tuple[_Beliefs, float]:
        covariance = np.linalg.inv(prior_precision + information[rows])
        best = (covariance @ (prior_precision @ prior_mean + scores[rows])[..., None])[..., 0]
        mean = now[rows] + _STEP * (best - now[rows])
        offsets = mean - prior_mean
        distance = np.sum(prior_precision * (offsets.T @ offsets + covariance.sum(axis=0))) - mean.size
        shrinkage = np.sum(np.linalg.slogdet(prior)[1] - np.linalg.slogdet(covariance)[1])
        return _Beliefs.of(mean, covariance), (distance + shrinkage) / 2

    beliefs, divergences = zip(*map_tasks(step, _in_tasks(len(now))), strict=True)
    return _Beliefs(*map(np.concatenate, zip(*beliefs, strict=True))), sum(divergences)
