"""The chance that each pair is ordinary, with no link beyond its shared part."""

import numpy as np

from multimorbid.compute import kernel

# A link's log ratio has a Student-t prior with 3 degrees of freedom, of this centre and scale.
_LINK_CENTRE, _LINK_SCALE = 0.4, 0.5
_MOST_LEVERAGE = 0.95
_TINY = 1e-300


@kernel(inline=True)
def _link_density(net: float, variance: float) -> float:
    width = 3 * (_LINK_SCALE**2 + variance)
    return 2 / np.pi * width * np.sqrt(width) / (width + (net - _LINK_CENTRE) ** 2) ** 2


@kernel()
def weigh_pairs(
    misfit: float,
    links: float,
    log_ratios: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    fitted: np.ndarray,
    doubts: np.ndarray,
    ordinary: np.ndarray,
) -> tuple[float, float, float, float]:
    """All arrays are flat, and an unknown pair has an infinite variance. `links` is the share of pairs that are links.

    `fitted` and `doubts` come as the mean and the mean square of each shared part, and become the mean and the variance
    that the other pairs predict. Returns the pairs' part of the evidence, the links expected, and a weighted sum of
    misfits with its weight.
    """
    evidence = linked = misfits = trusted = 0.0
    for pair, variance in enumerate(variances):
        doubts[pair] = doubt = max(doubts[pair] - fitted[pair] ** 2, 0.0)
        if variance == np.inf:
            continue
        residual, noise = log_ratios[pair] - fitted[pair], variance + misfit

        # A pair is judged by what the others predict: else a link that the fit had bent towards would stay hidden.
        widening = 1 / max(1 - weights[pair] * doubt, 1 - _MOST_LEVERAGE)
        left_out, left_out_doubt = residual * widening, doubt * widening
        precision = 1 / (noise + left_out_doubt)
        as_ordinary = (1 - links) * np.exp(-(left_out**2) * precision / 2) * np.sqrt(precision / (2 * np.pi))
        as_link = links * _link_density(left_out, variance + left_out_doubt)
        ordinary[pair] = chance = as_ordinary / (as_ordinary + as_link)
        fitted[pair], doubts[pair] = log_ratios[pair] - left_out, left_out_doubt

        peak = (1 - links) / np.sqrt(2 * np.pi * noise)
        evidence += chance * (np.log(peak / (chance + _TINY)) - (residual**2 + doubt) / (2 * noise))
        evidence += (1 - chance) * np.log(links * _link_density(residual, variance + doubt) / (1 - chance + _TINY))
        linked += 1 - chance
        misfits += chance * precision**2 * (left_out**2 - left_out_doubt - variance)
        trusted += chance * precision**2
    return evidence, linked, misfits, trusted
