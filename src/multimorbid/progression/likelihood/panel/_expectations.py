"""Forward and backward through the joint process: the likelihood, and the expected changes and times."""

from typing import NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.network.uniformisation import MARGIN, MOST_TERMS, jump, poisson_weights
from multimorbid.progression.likelihood.panel.chains import Chains


class _Scratch(NamedTuple):
    reached: np.ndarray
    """For each leg of a chain, the distribution at its start."""
    scales: np.ndarray
    powers: np.ndarray
    """One leg's starting distribution after each number of jumps, with margins."""
    poisson: np.ndarray
    inflow: np.ndarray
    leaving: np.ndarray
    vectors: np.ndarray
    ahead: np.ndarray
    """Two vectors with margins, for the likelihood of what follows."""


def expectations(
    chains: Chains, rates: np.ndarray, prior: np.ndarray, rows: int, separately: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood, the expected changes (rows × (nodes and death) × states) and years (rows × states).

    `rates` is profiles × (nodes and death) × states, and `prior` weighs the states that a first visit leaves open.
    A row is a profile, with the endings weighted; or `separately`, one leg of one ending, unweighted.
    """
    states, longest = len(prior), np.diff(chains.leg_offsets).max()
    changes, years = np.zeros((rows, *rates.shape[1:])), np.zeros((rows, states))
    scratch = _Scratch(
        reached=np.empty((longest + 1, states)),
        scales=np.empty(longest + 1),
        powers=np.zeros((MOST_TERMS, states + 2 * MARGIN)),
        poisson=np.empty(MOST_TERMS),
        inflow=np.empty((rates.shape[1] - 1, states)),
        leaving=np.empty(states),
        vectors=np.empty((2, states)),
        ahead=np.zeros((2, states + 2 * MARGIN)),
    )
    return _expect(chains, rates, prior, separately, scratch, changes, years), changes, years


@kernel()
def _forward(rates: np.ndarray, years: float, scratch: _Scratch, leg: int) -> tuple[int, float]:
    """Carry one leg's starting distribution to its end, keeping it after each number of jumps."""
    reached, _, powers, poisson, inflow, leaving, _, _ = scratch
    nodes, states = inflow.shape
    fastest = 1e-12
    for state in range(states):
        leaving[state] = rates[nodes, state]
        for node in range(nodes):
            leaving[state] += rates[node, state]
            inflow[node, state ^ 1 << node] = rates[node, state]
        fastest = max(fastest, leaving[state])
    terms = poisson_weights(fastest * years, nodes + 3, poisson)  # Enough for every condition to change.
    for state in range(states):
        powers[0, MARGIN + state] = reached[leg, state]
        reached[leg + 1, state] = poisson[0] * reached[leg, state]
    for term in range(1, terms):
        jump(inflow, leaving, 1 / fastest, 0, powers[term - 1], powers[term])
        for state in range(states):
            reached[leg + 1, state] += poisson[term] * powers[term, MARGIN + state]
    return terms, fastest


@kernel()
def _backward(
    rates: np.ndarray, terms: int, fastest: float, scratch: _Scratch, changes: np.ndarray, years: np.ndarray
) -> None:
    """Carry the likelihood of what follows from a leg's end to its start, adding up the leg's expectations."""
    _, _, powers, poisson, inflow, leaving, vectors, ahead = scratch
    (nodes, states), interval, margin = inflow.shape, 1 / fastest, np.uint64(MARGIN)
    for state in range(states):
        ahead[(terms - 1) & 1, MARGIN + state] = poisson[terms - 1] * vectors[0, state]
    for term in range(terms - 2, -1, -1):
        later, now = ahead[~term & 1], ahead[term & 1]
        jump(rates[:nodes], leaving, interval, 0, later, now)
        for state in range(np.uint64(states)):
            now[margin + state] += poisson[term] * vectors[0, state]
            years[state] += powers[term, margin + state] * interval * later[margin + state]
        for node in range(nodes):
            bit = np.uint64(1 << node)
            for state in range(np.uint64(states)):
                below, above = later[margin - bit + state], later[margin + bit + state]
                moves = interval * rates[node, state] * (below if state & bit else above)
                changes[node, state] += powers[term, margin + state] * moves
    for state in range(states):
        vectors[0, state] = ahead[0, MARGIN + state]


@kernel()
def _expect(
    chains: Chains,
    rates: np.ndarray,
    prior: np.ndarray,
    separately: bool,
    scratch: _Scratch,
    changes: np.ndarray,
    years: np.ndarray,
) -> float:
    leg_offsets, evidence, spans, profile, ending_offsets, endings, weight = chains
    reached, scales, vectors = scratch.reached, scratch.scales, scratch.vectors
    death, states = rates.shape[1] - 1, len(prior)
    log_likelihood, written = 0.0, 0
    for chain in range(len(leg_offsets) - 1):
        first, legs = leg_offsets[chain], leg_offsets[chain + 1] - leg_offsets[chain]
        terms, fastest, log_scale = 0, 0.0, 0.0
        for leg in range(legs):
            known, value, scale = evidence[first + leg, 0], evidence[first + leg, 1], 1e-300
            for state in range(states):
                reached[leg, state] = (reached[leg, state] if leg else prior[state]) * (state & known == value)
                scale += reached[leg, state]
            for state in range(states):
                reached[leg, state] /= scale
            scales[leg] = scale
            log_scale += np.log(scale) if leg else 0.0
            terms, fastest = _forward(rates[profile[first + leg]], spans[first + leg], scratch, leg)

        last, fresh = profile[first + legs - 1], True
        for ending in range(ending_offsets[chain], ending_offsets[chain + 1]):
            known, value, dies, chance = endings[ending, 0], endings[ending, 1], endings[ending, 2], 1e-300
            for state in range(states):
                vectors[1, state] = (state & known == value) * (rates[last, death, state] if dies else 1.0)
                chance += reached[legs, state] * vectors[1, state]
            log_likelihood += weight[ending] * (log_scale + np.log(chance))
            share, row = (1.0 if separately else weight[ending]) / chance, written + legs - 1 if separately else last
            for state in range(states):
                vectors[0, state] = share * vectors[1, state] + (0.0 if fresh else vectors[0, state])
                changes[row, death, state] += dies * share * reached[legs, state] * vectors[1, state]
            fresh = separately
            if separately or ending + 1 == ending_offsets[chain + 1]:
                for leg in range(legs - 1, -1, -1):
                    if legs > 1:
                        for state in range(states):
                            vectors[1, state] = reached[leg + 1, state]
                        terms, fastest = _forward(rates[profile[first + leg]], spans[first + leg], scratch, leg)
                        for state in range(states):
                            reached[leg + 1, state] = vectors[1, state]
                    row = written + leg if separately else profile[first + leg]
                    _backward(rates[profile[first + leg]], terms, fastest, scratch, changes[row], years[row])
                    known, value = evidence[first + leg, 0], evidence[first + leg, 1]
                    for state in range(states):
                        vectors[0, state] *= (state & known == value) / scales[leg]
                written += legs
    return log_likelihood
