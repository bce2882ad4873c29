"""Log hazard ratios as a low-rank part, from unseen liabilities, and a few specific links that stand out from it.

The ratio of parent j for transition t is effects[t] · loadings[j] + misfit + sampling error, unless the pair is a link.
An onset's effects are tied by a prior to its own condition's loadings, which makes the low-rank part nearly symmetric,
so that it cannot take up a hub. Other transitions have free effects. It is fitted by variational Bayes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr, expit

# A link's log ratio has a Student-t prior with 3 degrees of freedom, of this centre and scale.
_LINK_CENTRE, _LINK_SCALE = 0.4, 0.5
_MOST_LINKS = 0.3  # Of the pairs. Were links near half, they could change places with the shared part.
_LOOSEST_TIE = 0.25  # Of the loadings' mean square. Any looser, and a hub with its children would pass for a liability.
_TIGHTEST_TIE = 1e-3
_FREE_VARIANCE = 1.0
_FIRST_MISFIT = 0.1
_STEP = 0.6  # Both factors of a product move at once, so whole steps would overshoot.
_MOST_SWEEPS = 100
_SETTLED = 0.001
_MOST_LEVERAGE = 0.95


@dataclass(frozen=True, eq=False)
class Pairs:
    """The known cells, row by row, of a matrix of transitions × parents whose first rows are the parents' onsets."""

    row: np.ndarray
    parent: np.ndarray
    log_ratio: np.ndarray
    variance: np.ndarray
    shape: tuple[int, int]

    def matrix(self, values: np.ndarray) -> np.ndarray:
        matrix = np.zeros(self.shape)
        matrix[self.row, self.parent] = values
        return matrix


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


class _Beliefs(NamedTuple):
    """Independent normal distributions of the rows of a matrix."""

    mean: np.ndarray
    squares: np.ndarray
    """Each row's expected outer product with itself."""

    @classmethod
    def of(cls, mean: np.ndarray, covariance: np.ndarray | float = 0.0) -> Self:
        return cls(mean, mean[:, :, None] * mean[:, None, :] + covariance)

    @property
    def flat_squares(self) -> np.ndarray:
        return self.squares.reshape(len(self.mean), -1)

    def part(self, columns: slice) -> "_Beliefs":
        return _Beliefs(self.mean[:, columns], self.squares[:, columns, columns])


def fit_low_rank(pairs: Pairs, first_loadings: np.ndarray, first_effects: np.ndarray) -> LowRank:
    """From a start with as many columns as there are liabilities, which may be none."""
    loadings, effects, rank = _Beliefs.of(first_loadings), _Beliefs.of(first_effects), first_loadings.shape[1]
    misfit, links, tie, divergence, evidence = _FIRST_MISFIT**2, 0.05, _LOOSEST_TIE / 2, 0.0, -np.inf
    cells, weight = (pairs.row, pairs.parent), np.zeros(len(pairs.row))
    for sweep in range(_MOST_SWEEPS):
        fitted = effects.mean @ loadings.mean.T
        doubts = np.maximum(effects.flat_squares @ loadings.flat_squares.T - fitted**2, 0)
        residual, doubt, noise = pairs.log_ratio - fitted[cells], doubts[cells], pairs.variance + misfit

        # A pair is judged by what the others predict: else a link that the fit had bent towards would stay hidden.
        from_others = np.maximum(1 - weight * doubt, 1 - _MOST_LEVERAGE)
        left_out, left_out_doubt = residual / from_others, doubt / from_others
        as_ordinary = np.log1p(-links) + _log_normal(left_out**2, noise + left_out_doubt)
        ordinary = expit(as_ordinary - np.log(links) - _log_link_density(left_out, pairs.variance + left_out_doubt))

        earlier = evidence
        evidence = -divergence + np.sum(
            ordinary * (np.log1p(-links) + _log_normal(residual**2 + doubt, noise))
            + (1 - ordinary) * (np.log(links) + _log_link_density(residual, pairs.variance + doubt))
            + entr(ordinary)
            + entr(1 - ordinary)
        )
        if sweep > 2 and abs(evidence - earlier) <= _SETTLED * np.sqrt(len(weight)):
            break

        links = min((np.sum(1 - ordinary) + 1) / (len(ordinary) + 20), _MOST_LINKS)
        trust = ordinary / (noise + left_out_doubt) ** 2
        misfit = max(trust @ (left_out**2 - left_out_doubt - pairs.variance) / max(trust.sum(), 1e-300), misfit / 2)
        weight += (_STEP if sweep else 1) * (ordinary / (pairs.variance + misfit) - weight)
        if rank:
            loadings, effects, tie, divergence = _updated(pairs, weight, loadings, effects, tie)
    fitted[cells], doubts[cells] = pairs.log_ratio - left_out, left_out_doubt
    return LowRank(loadings.mean, effects.mean, fitted, doubts + misfit * (rank > 0), evidence)


def _updated(
    pairs: Pairs, weight: np.ndarray, loadings: _Beliefs, effects: _Beliefs, tie: float
) -> tuple[_Beliefs, _Beliefs, float, float]:
    """One step for the loadings, the effects and the looseness of their tie, and their divergence from the prior."""
    count, rank = loadings.mean.shape
    weights, weighted = pairs.matrix(weight), pairs.matrix(weight * pairs.log_ratio)
    on_loadings = (weights.T @ effects.flat_squares).reshape(-1, rank, rank)
    on_effects = (weights @ loadings.flat_squares).reshape(-1, rank, rank)
    loading_scores, effect_scores = weighted.T @ effects.mean, weighted @ loadings.mean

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
    covariance = np.linalg.inv(prior_precision + information)
    mean = now + _STEP * ((covariance @ (prior_precision @ prior_mean + scores)[..., None])[..., 0] - now)
    distance = np.sum(prior_precision * _Beliefs.of(mean - prior_mean, covariance).squares) - mean.size
    shrinkage = np.sum(np.linalg.slogdet(prior)[1] - np.linalg.slogdet(covariance)[1])
    return _Beliefs.of(mean, covariance), (distance + shrinkage) / 2


def _log_normal(square: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return -(square / variance + np.log(2 * np.pi * variance)) / 2


def _log_link_density(net: np.ndarray, variance: np.ndarray) -> np.ndarray:
    width = 3 * (_LINK_SCALE**2 + variance)
    return np.log(2 / np.pi) - np.log(width) / 2 - 2 * np.log1p((net - _LINK_CENTRE) ** 2 / width)
