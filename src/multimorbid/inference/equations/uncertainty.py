"""Standard errors of risks by the delta method, from those of each outcome's own rate and of the rate of death.

It leaves out what reaches a risk through the rates of other conditions, which is little where there are many.
"""

import numpy as np

from multimorbid.compute import kernel
from multimorbid.inference._elementary import exp
from multimorbid.inference.wiring import Wiring
from multimorbid.network import Network


class Uncertainty:
    def __init__(self, network: Network, wiring: Wiring, parent: np.ndarray, early: np.ndarray) -> None:
        shared = network.baseline.coefficients.shape[1] + network.scores.coefficients.shape[1]
        width, edges = network.parents.coefficients.shape[1], np.lexsort((wiring.edges, wiring.column))
        first = np.searchsorted(wiring.column[edges], np.arange(len(wiring.columns) + 1))
        roots = [np.zeros((size, size), np.float32) for size in shared + width * np.diff(first)]
        for root, transition in zip(roots, wiring.columns, strict=True):
            known = network.uncertainty.get(transition, root)
            root[: len(known), : len(known)] = known.T
        self._terms = np.concatenate([root.ravel() for root in roots]), first, edges, parent, early, width
        self._of_fatality = np.zeros((len(network.conditions), 1), np.float32)
        self._of_fatality[parent[edges[first[-2] :]], 0] = np.square(roots[-1][:, shared::width]).sum(axis=0)

    def of_log_rates(
        self, shared: np.ndarray, modifiers: np.ndarray, log_ratios: np.ndarray, stock: np.ndarray, free: np.ndarray
    ) -> np.ndarray:
        """Outcomes × people. `shared` has the baseline's columns and the scores."""
        return np.sqrt(_variances(*self._terms, shared, modifiers, log_ratios, stock, free))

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


@kernel(vectorise=True)
def _variances(
    roots: np.ndarray,
    first: np.ndarray,
    edges: np.ndarray,
    parent: np.ndarray,
    early: np.ndarray,
    width: int,
    shared: np.ndarray,
    modifiers: np.ndarray,
    log_ratios: np.ndarray,
    stock: np.ndarray,
    free: np.ndarray,
) -> np.ndarray:
    """An edge's coefficients count by the share of its child's rate that comes from those who have its parent."""
    people, stages, done = free.shape[1], len(early), 0
    slopes = np.zeros((len(shared) + width * np.max(first[1:] - first[:-1]), people), np.float32)
    variances = np.zeros((len(first) - 1, people), np.float32)
    total, scale = np.empty(people, np.float32), np.empty(people, np.float32)
    for row in range(len(shared)):
        for person in range(people):
            slopes[row, person] = shared[row, person]
    for outcome in range(len(variances)):
        size = len(shared)
        for edge in edges[first[outcome] : first[outcome + 1]]:
            held, without, log_ratio, own = stock[parent[edge]], free[parent[edge]], log_ratios[edge], slopes[size:]
            total[:] = 0
            for stage in range(stages):
                ratio = early[stage, edge]
                for person in range(people):
                    total[person] += held[stage, person] * ratio
            for person in range(people):
                scale[person] = np.float32(1) / (
                    without[person] * exp(-log_ratio[person]) + total[person] + np.float32(1e-20)
                )
            for column in range(len(modifiers)):
                for person in range(people):
                    own[column, person] = total[person] * scale[person] * modifiers[column, person]
            for window in range(stages - 1):
                ratio, slope = early[window, edge], own[len(modifiers) + window]
                for person in range(people):
                    slope[person] = held[window, person] * ratio * scale[person]
            size += width
        parts = np.dot(roots[done : done + size * size].reshape(size, size), slopes[:size])
        for row in range(size):
            for person in range(people):
                variances[outcome, person] += parts[row, person] * parts[row, person]
        done += size * size
    return variances
