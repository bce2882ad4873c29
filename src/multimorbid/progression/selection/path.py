"""The path of the adaptive group lasso, cross-validation and resampling, all on the quadratic model of the full fit.

One pass gives the gradient of each of some random groups of people. Any fold or resample is a weighting of those
groups, which moves the model's maximum; its adaptive weights are then its own, so nothing leaks from held-out people.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from multimorbid.compute import map_tasks, resumable
from multimorbid.progression.optimise._fista import fista
from multimorbid.progression.optimise.newton import Newton
from multimorbid.progression.optimise.quadratic import GroupPenalty, Lasso, Quadratic, inverse_of
from multimorbid.settings.progression import ProgressionSettings

_PATH_LENGTH = 30
_LEAST_PENALTY = 0.1
_FEWEST_GROUPS = 40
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
    """For each edge, its number of coefficients, or 0 if it is required."""

    @cached_property
    def covariance(self) -> np.ndarray:
        return inverse_of(self.lasso.hessian)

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

    def wald(self) -> np.ndarray:
        groups = self.best.reshape(len(self.sizes), -1, 1)
        return (groups * np.linalg.solve(_diagonal_blocks(self.covariance, len(self.sizes)), groups)).sum(axis=(1, 2))


class Selection:
    def __init__(self, solver: Newton, full: np.ndarray, required: np.ndarray, settings: ProgressionSettings) -> None:
        """`solver` has the curvature at `full`, the fit with every candidate edge."""
        self._solver, self._full, self._settings = solver, full, settings
        self._size = solver.objective.structure.group
        sizes = np.where(required, 0.0, self._size)
        models = [model for _, model in sorted(solver.models.items()) if len(model.block.grouped)]
        self._blocks = list(map_tasks(partial(self._block, sizes), models))
        self._roots = np.concatenate([block.lasso.roots for block in self._blocks])

    def _block(self, sizes: np.ndarray, model: Quadratic) -> _Block:
        edges = len(sizes[model.block.edges])
        roots = np.tile(np.eye(self._size), (edges, 1, 1))
        if self._settings.group_norm == "information":
            roots = np.linalg.cholesky(_diagonal_blocks(model.profile[2], edges), upper=True)
        lasso = Lasso(model, roots)
        return _Block(lasso, lasso.coordinates(self._full[model.block.places]), sizes[model.block.edges])

    def penalty(self, strength: float) -> GroupPenalty:
        return GroupPenalty(strength * self._weights, self._roots)

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.concatenate([block.weights(block.best) for block in self._blocks])

    def penalties(self, pairs: int) -> np.ndarray:
        """From the penalty that removes every edge, down to the one that holds false edges to their share.

        An edge enters about when its χ² passes the penalty × its size, so the Benjamini-Hochberg cut is a penalty.
        """
        settings = self._settings
        asked = [] if isinstance(settings.penalty, str) else [settings.penalty]
        if settings.penalties:
            return np.unique([*settings.penalties, *asked])[::-1]
        p_values = np.sort(chdtrc(self._size, np.concatenate([block.wald() for block in self._blocks])))
        cuts = settings.false_edges * np.arange(1, len(p_values) + 1) / pairs
        cut = cuts[p_values <= cuts].max(initial=cuts[0])
        lowest = max(min([chdtri(self._size, cut) / self._size, *asked]), _LEAST_PENALTY)
        pulls = np.concatenate([block.norms(block.lasso.hessian @ block.best) for block in self._blocks])
        highest = 1.01 * (pulls / np.where(self._weights > 0, self._weights, np.inf)).max()
        grid = np.geomspace(max(highest, lowest), lowest, _PATH_LENGTH)
        return np.unique([*(float(f"{penalty:.3g}") for penalty in grid), *asked])[::-1]

    def path(self, penalties: np.ndarray) -> Path:
        def walk(block: _Block) -> tuple[np.ndarray, np.ndarray]:
            solutions = block.solve(block.best, penalties)
            return block.lasso.groups(solutions), block.deviance(solutions)

        groups, deviances = zip(*map_tasks(walk, self._blocks, label="Path"), strict=True)
        return Path(penalties, np.concatenate(groups, axis=1), np.sum(deviances, axis=0))

    def held_out_deviance(self, penalties: np.ndarray) -> np.ndarray:
        """Folds × penalties, above that of the full fit."""
        folds = self._settings.folds
        share, scores = 1 / folds, self._group_scores.reshape(-1, folds, len(self._full)).sum(axis=0)

        def validate(block: _Block) -> np.ndarray:
            deviances = []
            for held_out in block.lasso.gradients(scores[:, block.lasso.model.block.places]):
                solutions = block.solve(block.best - block.covariance @ held_out / (1 - share), penalties / (1 - share))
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
            shifts = weights @ block.lasso.gradients(scores[:, block.lasso.model.block.places]) @ block.covariance
            return (block.norms(block.solve(block.best + shifts, np.full(draws, strength))) > 0).mean(axis=0)

        step = partial(map_tasks, resample, self._blocks, label="Stability")
        return resumable("stability", lambda: {"shares": np.concatenate(list(step()))})["shares"]

    @cached_property
    def _group_scores(self) -> np.ndarray:
        groups = self._settings.folds * -(-_FEWEST_GROUPS // self._settings.folds)
        scores = resumable("groups", lambda: {"all": self._solver.objective.group_scores(self._full, groups)})["all"]
        return scores - scores.mean(axis=0)


def _diagonal_blocks(matrix: np.ndarray, count: int) -> np.ndarray:
    size = len(matrix) // count
    return np.einsum("gigj->gij", matrix.reshape(count, size, count, size))
