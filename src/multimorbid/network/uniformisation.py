"""The matrix exponential of the joint process, by uniformisation. A state has a bit for each condition.

With P = I + Q / Λ for the fastest total rate Λ, it is a Poisson mixture of powers of P, and a product with P is sparse.
"""

import numpy as np

from multimorbid.compute import kernel

MOST_JUMPS = 500.0
"""The largest Λ × years. Past about 700 the Poisson weight of no jumps underflows."""
MOST_TERMS = 800
MARGIN = 256
"""The zeros on each side of a vector of states, which let the loops look past its ends. It is also a block's length."""
_TOLERANCE = 1e-11


@kernel()
def poisson_weights(jumps: float, fewest: int, weights: np.ndarray) -> int:
    """Fill in the chances of 0, 1, 2… jumps until the rest are negligible, and return how many there are."""
    weights[0] = np.exp(-jumps)
    terms, beyond = 1, 1 - weights[0]
    while (beyond > _TOLERANCE or terms < fewest) and terms < len(weights):
        weights[terms] = weights[terms - 1] * jumps / terms
        terms, beyond = terms + 1, beyond - weights[terms]
    return terms


@kernel()
def jump(flow: np.ndarray, leaving: np.ndarray, interval: float, barred: int, old: np.ndarray, new: np.ndarray) -> None:
    """`new` = `old` after one jump of mean length `interval`, less the states that have a `barred` bit.

    `flow` is conditions × states: the rate into each state by that condition's change or, going backward, out of it.
    """
    conditions, states = flow.shape
    # Unsigned indices need no check for wrapping round, which lets the loops vectorise.
    block, bars = np.uint64(min(states, MARGIN)), np.uint64(barred)
    for first in range(np.uint64(0), np.uint64(states), block):
        here = np.uint64(MARGIN) + first
        for at in range(block):
            new[here + at] = -leaving[first + at] * old[here + at]
        for condition in range(0 if first & bars else conditions):
            bit = np.uint64(1 << condition)
            if bit >= block:
                there = np.uint64(MARGIN) + (first ^ bit)
                for at in range(block):
                    new[here + at] += flow[condition, first + at] * old[there + at]
            else:
                for at in range(block):
                    below, above = old[here - bit + at], old[here + bit + at]
                    new[here + at] += flow[condition, first + at] * (below if at & bit else above)
        for at in range(block):
            new[here + at] = 0.0 if (first + at) & bars else old[here + at] + new[here + at] * interval
