"""Each association net of shared liability, and whether what is left is more than negligible by a standard error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from multimorbid.confidence import Z_95
from multimorbid.progression.liabilities.associations import Associations
from multimorbid.progression.liabilities.low_rank import LowRank
from multimorbid.progression.liabilities.rank import best_low_rank
from multimorbid.progression.liabilities.rotation import readable_rotation

_FEWEST_FOR_A_TREND = 20
_OUTLYING_ERRORS = 2.5
# A link takes the most liable out of those still at risk, so its ratio is a little lower among them than for any one
# person. The share lost is the variance of the child's liability times the link's excess risk, which is about this.
_EXCESS_RISK = 0.1
# Of two conditions found at one visit, the child may be dated first, which raises the rate without the parent.
# That takes about this share off a link where visits are yearly, and nothing where onsets are dated exactly.
_SCRAMBLED_SHARE = 0.04


@dataclass(frozen=True, eq=False)
class Decomposition:
    """What is not about liabilities is transitions × parents."""

    loadings: np.ndarray
    """Parents × liabilities."""
    effects: np.ndarray
    """Transitions × liabilities. A pair's shared log ratio is the product of its rows here and in `loadings`."""
    large: np.ndarray
    """Whether the association itself, over some span, is more than negligible."""
    specific: np.ndarray
    span: np.ndarray
    """The longest span over which the pair is specific, or else the last."""
    net: np.ndarray
    """The log ratio over that span, less its shared part."""
    error: np.ndarray


def decompose(
    associations: Associations,
    negligible: float = 1.1,
    false_share: float = 0.025,
    most: int = 20,
    candidates: np.ndarray | bool = True,
) -> Decomposition:
    """There are at `most` so many liabilities. All pairs are evidence about them, but only `candidates` are tested.

    A pair is specific if its net ratio differs from 1 at a false discovery rate of `false_share`, and its interval
    lies beyond `negligible` or the inverse. The first guards against chance, the second against the size of a cohort.
    """
    rough = best_low_rank(associations.pairs(0.0), min(most, 1))
    fit = best_low_rank(associations.pairs(rough.shared), most)
    spans, bound = len(associations.observed), np.log(negligible)
    excess, misfit = np.zeros((2, *associations.observed.shape))
    for span in range(spans - 1):
        excess[span], misfit[span] = _early_excess(associations, fit, span)
    gross = associations.log_ratios - excess - _general_dip(associations, fit)
    net = gross - fit.shared
    attenuation = (_SCRAMBLED_SHARE + _EXCESS_RISK * (fit.effects**2).sum(axis=1, keepdims=True)) * net
    doubt = fit.shared_variance + misfit
    error = np.sqrt(associations.errors**2 + doubt + attenuation**2)

    # A ratio nearer 1 than shared liability predicts is no link, however sure the difference.
    is_large = np.abs(gross) - associations.errors > bound
    stands_out = candidates & is_large & (np.sign(gross) * net - Z_95 * error > bound)
    p_values = np.where(stands_out, spans * _p_values(net, associations, doubt), 1.0).clip(max=1)
    least, tested = p_values.min(axis=0), np.isfinite(associations.expected[-1])
    specific = np.zeros(least.shape, bool)
    specific[tested] = false_discovery_control(least[tested]) <= false_share
    specific &= stands_out.any(axis=0)

    passes = np.where(specific, p_values <= least[specific].max(initial=0.0), is_large & (not fit.loadings.size))
    span, rotation = spans - 1 - passes[::-1].argmax(axis=0), readable_rotation(fit.loadings)
    net, error = (np.take_along_axis(values, span[None], axis=0)[0] for values in (net, error))
    return Decomposition(
        fit.loadings @ rotation, fit.effects @ rotation, is_large.any(axis=0), specific, span, net, error
    )


def _p_values(net: np.ndarray, associations: Associations, doubt: np.ndarray) -> np.ndarray:
    """The Poisson part of the variance is by the deviance, since Wald's test overstates a few events."""
    net = np.where(np.abs(net) < 1e-3, 1e-3, net)
    poisson = net**2 / (2 * np.maximum(associations.observed, 0.5) * (net + np.expm1(-net)))
    return 2 * ndtr(-np.abs(net) / np.sqrt(poisson + associations.reference_variance + doubt))


def _general_dip(associations: Associations, fit: LowRank) -> np.ndarray:
    """Visits draw diagnoses into the first window, which leaves all onsets a little low. No loading can say so."""
    pairs = associations.pairs(fit.shared)
    left = (pairs.log_ratio - fit.shared[pairs.row, pairs.parent])[pairs.row < pairs.shape[1]]
    dip = min(np.median(left), 0.0) if len(left) >= _FEWEST_FOR_A_TREND else 0.0
    return dip * (np.arange(pairs.shape[0]) < pairs.shape[1])[:, None]


def _early_excess(associations: Associations, fit: LowRank, span: int) -> tuple[np.ndarray, np.ndarray]:
    """By how much pairs in general are higher over an early span than overall, and the variance of that.

    Visits and work-ups move all pairs alike, and a recent diagnosis may say more about a liability than an old one.
    So it is a line in the shared log ratio. Onsets have one, and other transitions another.
    """
    pairs = associations.pairs(fit.shared, span)
    cells, whole = (pairs.row, pairs.parent), associations.observed[-1] + 0.5
    gaps = pairs.log_ratio - np.log(whole[cells] / associations.expected[-1][cells])
    share = associations.expected[span][cells] / associations.expected[-1][cells]
    variances = (pairs.variance - associations.reference_variance[cells]) * np.maximum(1 - share, 0.01)
    excess, misfit = np.zeros((2, *pairs.shape))
    is_onset = np.arange(pairs.shape[0]) < pairs.shape[1]
    for rows in (is_onset, ~is_onset):
        if (among := rows[pairs.row]).sum() >= _FEWEST_FOR_A_TREND:
            level, slope, misfit[rows] = _robust_line(fit.shared[cells][among], gaps[among], variances[among])
            excess[rows] = level + slope * fit.shared[rows]
    return excess, misfit


def _robust_line(x: np.ndarray, y: np.ndarray, variances: np.ndarray) -> tuple[float, float, float]:
    """Intercept, slope and the variance left over, from the points that lie near the line."""
    design, line = np.column_stack([np.ones(len(x)), x]), np.array([np.median(y), 0.0])
    misfit = np.median((y - line[0]) ** 2)
    for _ in range(10):
        squares, total = (y - design @ line) ** 2, variances + misfit
        weights = (squares <= _OUTLYING_ERRORS**2 * total) / total
        line = np.linalg.solve(design.T * weights @ design + np.eye(2), design.T * weights @ y)
        misfit = max(np.average(squares - variances, weights=weights**2), 0.0)
    return line[0], line[1], misfit
