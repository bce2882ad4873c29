"""The kernel of exact inference. `joint.JointProcess` describes its arguments."""

import numpy as np

from multimorbid.compute import kernel
from multimorbid.network import FASTEST_RATE
from multimorbid.network.transitions import transition_of
from multimorbid.network.uniformisation import MARGIN, MOST_JUMPS, MOST_TERMS, jump, poisson_weights


@kernel()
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
    work, weights = np.zeros((2, states + 2 * MARGIN)), np.empty(MOST_TERMS)
    for person in range(len(chains)):
        for step in steps:
            for stage in range(len(blend)):
                fastest = _fill_rates(
                    low[person, step], high[person, step], fixed[phase[step]], blend[stage], backward, flow, exits
                )
                jumps = fastest * widths[step] / len(blend)
                pieces = int(np.ceil(jumps / MOST_JUMPS))
                for chain in chosen:
                    vector, bar = chains[person, chain], int(barred[chain])
                    for _ in range(pieces):
                        _uniformise(vector, bar, backward, flow, exits, fastest, jumps / pieces, work, weights)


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


@kernel()
def _uniformise(
    vector: np.ndarray,
    barred: int,
    backward: bool,
    flow: np.ndarray,
    exits: np.ndarray,
    fastest: float,
    jumps: float,
    work: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add up the vector after 0, 1, 2… jumps at the `fastest` rate, each weighted by its Poisson chance."""
    living, dead, dying = vector[0], vector[1], exits[1]
    terms, interval = poisson_weights(jumps, 1, weights), 1 / fastest
    beyond = 1 - weights[0]  # The chance of more jumps than have been taken.
    for state in range(len(living)):
        work[0, MARGIN + state] = living[state]
        living[state] *= weights[0]
    for taken in range(1, terms):
        jump(flow, exits[0], interval, barred, work[~taken & 1], work[taken & 1])
        old, new = work[~taken & 1, MARGIN:], work[taken & 1, MARGIN:]
        if backward:
            for state in range(len(living)):
                new[state] += 0.0 if state & barred else interval * dying[state] * dead[state]
        else:
            for state in range(len(living)):
                dead[state] += 0.0 if state & barred else beyond * interval * dying[state] * old[state]
        for state in range(len(living)):
            living[state] += weights[taken] * new[state]
        beyond -= weights[taken]
