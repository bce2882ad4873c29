"""Proximal Newton steps with exact gradients, block by block, until the optimality conditions hold."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from multimorbid.compute import map_tasks, resumable
from multimorbid.progression.likelihood import Objective
from multimorbid.progression.optimise.prior import Prior
from multimorbid.progression.optimise.quadratic import Block, GroupPenalty, Lasso, Quadratic, blocks_of

_MOST_PASSES = 100
_ROUNDING = 5e-6  # Of the log-likelihood, for each expected event.
_NOISE, _PASSES_IN_NOISE = 1e-3, 30
"""Along a direction that the data say nothing of, rounding alone can keep a squared step this long."""
_LONGEST_STEP = 2.0
_RESCALE_AFTER, _STALE_AFTER = 0.2, 0.3
_SAMPLED_CONTRACTION = 0.05
"""What a step leaves of the squared distance: one over the points that the information draws for each coefficient."""
_GOOD_CONTRACTION = 0.03
_POOR_CONTRACTION = 0.4
_WORTH_THREADS = 2_000


class Tolerance(NamedTuple):
    """When a block's next step is its last. Distances are squared, and in standard errors."""

    step: float = 0.25
    """The longest last step. It leaves about a hundredth of this."""
    left_each: float = 0.0
    """A longer step is the last too if it should leave no more than this for each coefficient."""


