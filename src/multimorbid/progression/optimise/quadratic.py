"""The quadratic model of one block's log-likelihood, on which every penalised step and every fold is solved."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpotri

from multimorbid.progression.likelihood import Objective
from multimorbid.progression.optimise._fista import fista


class Block(NamedTuple):
    indices: slice
    """Its part of the vector of coefficients."""
    transitions: slice
    edges: slice
    free: np.ndarray
    """Within that part, the coefficients that the lasso leaves alone."""
    grouped: np.ndarray
    """The others, edge after edge."""


def blocks_of(objective: Objective) -> list[Block]:
    structure, blocks = objective.structure, []
    for first, last in pairwise(objective.blocks):
        start, stop = structure.starts[[first, last]]
        edges = slice(*structure.edge_starts[[first, last]])
        grouped = structure.edge_indices[edges][structure.tested[edges]] - start
        free = np.flatnonzero(np.bincount(grouped, minlength=stop - start) == 0)
        blocks.append(Block(slice(start, stop), slice(first, last), edges, free, grouped))
    return blocks


class GroupPenalty(NamedTuple):
    """Σ weight[e] ‖root[e] β[e]‖ over edges e."""

    weights: np.ndarray
    roots: dict[int, np.ndarray]
    """Those of each block, by its first edge."""

    def cost(self, block: Block, coefficients: np.ndarray) -> float:
        roots = self.roots[block.edges.start]
        groups = coefficients[block.indices][block.grouped].reshape(len(roots), -1, 1)
        return self.weights[block.edges] @ np.linalg.norm(roots @ groups, axis=(1, 2))


@dataclass(frozen=True, eq=False)
class Quadratic:
    block: Block
    hessian: np.ndarray
    """The information, with the prior's precision."""

    @cached_property
    def _cholesky(self) -> tuple[np.ndarray, bool]:
        return _factor(self.hessian)

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        return cho_solve(self._cholesky, gradient, check_finite=False)

    def covariance(self) -> np.ndarray:
        """It takes the place of the factor, which is as large and is seldom needed again."""
        covariance = _inverse(self._cholesky[0])
        del vars(self)["_cholesky"]
        return covariance

    @cached_property
    def profile(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse for the free coefficients, and how they follow the others."""
        rows = self.hessian[self.block.free]
        inverse = inverse_of(rows[:, self.block.free])
        return inverse, inverse @ rows[:, self.block.grouped]

    def left_for_edges(self) -> np.ndarray:
        """The information on the others, once the free coefficients have followed."""
        free, grouped = self.block.free, self.block.grouped
        left = self.hessian.take(grouped, 0).take(grouped, 1)
        left -= self.hessian[free][:, grouped].T @ self.profile[1]
        return left


class Lasso:
    """A quadratic model without its free coefficients, in coordinates x[e] = root[e] β[e] where the norms are plain."""

    def __init__(self, model: Quadratic, roots: np.ndarray) -> None:
        self.model, self.roots, self.inverse_roots = model, roots, np.linalg.inv(roots)
        self.hessian = np.ascontiguousarray(self._in_coordinates(self._in_coordinates(model.left_for_edges()).T))

    def coordinates(self, coefficients: np.ndarray) -> np.ndarray:
        return (self.roots @ coefficients[self.model.block.grouped].reshape(len(self.roots), -1, 1)).ravel()

    def groups(self, coordinates: np.ndarray) -> np.ndarray:
        """… × edges × coefficients."""
        return (self.inverse_roots @ coordinates.reshape(*coordinates.shape[:-1], len(self.roots), -1, 1))[..., 0]

    def gradients(self, gradients: np.ndarray) -> np.ndarray:
        """Rows of gradients, once the free coefficients have followed."""
        free, grouped = self.model.block.free, self.model.block.grouped
        return self._in_coordinates((gradients.take(grouped, 1) - gradients.take(free, 1) @ self.model.profile[1]).T).T

    def minima(
        self, at: np.ndarray, gradient: np.ndarray, thresholds: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For rows of thresholds: where the model around `at` is least, and the squared distance in standard errors."""
        free, grouped = self.model.block.free, self.model.block.grouped
        inverse, following = self.model.profile
        ends, lengths = fista(self.hessian, self.gradients(gradient[None]), thresholds, self.coordinates(at), tolerance)
        best, free_gradient = np.empty((len(thresholds), len(at))), gradient[free]
        alone = inverse @ free_gradient
        unmoved = at[free] + alone + following @ at[grouped]
        for row, groups in zip(best, self.groups(ends).reshape(ends.shape), strict=True):
            row[grouped], row[free] = groups, unmoved - following @ groups
        return best, lengths + alone @ free_gradient

    def _in_coordinates(self, columns: np.ndarray) -> np.ndarray:
        return (self.inverse_roots.mT @ columns.reshape(*self.roots.shape[:2], -1)).reshape(columns.shape)


def solved(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return cho_solve(_factor(matrix), columns, check_finite=False)


def inverse_of(matrix: np.ndarray) -> np.ndarray:
    return _inverse(_factor(matrix)[0])


def _inverse(factor: np.ndarray) -> np.ndarray:
    lower = np.tril(dpotri(factor, lower=True)[0])
    return lower + np.tril(lower, -1).T


def _factor(matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    try:
        return cho_factor(matrix, lower=True, check_finite=False)
    except np.linalg.LinAlgError:  # Rounding, where huge counts meet collinear columns.
        return cho_factor(matrix + np.diag(1e-7 * matrix.diagonal()), lower=True, check_finite=False)
