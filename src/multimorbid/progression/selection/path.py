"""The path of the adaptive group lasso, cross-validation and resampling, all on the quadratic model of the full fit.

One pass gives the gradient of each of some random groups of people. Any fold or resample is a weighting of those
groups, which moves the model's maximum, and with it the adaptive weights.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from multimorbid.compute import map_tasks, resumable
from multimorbid.progression.optimise._fista import fista
from multimorbid.progression.optimise.newton import Newton
from multimorbid.progression.optimise.quadratic import GroupPenalty, Lasso, Quadratic, solved
from multimorbid.progression.selection.full_fit import FullFit, GroupScores
from multimorbid.settings.progression import ProgressionSettings

_PATH_LENGTH = 30  # Over a thousandfold range, neighbouring penalties then differ by about a quarter.
_LEAST_PENALTY = 0.1
_TOLERANCE = 1e-4


class Path(NamedTuple):
    penalties: np.ndarray
    """Falling."""
    groups: np.ndarray
    """Penalties × edges × coefficients."""
    deviance: np.ndarray
    """Above that of the full fit."""


@dataclass(frozen=True, eq=False)
class _Block:
    """A block with edges, in the coordinates of its lasso."""

    lasso: Lasso
    best: np.ndarray
    sizes: np.ndarray
    """For each edge, its number of coefficients as the penalty counts them, or 0 if it is required."""

    def shifts(self, scores: np.ndarray) -> np.ndarray:
        """How far each row of gradients, in the lasso's coordinates, would move the maximum."""
        return solved(self.lasso.hessian, scores.T).T

    def norms(self, x: np.ndarray) -> np.ndarray:
        return np.linalg.norm(x.reshape(*x.shape[:-1], len(self.sizes), -1), axis=-1)

    def weights(self, best: np.ndarray) -> np.ndarray:
        return self.sizes / np.maximum(self.norms(best), 1e-12)

    def solve(self, best: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """The lasso's solutions for rows of maxima and of penalties; either may be a single one."""
        thresholds = penalties[:, None] * self.weights(best)
        return fista(self.lasso.hessian, best @ self.lasso.hessian, thresholds, np.zeros(len(self.best)), _TOLERANCE)[0]

    def deviance(self, x: np.ndarray) -> np.ndarray:
        return ((x - self.best) @ self.lasso.hessian * (x - self.best)).sum(axis=-1)


class Selection:
    def __init__(self, solver: Newton, full: FullFit, groups: GroupScores, settings: ProgressionSettings) -> None:
        """`solver` has the curvature at the full fit."""
        self._solver, self._fit, self._groups, self._settings = solver, full, groups, settings
        self._full, self._size = full.estimate.coefficients, full.estimate.structure.modifiers
        models = [model for _, model in sorted(solver.models.items()) if len(model.block.grouped)]
        self._blocks = list(map_tasks(self._block, models))

    def _block(self, model: Quadratic) -> _Block:
        """Under the information norm, an edge's size is such that it enters in the order of its p-value."""
        sizes = np.where(self._fit.required[model.block.edges], 0.0, self._size)
        roots = np.tile(np.eye(len(model.block.grouped) // len(sizes)), (len(sizes), 1, 1))
        if by_evidence := self._settings.group_norm == "information":
            roots = np.linalg.cholesky(_diagonal_blocks(model.left_for_edges(), len(sizes)), upper=True)
        lasso = Lasso(model, roots)
        best = lasso.coordinates(self._full[model.block.indices])
        if by_evidence:
            # The floor keeps a high penalty on an edge whose estimate is all but zero.
            squares, evidence = (
                np.square(best).reshape(len(sizes), -1).sum(axis=1),
                self._fit.chi_squares[model.block.edges],
            )
            sizes *= np.maximum(squares, evidence.clip(max=self._size)) / evidence
        return _Block(lasso, best, sizes)

    def solution(self, strength: float) -> np.ndarray:
        """The lasso's coefficients on the quadratic model."""
        coefficients = self._full.copy()
        for block in self._blocks:
            indices, thresholds = block.lasso.model.block.indices, strength * block.weights(block.best)[None]
            at = self._full[indices]
            coefficients[indices] = block.lasso.minima(at, np.zeros(len(at)), thresholds, _TOLERANCE)[0][0]
        return coefficients

    def penalty(self, strength: float) -> GroupPenalty:
        roots = {block.lasso.model.block.edges.start: block.lasso.roots for block in self._blocks}
        return GroupPenalty(strength * self._weights, roots)

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.concatenate([block.weights(block.best) for block in self._blocks])

    def penalties(self) -> np.ndarray:
        """From the penalty that removes every edge, down to the one that holds false edges to their share.

        An edge enters about when its χ² passes the penalty × its size, so the Benjamini-Hochberg cut is a penalty.
        """
        settings = self._settings
        asked = [] if isinstance(settings.penalty, str) else [settings.penalty]
        if settings.penalties:
            return np.unique([*settings.penalties, *asked])[::-1]
        p_values = np.sort(chdtrc(self._size, self._fit.chi_squares))
        cuts = settings.false_edges * np.arange(1, len(p_values) + 1) / self._fit.pairs
        cut = cuts[p_values <= cuts].max(initial=cuts[0])
        lowest = max(min([chdtri(self._size, cut) / self._size, *asked]), _LEAST_PENALTY)
        gradients = np.concatenate([block.norms(block.lasso.hessian @ block.best) for block in self._blocks])
        highest = 1.01 * (gradients / np.where(self._weights > 0, self._weights, np.inf)).max()
        grid = np.geomspace(2 ** np.ceil(np.log2(max(highest, lowest))), lowest, _PATH_LENGTH)
        return np.unique([*(float(f"{penalty:.3g}") for penalty in grid), *asked])[::-1]

    def path(self, penalties: np.ndarray) -> Path:
        def walk(block: _Block) -> tuple[np.ndarray, np.ndarray]:
            solutions = block.solve(block.best, penalties)
            return block.lasso.groups(solutions), block.deviance(solutions)

        solutions, deviances = zip(*map_tasks(walk, self._blocks, label="Path"), strict=True)
        tested = self._fit.estimate.structure.tested
        groups = np.zeros((len(penalties), *tested.shape))
        groups[:, tested] = np.hstack([each.reshape(len(penalties), -1) for each in solutions])
        return Path(penalties, groups, np.sum(deviances, axis=0))

    def held_out_deviance(self, penalties: np.ndarray) -> np.ndarray:
        """Folds × penalties, above that of the full fit."""
        folds = self._settings.folds
        share, scores = 1 / folds, self._group_scores.reshape(-1, folds, len(self._full)).sum(axis=0)

        def validate(block: _Block) -> np.ndarray:
            deviances, gradients = [], block.lasso.gradients(scores[:, block.lasso.model.block.indices])
            for held_out, shift in zip(gradients, block.shifts(gradients), strict=True):
                solutions = block.solve(block.best - shift / (1 - share), penalties / (1 - share))
                deviances.append(share * block.deviance(solutions) - 2 * (solutions - block.best) @ held_out)
            return np.array(deviances)

        step = partial(map_tasks, validate, self._blocks, label="Cross-validation")
        return resumable("validation", lambda: {"deviance": np.sum(list(step()), axis=0)})["deviance"]

    def stability(self, strength: float) -> np.ndarray:
        """For each edge, the share of bootstrap resamples in which this penalty selects it."""
        scores, draws = self._group_scores, self._settings.stability_draws
        rng = np.random.default_rng(self._settings.seed)
        weights = rng.multinomial(len(scores), np.full(len(scores), 1 / len(scores)), draws)

        def resample(block: _Block) -> np.ndarray:
            shifts = weights @ block.shifts(block.lasso.gradients(scores[:, block.lasso.model.block.indices]))
            return (block.norms(block.solve(block.best + shifts, np.full(draws, strength))) > 0).mean(axis=0)

        step = partial(map_tasks, resample, self._blocks, label="Stability")
        return resumable("stability", lambda: {"shares": np.concatenate(list(step()))})["shares"]

    @cached_property
    def _group_scores(self) -> np.ndarray:
        return self._groups.deviations(self._full)


def _diagonal_blocks(matrix: np.ndarray, count: int) -> np.ndarray:
    size = len(matrix) // count
    return np.einsum("gigj->gij", matrix.reshape(count, size, count, size))
