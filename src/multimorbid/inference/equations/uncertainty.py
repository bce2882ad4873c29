"""Standard errors of risks by the delta method, from those of each outcome's own rate and of the rate of death.

It leaves out what reaches a risk through the rates of other conditions, which is little where there are many.
"""

import numpy as np

from multimorbid.inference.wiring import Wiring, plain
from multimorbid.network import Network


class Uncertainty:
    def __init__(self, network: Network, wiring: Wiring, parent: np.ndarray, early: np.ndarray) -> None:
        self._parent, self._early = parent, early.T[..., None]
        shared = network.baseline.coefficients.shape[1] + network.scores.coefficients.shape[1]
        self._width = width = network.parents.coefficients.shape[1]
        self._roots, self._of_fatality = {}, np.zeros((len(network.conditions), 1), np.float32)
        for outcome, transition in enumerate(wiring.columns):
            if (root := network.uncertainty.get(transition)) is not None:
                edges = np.flatnonzero(wiring.column == outcome)
                edges = edges[np.argsort(wiring.edges[edges])]
                rows = np.append(np.arange(shared), shared + edges[:, None] * width + np.arange(width))
                self._roots[outcome] = rows[: len(root)], plain(root.T)
                if transition == network.numbering.death:
                    variances = (root[shared::width] ** 2).sum(axis=1)
                    self._of_fatality[parent[edges[: len(variances)]], 0] = variances

    def of_log_rates(
        self, shared: np.ndarray, modifiers: np.ndarray, log_ratios: np.ndarray, stock: np.ndarray, free: np.ndarray
    ) -> np.ndarray:
        """Outcomes × people. `shared` has the baseline's columns and the scores.

        An edge's coefficients count by the share of its child's rate that comes from those who have its parent.
        """
        people, windows = free.shape[1], stock.shape[1] - 1
        by_stage = stock[self._parent] * self._early
        total = by_stage.sum(axis=1)
        scale = 1 / (free[self._parent] * np.exp(-log_ratios) + total + 1e-20)
        slopes = np.zeros((len(shared) + len(total) * self._width, people), np.float32)
        slopes[: len(shared)], by_edge = shared, slopes[len(shared) :].reshape(len(total), self._width, people)
        np.multiply((total * scale)[:, None], modifiers, out=by_edge[:, : len(modifiers)])
        np.multiply(by_stage[:, :windows], scale[:, None], out=by_edge[:, len(modifiers) : len(modifiers) + windows])
        variances = np.zeros((len(free) + 1, people), np.float32)
        for outcome, (rows, root) in self._roots.items():
            parts = root @ slopes[rows]
            np.einsum("ip,ip->p", parts, parts, out=variances[outcome])
        return np.sqrt(variances)

    def of_log_odds(
        self, spread: np.ndarray, ever: np.ndarray, free: np.ndarray, alive: np.ndarray, held: np.ndarray
    ) -> np.ndarray:
        """present and ever, 2 × outcomes × people. `spread` is each step's risk times its `of_log_rates`, summed."""
        ever = np.clip(ever, 1e-20, 1 - 1e-6)
        own, hazard = np.square(spread / ever), -np.log(np.maximum(alive, 1e-20))
        # A new condition comes on average half way, so half the hazard of death precedes it.
        before = own + np.square(hazard / 2) * own[-1]
        present = np.clip((1 - free) * alive, 1e-20, ever[:-1])
        after = np.log(ever[:-1] / present)
        with_it = own[:-1] + np.square(hazard / 2 + after) * own[-1] + np.square(after) * self._of_fatality
        # From the log of a cumulative hazard to the log odds, to second order.
        errors = np.sqrt([np.vstack([with_it, own[-1]]), before]) * (1 + ever * (0.5 + ever))
        errors[:, -1] = np.sqrt(own[-1]) * hazard / ever[-1]
        np.copyto(errors[0], errors[0, -1].copy(), where=held)
        return errors