class Newton:
    """Maximises an objective with a prior, less a group penalty. It remembers its last point, so a path is cheap."""

    def __init__(self, objective: Objective, start: np.ndarray, prior: Prior, is_far: bool = False) -> None:
        """From a start that `is_far` from the maximum, the curvature is found only roughly until `straighten`."""
        self.objective, self.blocks, self.prior = objective, blocks_of(objective), prior
        self._at, self._curved_at = start.copy(), start.copy()
        self._fit, self._gradient = np.full(len(self.blocks), np.nan), np.zeros(len(start))
        self.is_far, self._roughly_curved = is_far and objective.rescales, set[int]()
        self._information: dict[int, np.ndarray] = {}
        self.models: dict[int, Quadratic] = {}
        self._lassos: dict[int, Lasso] = {}
        self._penalty: GroupPenalty | None = None
        self._strengths, self._reached = np.ones(1), np.zeros(len(self.blocks), int)
        self._ahead: dict[tuple[int, int], tuple[np.ndarray, float]] = {}
        """By block and strength, a step from the present point. Two cost little more to find than one."""
        self._trial, self._tolerance = start.copy(), Tolerance()
        self.unconverged: list[int] = []
        self.log_likelihood = np.nan
        """At the last maximum, whose final small step is taken on the quadratic model."""

    def adopt(self, wider: "Newton") -> None:
        """Start from the curvature of a solver that has more edges.

        Where it knows a gradient too, start at the best point of its quadratic model, which spares a pass.
        """
        indices = self.objective.structure.indices_in(wider.objective.structure)
        gradient = (wider._gradient - wider.prior.gradient(wider._at))[indices] + self.prior.gradient(0 * self._at)
        for index, block in enumerate(self.blocks):
            around = wider.blocks[index]
            within = indices[block.indices] - around.indices.start
            rows = (wider.models[index].hessian - wider.prior.precision(around.transitions))[within]
            self._information[index] = wider._information[index][np.ix_(within, within)]
            model = self.models[index] = Quadratic(block, rows[:, within] + self.prior.precision(block.transitions))
            if not np.isnan(wider._fit[index]):
                best = model.solve(gradient[block.indices] + rows @ wider._at[around.indices])
                self._at[block.indices] = towards(self._at[block.indices], best)
        self._curved_at = wider._curved_at[indices]
        self.is_far, self._roughly_curved = wider.is_far, set(wider._roughly_curved)

    def replace_prior(self, prior: Prior) -> None:
        (fit, gradient), (old_fit, old_gradient) = (self._log_density(each, self._at) for each in (prior, self.prior))
        self._fit, self._gradient, self.prior = (
            self._fit + fit - old_fit,
            self._gradient + gradient - old_gradient,
            prior,
        )
        self._remodel(list(self.models), self._at, self._gradient)

    def restart(self, start: np.ndarray) -> None:
        """The objective has changed a little, so its value and gradient are to be found again."""
        self._at, self._fit = start.copy(), np.full(len(self.blocks), np.nan)

    def curve(
        self, at: np.ndarray, wanted: Sequence[int], gradient: np.ndarray | None = None, closely: bool = False
    ) -> None:
        """Find these blocks' information afresh. `gradient` is that at `at`, if it is known."""
        if not wanted:
            return
        roughly = self.is_far and not closely

        def information() -> dict[str, np.ndarray]:
            return dict(zip(map(str, wanted), self.objective.information(at, wanted, roughly), strict=True))

        for index in wanted:  # Make room first.
            self.models.pop(index, None)
            self._information.pop(index, None)
        kept = resumable("information", information)
        self._roughly_curved = self._roughly_curved.union(wanted) if roughly else self._roughly_curved - set(wanted)
        for index in wanted:
            indices = self.blocks[index].indices
            self._information[index], self._curved_at[indices] = kept.pop(str(index)), at[indices]
        self._remodel(wanted, at, gradient)

    def is_roughly_curved(self, index: int) -> bool:
        return index in self._roughly_curved

    def straighten(self, maximum: np.ndarray, within: float) -> None:
        """Make every model the information at a point this close to the `maximum`, as standard errors need."""
        stale = [
            index for index in self.models if index in self._roughly_curved or self._drift(index, maximum) > within
        ]
        flat, self.is_far = np.zeros(len(maximum)), False
        self.curve(maximum, stale, flat)
        self._remodel(sorted(set(self.models) - set(stale)), maximum, flat)

    def _remodel(self, wanted: Sequence[int], at: np.ndarray, gradient: np.ndarray | None) -> None:
        of_data = None if gradient is None else gradient - self.prior.gradient(at)
        for index in wanted:
            block, information = self.blocks[index], self._information[index]
            if of_data is not None:
                information = self.objective.rescaled(information, block.indices, of_data)
            self.models[index] = Quadratic(block, information + self.prior.precision(block.transitions))

    def _flags(self, block: Block) -> np.ndarray:
        """Where its lasting effects and windows lie in the vector of coefficients."""
        structure = self.objective.structure
        return structure.edge_indices[block.edges][:, structure.modifier_of == 0]

    def _drift(self, index: int, at: np.ndarray) -> float:
        """How far a block's log rates have moved since its curvature was found: overall, or by any one column."""
        block, hessian, structure = self.blocks[index], self.models[index].hessian, self.objective.structure
        change = at[block.indices] - self._curved_at[block.indices]
        by_flag = np.abs(change[self._flags(block) - block.indices.start]).max(initial=0.0) / (
            10 if self.objective.rescales else 2
        )
        return max(
            np.sqrt(abs(change @ hessian @ change) / hessian[0, 0]),
            by_flag,
            np.abs(change[1 : structure.baseline]).max(initial=0.0) / 2,
        )

    def maximise(self, tolerance: Tolerance, penalty: GroupPenalty | None = None) -> np.ndarray:
        return self.follow(penalty, np.ones(1), tolerance)[0][0]

    def follow(
        self, penalty: GroupPenalty | None, strengths: np.ndarray, tolerance: Tolerance
    ) -> tuple[np.ndarray, np.ndarray]:
        """The maximum under each multiple of the penalty in turn, and the log-likelihood there.

        A block moves on as soon as it is optimal, so one pass over the data serves blocks at different strengths.
        """
        self._begin(penalty, tolerance)
        solutions, fits = np.empty((len(strengths), len(self._at))), np.zeros(len(strengths))
        reached, passes = np.zeros((2, len(self.blocks)), int)
        self._strengths, self._reached = strengths, reached
        fresh, active, remaining = list(range(len(self.blocks))), list[int](), dict[int, float]()
        while fresh or active:
            if fresh:
                remaining |= self._propose(fresh)
                active, passes[fresh] = sorted(active + fresh), 0
            else:
                self._iterate(active, remaining)
                passes[active] += 1
            done = {
                index
                for index in active
                if self._is_last(index, remaining[index])
                or passes[index] >= (_MOST_PASSES if remaining[index] > _NOISE else _PASSES_IN_NOISE)
            }
            for index in sorted(done):
                indices = self.blocks[index].indices
                fits[reached[index]] += self._finish(index, remaining[index])
                solutions[reached[index], indices] = self._trial[indices]
                reached[index] += 1
            fresh = [index for index in active if index in done and reached[index] < len(strengths)]
            active = [index for index in active if index not in done]
        fits -= [self._log_density(self.prior, solution)[0].sum() for solution in solutions]
        self.log_likelihood = float(fits[-1])
        return solutions, fits

    def _begin(self, penalty: GroupPenalty | None, tolerance: Tolerance) -> None:
        everything = list(range(len(self.blocks)))
        if np.isnan(self._fit).any():
            self._fit, self._gradient = self._evaluate(self._at, everything)
        self.curve(self._at, [index for index in everything if index not in self.models], self._gradient)
        self._lassos, self._penalty, self._tolerance, self.unconverged = {}, penalty, tolerance, []

    def _is_last(self, index: int, length: float) -> bool:
        """A step of Δ in a log rate misses the maximum by about Δ² / 2, as well as by the error in the information."""
        if length <= self._tolerance.step or not self._tolerance.left_each:
            return length <= self._tolerance.step
        indices = self.blocks[index].indices
        miss = np.square(self._trial[indices] - self._at[indices]) / 2
        left = _SAMPLED_CONTRACTION * length + self.models[index].hessian.diagonal() @ np.square(miss)
        return bool(left <= self._tolerance.left_each * len(miss))

    def _finish(self, index: int, length: float) -> float:
        """A block's objective after its last step, which it does not take if it failed to converge."""
        indices = self.blocks[index].indices
        if not self._is_last(index, length) and length > _NOISE:
            self._trial[indices], length = self._at[indices], 0.0
            self.unconverged.append(index)
        return self._fit[index] + self._gradient[indices] @ (self._trial[indices] - self._at[indices]) - length / 2

    def _iterate(self, active: list[int], remaining: dict[int, float]) -> None:
        """One pass over the data, which renews how far each block is from optimal."""
        fit, gradient = self._evaluate_trial(active)
        moves = {}
        for index in active:
            indices = self.blocks[index].indices
            gain = fit[index] - self._fit[index] + self._cost(index, self._at) - self._cost(index, self._trial)
            if gain >= -_ROUNDING * (1 + self.models[index].hessian[0, 0]):
                moves[index] = self._trial[indices] - self._at[indices], self._gradient[indices] - gradient[indices]
                self._at[indices], self._gradient[indices] = self._trial[indices], gradient[indices]
                self._fit[index] = fit[index]
            else:
                self._trial[indices] = (2 * self._at[indices] + self._trial[indices]) / 3
        far = [index for index in moves if self.objective.rescales and np.abs(moves[index][0]).max() > _RESCALE_AFTER]
        self._remodel(far, self._at, self._gradient)
        now = self._propose(list(moves))
        going = (index for index in moves if not self._is_last(index, now[index]))
        slow = [index for index in going if now[index] > _GOOD_CONTRACTION * remaining[index]]
        poor = [index for index in slow if now[index] > _POOR_CONTRACTION * remaining[index]]
        stale = [index for index in poor if self._drift(index, self._at) > _STALE_AFTER]
        self.curve(self._at, stale, self._gradient)
        mended = (set(slow) - set(far) | set(poor)) - set(stale)
        for index in mended:
            self.models[index] = _secant(self.models[index], *moves[index])
        remaining |= now | self._propose(sorted(mended | set(stale)))

    def _score(self, at: np.ndarray, wanted: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Of the data alone, once the intercepts in `at` have moved to their best where that costs nothing."""
        return self.objective.levelled(at, wanted, *resumed_score("score", self.objective, at, wanted), self.prior)

    def _evaluate_trial(self, wanted: list[int]) -> tuple[np.ndarray, np.ndarray]:
        return self._evaluate(self._trial, wanted)

    def _evaluate(self, at: np.ndarray, wanted: list[int]) -> tuple[np.ndarray, np.ndarray]:
        fit, gradient = self._score(at, wanted)
        prior_fit, prior_gradient = self._log_density(self.prior, at)
        return fit + prior_fit, gradient + prior_gradient

    def _log_density(self, prior: Prior, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient = prior.gradient(at)
        return self._by_block(gradient * (at - prior.centre)) / 2, gradient

    def _by_block(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, [block.indices.start for block in self.blocks])

    def _cost(self, index: int, at: np.ndarray) -> float:
        """The penalty on a block, at the strength that it has reached."""
        if self._penalty is None or not len(self.blocks[index].grouped):
            return 0.0
        return self._penalty.cost(self.blocks[index], at) * self._strengths[self._reached[index]]

    def _propose(self, wanted: list[int]) -> dict[int, float]:
        """Put each block's next point in the trial vector, and say how far from optimal the present one is."""
        return dict(zip(wanted, map_tasks(self._step, wanted, tiny=len(self._at) <= _WORTH_THREADS), strict=True))

    def _step(self, index: int) -> float:
        indices, reached = self.blocks[index].indices, self._reached[index]
        if (index, reached) not in self._ahead:
            minima = self._minima(index, self._strengths[reached : reached + 2])
            self._ahead |= {(index, reached + later): minimum for later, minimum in enumerate(minima)}
        (best, length), at = self._ahead.pop((index, reached)), self._at[indices]
        self._trial[indices] = towards(at, best) if length > self._tolerance.step else best
        return length

    def _minima(self, index: int, strengths: np.ndarray) -> Iterable[tuple[np.ndarray, float]]:
        """A block's best point on its quadratic model at each strength, and the squared distance to it."""
        model, block = self.models[index], self.blocks[index]
        at, gradient = self._at[block.indices], self._gradient[block.indices]
        if self._penalty is None or not len(block.grouped):
            step = model.solve(gradient)
            return [(at + step, step @ gradient)] * len(strengths)
        if index not in self._lassos or self._lassos[index].model is not model:
            self._lassos[index] = Lasso(model, self._penalty.roots[block.edges.start])
        thresholds = strengths[:, None] * self._penalty.weights[block.edges]
        return zip(*self._lassos[index].minima(at, gradient, thresholds, 1e-6 * self._tolerance.step), strict=True)


def resumed_score(
    name: str, objective: Objective, at: np.ndarray, wanted: Sequence[int], roughly: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    kept = resumable(name, lambda: dict(zip(("fit", "gradient"), objective.score(at, wanted, roughly), strict=True)))
    return kept["fit"], kept["gradient"]


def towards(at: np.ndarray, best: np.ndarray) -> np.ndarray:
    longest = np.abs(best - at).max()
    return at + (best - at) * (_LONGEST_STEP / longest) if longest > _LONGEST_STEP else best


def _secant(model: Quadratic, step: np.ndarray, change: np.ndarray) -> Quadratic:
    """The BFGS update, where the likelihood curved the right way."""
    pushed = model.hessian @ step
    if change @ step <= 0.05 * (pushed @ step):
        return model
    both = np.array([change, pushed])
    hessian = both.T * (np.array([1, -1]) / (both @ step)) @ both
    hessian += model.hessian
    return Quadratic(model.block, hessian)
