"""Forward and backward through the joint process by uniformisation: the likelihood, and expected changes and times.

With P = I + Q / Λ, the matrix exponential is a Poisson mixture of powers of P, so only sparse products are needed.
"""

import numpy as np

from multimorbid.compute import kernel
from multimorbid.progression.likelihood.panel.chains import Chains

MOST_JUMPS = 600.0
"""The largest Λ × years. Past about 700 the Poisson weights underflow."""
_MOST_TERMS = 800


def expectations(
    chains: Chains, rates: np.ndarray, prior: np.ndarray, rows: int, separately: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood, the expected changes (rows × (nodes and death) × states) and years (rows × states).

    `rates` is profiles × (nodes and death) × states, and `prior` weighs the states that a first visit leaves open.
    A row is a profile, with the endings weighted; or `separately`, one leg of one ending, unweighted.
    """
    states, longest = len(prior), np.diff(chains.leg_offsets).max()
    changes, years = np.zeros((rows, *rates.shape[1:])), np.zeros((rows, states))
    scratch = (
        np.empty((longest + 1, states)),
        np.empty(longest + 1),
        np.empty((_MOST_TERMS, states)),
        np.empty(_MOST_TERMS),
        np.empty((rates.shape[1], states)),
        np.empty((3, states)),
    )
    return _expect(chains, rates, prior, separately, scratch, changes, years), changes, years


@kernel()
def _forward(rates: np.ndarray, years: float, scratch: tuple, leg: int) -> tuple[int, float]:
    """Carry one leg's starting distribution to its end, keeping every power of P applied to it."""
    reached, _, powers, poisson, jumps, _ = scratch
    nodes, states = len(rates) - 1, rates.shape[1]
    fastest = 1e-12
    for state in range(states):
        leaving = 0.0
        for node in range(nodes + 1):
            leaving += rates[node, state]
        jumps[nodes, state], fastest = leaving, max(fastest, leaving)
    mean = fastest * years
    terms = int(mean + 6 * np.sqrt(mean)) + nodes + 3
    poisson[0] = np.exp(-mean)
    for state in range(states):
        for node in range(nodes):
            jumps[node, state] = rates[node, state] / fastest
        jumps[nodes, state] = 1 - jumps[nodes, state] / fastest
        powers[0, state] = reached[leg, state]
        reached[leg + 1, state] = poisson[0] * reached[leg, state]
    for term in range(1, terms):
        poisson[term] = poisson[term - 1] * mean / term
        for state in range(np.uint64(states)):
            mass = powers[term - 1, state] * jumps[nodes, state]
            for node in range(np.uint64(nodes)):
                source = state ^ (np.uint64(1) << node)
                mass += powers[term - 1, source] * jumps[node, source]
            powers[term, state] = mass
            reached[leg + 1, state] += poisson[term] * mass
    return terms, fastest


@kernel()
def _backward(terms: int, fastest: float, scratch: tuple, changes: np.ndarray, years: np.ndarray) -> None:
    """Carry the likelihood of what follows from a leg's end to its start, adding up the leg's expectations."""
    _, _, powers, poisson, jumps, vectors = scratch
    nodes, states = len(jumps) - 1, jumps.shape[1]
    for state in range(states):
        vectors[1, state] = poisson[terms - 1] * vectors[0, state]
    later, now = 1, 2
    for term in range(terms - 2, -1, -1):
        for state in range(np.uint64(states)):
            mass, stays = powers[term, state], vectors[later, state]
            years[state] += mass * stays / fastest
            value = poisson[term] * vectors[0, state] + jumps[nodes, state] * stays
            for node in range(np.uint64(nodes)):
                moves = jumps[node, state] * vectors[later, state ^ (np.uint64(1) << node)]
                changes[node, state] += mass * moves
                value += moves
            vectors[now, state] = value
        later, now = now, later
    for state in range(states):
        vectors[0, state] = vectors[later, state]


@kernel()
def _expect(
    chains: Chains,
    rates: np.ndarray,
    prior: np.ndarray,
    separately: bool,
    scratch: tuple,
    changes: np.ndarray,
    years: np.ndarray,
) -> float:
    leg_offsets, evidence, spans, profile, ending_offsets, endings, weight = chains
    reached, scales, _, _, _, vectors = scratch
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
                    _backward(terms, fastest, scratch, changes[row], years[row])
                    known, value = evidence[first + leg, 0], evidence[first + leg, 1]
                    for state in range(states):
                        vectors[0, state] *= (state & known == value) / scales[leg]
                written += legs
    return log_likelihood
