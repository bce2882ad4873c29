"""A network's terms as the equations use them. Outcomes are the conditions and then death."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from multimorbid.inference.equations.scores import ScoreModel
from multimorbid.inference.equations.uncertainty import Uncertainty
from multimorbid.inference.wiring import plain, wiring_of
from multimorbid.network import Network
from multimorbid.network.terms import damped
from multimorbid.network.windows import FIRST_WINDOW, LONG_STANDING

_SHORT_WINDOW = 0.5


def suits_equations(network: Network) -> bool:
    return not (network.remits or len(network.interactions))


class Layout:
    """Stages are here in order of time: each window, and then long-standing.

    A *lift* is the ratio by which having a condition raises an outcome's rate through the scores: by its own weights,
    and because those who get it have more of the others. Its logarithm is linear in the moments of the scores.
    """

    def __init__(self, network: Network) -> None:
        self.wiring = wiring = wiring_of(network)
        self.conditions, self.windows = len(network.conditions), network.windows if network.timed.any() else ()
        in_time = [*range(FIRST_WINDOW, FIRST_WINDOW + len(self.windows)), LONG_STANDING]
        self.stages, self.bounds = tuple(range(len(in_time))), np.array([0.0, *self.windows, np.inf])
        self.prepaid = np.float32(self.bounds[1] if self.bounds[1] <= _SHORT_WINDOW else 0)
        """The years of a short first window, whose deaths are taken off at onset so that any ratio can be borne."""
        self.baseline = plain(network.baseline.coefficients[wiring.columns])
        self.parent = np.repeat(np.arange(self.conditions), np.diff(wiring.first))
        self.early = plain(np.exp(wiring.excess[in_time]))
        """Stages × edges: what the lasting ratio is multiplied by."""
        self.opposite, self.triangles = _loops(self.parent, wiring.column.astype(int), self.conditions + 1)

        self.scores = scores = ScoreModel(wiring.score_weights[in_time], wiring.by_score.T, self.bounds)
        effects, weights = scores.effects, scores.weights[-1]
        self.variance = scores.on_pairs(effects, effects)
        children = effects[wiring.column]
        self.edge_lift = np.hstack([children * weights[self.parent], scores.on_pairs(children, effects[self.parent])])
        self.own_lift = effects * np.pad(weights, [(0, 1), (0, 0)])
        # What a recent onset adds to the scores is taken to be the same for every condition.
        self.stage_lift = plain(effects[:, None] * (scores.weights - weights).mean(axis=1))

        self.edge_drop = np.zeros((self.conditions, len(self.windows)))
        np.maximum.at(self.edge_drop, self.parent, np.abs(np.diff(wiring.excess[in_time].T)))
        self.score_drop = np.abs(np.diff(damped(scores.weights), axis=0) @ effects.T).max(axis=2).T
        """These two are conditions × windows: the most that a log rate changes by on leaving the window."""
        self.uncertainty = Uncertainty(network, wiring, self.parent, self.early)

        fatal = wiring.column == self.conditions
        direct = np.zeros((self.conditions, wiring.lasting.shape[1]), np.float32)
        direct[self.parent[fatal]] = wiring.lasting[fatal]
        self.fatal_excess = np.expm1(direct[:, 0])
        self.fatality = np.hstack([direct, weights * effects[-1], effects[:-1]])
        """Each condition's lasting log ratio for death, lift included."""
        self.fatal_early = np.ones((len(in_time), self.conditions), np.float32)
        self.fatal_early[:, self.parent[fatal]] = self.early[:, fatal]


_layouts: WeakKeyDictionary[Network, Layout] = WeakKeyDictionary()


def layout_of(network: Network) -> Layout:
    """Kept while the network is, as each chunk of people needs it."""
    if network not in _layouts:
        _layouts[network] = Layout(network)
    return _layouts[network]


def _loops(parent: np.ndarray, child: np.ndarray, outcomes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each edge, its reverse or −1; and for each a → b → c beside a → c, those three, in order of the second."""
    number = np.full((outcomes, outcomes), -1)
    number[parent, child] = edges = np.arange(len(parent))
    enters, leaves = (csr_array((np.ones(len(edges)), (edges, end)), (len(edges), outcomes)) for end in (child, parent))
    second, first = (leaves @ enters.T).nonzero()
    third = number[parent[first], child[second]]
    return number[child, parent], plain(np.column_stack([first, second, third])[third >= 0], np.int64)
