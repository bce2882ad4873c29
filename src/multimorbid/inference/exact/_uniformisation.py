"""The kernel of exact inference. `joint.JointProcess` describes its arguments."""

import numpy as np

from multimorbid.compute import kernel
from multimorbid.network import FASTEST_RATE
from multimorbid.network.transitions import transition_of

_TOLERANCE = 1e-11
_MOST_JUMPS = 500.0  # Past this the Poisson weight of no jumps underflows.
_BLOCK = 256  # States that are updated together.


@kernel(vectorise=True)
def advance(
    chains: np.ndarray,
    barred: np.ndarray,
    chosen: np.ndarray,
    steps: np.ndarray,
    backward: bool,
    low: np.ndarray,
    high: np.ndarray,
    fixed: np.ndarray,
    phase: np.ndarray,
    blend: np.ndarray,
    widths: np.ndarray,
) -> None:
    """Carry the `chosen` of people × chains × 2 × states over `steps` by uniformisation, in place."""
    states, count = chains.shape[3], low.shape[4] // 2
    flow, exits = np.empty((count, states)), np.empty((2, states))
    work, change = np.zeros((2, states + 2 * _BLOCK)), np.empty(_BLOCK)
    for person in range(len(chains)):
        for step in steps:
            for stage in range(len(blend)):
                fastest = _fill_rates(
                    low[person, step], high[person, step], fixed[phase[step]], blend[stage], backward, flow, exits
                )
                jumps = fastest * widths[step] / len(blend)
                pieces = int(np.ceil(jumps / _MOST_JUMPS))
                for chain in chosen:
                    vector, bar = chains[person, chain], np.uint64(barred[chain])
                    for _ in range(pieces):
                        _uniformise(vector, bar, backward, flow, exits, fastest, jumps / pieces, work, change)


@kernel()
def _fill_rates(
    low: np.ndarray,
    high: np.ndarray,
    fixed: np.ndarray,
    blend: np.ndarray,
    backward: bool,
    flow: np.ndarray,
    exits: np.ndarray,
) -> float:
    """Fill the rates into (backward: out of) each state, and its total and death rates. Returns the largest total."""
    count, states = flow.shape
    fastest = 0.0
    for state in range(states):
        upper = state // low.shape[1]
        lower = state - upper * low.shape[1]
        total = 0.0
        for condition in range(count + 1):
            transition = transition_of(condition, state >> condition & 1, count)
            rate = blend[0] * low[0, lower, transition] * high[0, upper, transition]
            if len(blend) == 2:
                rate += blend[1] * low[1, lower, transition] * high[1, upper, transition]
            rate = min(max(rate * fixed[min(state, len(fixed) - 1), transition], 0.0), FASTEST_RATE)
            total += rate
            if condition == count:
                exits[1, state] = rate
            else:
                flow[condition, state if backward else state ^ 1 << condition] = rate
        exits[0, state] = total
        fastest = max(fastest, total)
    return fastest


@kernel(vectorise=True)
def _uniformise(
    vector: np.ndarray,
    barred: np.uint64,
    backward: bool,
    flow: np.ndarray,
    exits: np.ndarray,
    fastest: float,
    jumps: float,
    work: np.ndarray,
    change: np.ndarray,
) -> None:
    """Add up the vector after 0, 1, 2… jumps at the `fastest` rate, each weighted by its Poisson chance."""
    count, states = flow.shape
    # Unsigned indices need no check for wrapping round, which lets the loops vectorise.
    block, margin = np.uint64(min(states, _BLOCK)), np.uint64(_BLOCK)
    weight, interval = np.exp(-jumps), 1 / fastest
    beyond = 1.0 - weight  # The chance of more jumps than have been taken.
    for state in range(states):
        work[0, _BLOCK + state], work[1, _BLOCK + state] = vector[0, state], 0.0
        vector[0, state] *= weight
    taken = 0
    while beyond > _TOLERANCE:
        old, new = work[taken & 1], work[~taken & 1]
        taken += 1
        weight *= jumps / taken
        for first in range(np.uint64(0), np.uint64(states), block):
            if first & barred:
                continue
            here = margin + first
            for at in range(block):
                change[at] = -exits[0, first + at] * old[here + at]
            for condition in range(count):
                bit = np.uint64(1 << condition)
                if bit >= block:
                    there = margin + (first ^ bit)
                    for at in range(block):
                        change[at] += flow[condition, first + at] * old[there + at]
                else:
                    for at in range(block):
                        below, above = old[here - bit + at], old[here + bit + at]
                        change[at] += flow[condition, first + at] * (below if at & bit else above)
            if backward:
                for at in range(block):
                    change[at] += exits[1, first + at] * vector[1, first + at]
            else:
                for at in range(block):
                    vector[1, first + at] += beyond * interval * exits[1, first + at] * old[here + at]
            for at in range(block):
                moved = old[here + at] + change[at] * interval
                new[here + at] = moved = 0.0 if at & barred else moved
                vector[0, first + at] += weight * moved
        beyond -= weight
