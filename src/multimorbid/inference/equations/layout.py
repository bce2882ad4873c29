"""A network's terms as the equations use them. Outcomes are the conditions and then death.

Stages are here in order of time: each window, and then long-standing. A *lift* is the ratio by which those who have a
new condition have a higher rate through the scores: by its own weights, and because they have more of the others.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from multimorbid.inference.equations.deaths import DeathTerms, death_terms
from multimorbid.inference.equations.edges import EdgeTerms, edge_terms
from multimorbid.inference.equations.scores import ScoreTerms, score_terms
from multimorbid.inference.equations.uncertainty import Uncertainty, uncertainty_of
from multimorbid.inference.wiring import plain, wiring_of
from multimorbid.network import Network
from multimorbid.network.windows import FIRST_WINDOW, LONG_STANDING

_ROUNDING = 0.05  # A saved model's weights have two decimals.


def suits_equations(network: Network) -> bool:
    """They need lasting conditions, and scores to which a recent onset adds the same, whatever the condition."""
    weights = network.scores.weights
    excess = weights[..., FIRST_WINDOW:] - weights[..., [LONG_STANDING]]
    return not (network.remits or len(network.interactions) or (np.ptp(excess, axis=1) > _ROUNDING).any())


class Layout(NamedTuple):
    bounds: np.ndarray
    """The years since onset at which each stage begins, and then infinity."""
    baseline: np.ndarray
    """Outcomes × the baseline's columns."""
    scores: ScoreTerms
    edges: EdgeTerms
    deaths: DeathTerms
    uncertainty: Uncertainty


_layouts: WeakKeyDictionary[Network, Layout] = WeakKeyDictionary()


def layout_of(network: Network) -> Layout:
    """Kept while the network is, as each chunk of people needs it."""
    if network not in _layouts:
        wiring, windows = wiring_of(network), network.windows if network.timed.any() else ()
        stages = [*range(FIRST_WINDOW, FIRST_WINDOW + len(windows)), LONG_STANDING]
        bounds = np.array([0.0, *windows, np.inf])
        scores = score_terms(wiring.score_weights[stages], wiring.by_score.T, bounds)
        edges = edge_terms(wiring, stages, scores)
        _layouts[network] = Layout(
            bounds,
            plain(network.baseline.coefficients[wiring.columns]),
            scores,
            edges,
            death_terms(edges, scores, bounds),
            uncertainty_of(network, wiring, edges),
        )
    return _layouts[network]
