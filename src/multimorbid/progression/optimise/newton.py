"""Proximal Newton steps with exact gradients, block by block, until the optimality conditions hold."""

from collections.abc import Iterable, Sequence

import numpy as np

from multimorbid.compute import map_tasks, resumable
from multimorbid.progression.design.structure import Objective
from multimorbid.progression.optimise.quadratic import GroupPenalty, Lasso, Quadratic, blocks_of

TOLERANCE = 0.25
"""On the squared length, in standard errors, of the step that a block's optimality conditions still ask for.

That last step is taken too, and leaves about a hundredth of this.
"""
_MOST_PASSES = 100
_ROUNDING = 1e-6
_LONGEST_STEP = 2.0
_STALE_AFTER = 0.3
_GOOD_CONTRACTION = 0.03
_POOR_CONTRACTION = 0.15
_WORTH_THREADS = 2_000


class Newton:
    """Maximises an objective less a ridge and a group penalty. It remembers its last point, so a path is cheap."""

    def __init__(self, objective: Objective, start: np.ndarray, ridge: np.ndarray, centre: np.ndarray) -> None:
        self.objective, self.blocks = objective, blocks_of(objective)
        self._ridge, self._centre = ridge, centre
        self._at, self._curved_at = start.copy(), start.copy()
        self._fit, self._gradient = np.full(len(self.blocks), np.nan), np.zeros(len(start))
        self.models: dict[int, Quadratic] = {}
        self._lassos: dict[int, Lasso] = {}
        self._penalty: GroupPenalty | None = None
        self._strengths, self._reached = np.ones(1), np.zeros(len(self.blocks), int)
        self._ahead: dict[tuple[int, int], tuple[np.ndarray, float]] = {}
        """By block and strength, a step from the present point. Two cost little more to find than one."""
        self._bent: set[int] = set()
        self._trial, self._tolerance = start.copy(), TOLERANCE
        self.unconverged: list[int] = []
        self.log_likelihood = np.nan
        """At the last maximum, whose final small step is taken on the quadratic model."""

    def adopt(self, wider: "Newton", places: np.ndarray) -> None:
        """Start from the curvature of a solver that has these coefficients at `places`, and the same ridge.

        Where it knows a gradient too, start at the best point of its quadratic model, which spares a pass.
        """
        for index, block in enumerate(self.blocks):
            theirs = wider.blocks[index].places
            within = places[block.places] - theirs.start
            rows = wider.models[index].hessian[within]
            model = self.models[index] = Quadratic(block, rows[:, within])
            if not np.isnan(wider._fit[index]):
                best = model.solve(wider._gradient[theirs][within] + rows @ wider._at[theirs])
                self._at[block.places] = _towards(self._at[block.places], best)
        self._curved_at, self._bent = wider._curved_at[places], set(wider._bent)

    def curve(self, at: np.ndarray, wanted: Sequence[int]) -> None:
        """Renew these blocks' quadratic models."""
        if not wanted:
            return
        kept = resumable(
            "information", lambda: dict(zip(map(str, wanted), self.objective.information(at, wanted), strict=True))
        )
        for index in wanted:
            places = self.blocks[index].places
            self.models[index] = Quadratic(self.blocks[index], kept.pop(str(index)) + np.diag(self._ridge[places]))
            self._curved_at[places] = at[places]
            self._bent.discard(index)

    def straighten(self, at: np.ndarray, within: float) -> None:
        """Make every model the information at a point this close to `at`, as standard errors need."""
        self.curve(at, [index for index in self.models if index in self._bent or self._drift(index, at) > within])

    def _drift(self, index: int, at: np.ndarray) -> float:
        """How far a block's log rates have moved since its curvature was found: overall, or with any one parent."""
        (places, _, _, grouped), hessian = self.blocks[index], self.models[index].hessian
        change = at[places] - self._curved_at[places]
        by_parent = np.abs(change[grouped[:: self.objective.structure.group]]).max(initial=0.0)
        return max(np.sqrt(abs(change @ hessian @ change) / hessian[0, 0]), by_parent / 2)

    def maximise(self, penalty: GroupPenalty | None = None, tolerance: float = TOLERANCE) -> np.ndarray:
        return self.follow(penalty, np.ones(1), tolerance)[0][0]

    def follow(
        self, penalty: GroupPenalty | None, strengths: np.ndarray, tolerance: float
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
            done = {index for index in active if remaining[index] <= tolerance or passes[index] == _MOST_PASSES}
            for index in sorted(done):
                places = self.blocks[index].places
                fits[reached[index]] += self._finish(index, remaining[index])
                solutions[reached[index], places] = self._trial[places]
                reached[index] += 1
            fresh = [index for index in active if index in done and reached[index] < len(strengths)]
            active = [index for index in active if index not in done]
        self.log_likelihood = float(fits[-1])
        return solutions, fits

    def _begin(self, penalty: GroupPenalty | None, tolerance: float) -> None:
        everything = list(range(len(self.blocks)))
        if np.isnan(self._fit).any():
            self._fit, self._gradient = self._evaluate(self._at, everything)
        self.curve(self._at, [index for index in everything if index not in self.models])
        self._lassos, self._penalty, self._tolerance, self.unconverged = {}, penalty, tolerance, []

    def _finish(self, index: int, length: float) -> float:
        """A block's log-likelihood after its last step, which it does not take if it failed to converge."""
        places = self.blocks[index].places
        if length > self._tolerance:
            self._trial[places], length = self._at[places], 0.0
            self.unconverged.append(index)
        ridge = self._ridge[places] @ np.square(self._trial[places] - self._centre[places])
        return (
            self._fit[index] + self._gradient[places] @ (self._trial[places] - self._at[places]) + (ridge - length) / 2
        )

    def _iterate(self, active: list[int], remaining: dict[int, float]) -> None:
        """One pass over the data, which renews how far each block is from optimal."""
        fit, gradient = self._evaluate(self._trial, active)
        moves, gains = {}, fit - self._fit + self._costs(self._at) - self._costs(self._trial)
        for index in active:
            places = self.blocks[index].places
            if gains[index] >= -_ROUNDING * (1 + abs(fit[index])):
                moves[index] = self._trial[places] - self._at[places], self._gradient[places] - gradient[places]
                self._at[places], self._gradient[places] = self._trial[places], gradient[places]
                self._fit[index] = fit[index]
            else:
                self._trial[places] = (2 * self._at[places] + self._trial[places]) / 3
        now = self._propose(list(moves))
        slow = [index for index in moves if now[index] > max(_GOOD_CONTRACTION * remaining[index], self._tolerance)]
        poor = (index for index in slow if now[index] > _POOR_CONTRACTION * remaining[index])
        stale = [index for index in poor if self._drift(index, self._at) > _STALE_AFTER]
        self.curve(self._at, stale)
        for index in set(slow) - set(stale):
            self.models[index] = _secant(self.models[index], *moves[index])
            self._bent.add(index)
        remaining |= now | self._propose(slow)

    def _evaluate(self, at: np.ndarray, wanted: list[int]) -> tuple[np.ndarray, np.ndarray]:
        kept = resumable("score", lambda: dict(zip(("fit", "gradient"), self.objective.score(at, wanted), strict=True)))
        pull = self._ridge * (at - self._centre)
        ridge = np.add.reduceat(pull * (at - self._centre), [block.places.start for block in self.blocks])
        return kept["fit"] - ridge / 2, kept["gradient"] - pull

    def _costs(self, at: np.ndarray) -> np.ndarray:
        """The penalty on each block, at the strength that it has reached."""
        if self._penalty is None:
            return np.zeros(len(self.blocks))
        structure = self.objective.structure
        block = np.searchsorted(self.objective.blocks, structure.edge_owner, side="right") - 1
        costs = np.bincount(block, self._penalty.costs(at[structure.edge_places]), len(self.blocks))
        return costs * self._strengths.take(self._reached, mode="clip")

    def _propose(self, wanted: list[int]) -> dict[int, float]:
        """Put each block's next point in the trial vector, and say how far from optimal the present one is."""
        return dict(zip(wanted, map_tasks(self._step, wanted, tiny=len(self._at) <= _WORTH_THREADS), strict=True))

    def _step(self, index: int) -> float:
        places, reached = self.blocks[index].places, self._reached[index]
        if (index, reached) not in self._ahead:
            minima = self._minima(index, self._strengths[reached : reached + 2])
            self._ahead |= {(index, reached + later): minimum for later, minimum in enumerate(minima)}
        (best, length), at = self._ahead.pop((index, reached)), self._at[places]
        self._trial[places] = _towards(at, best) if length > self._tolerance else best
        return length

    def _minima(self, index: int, strengths: np.ndarray) -> Iterable[tuple[np.ndarray, float]]:
        """A block's best point on its quadratic model at each strength, and the squared distance to it."""
        model = self.models[index]
        places, edges, _, grouped = model.block
        at, gradient = self._at[places], self._gradient[places]
        if self._penalty is None or not len(grouped):
            step = model.solve(gradient)
            return [(at + step, step @ gradient)] * len(strengths)
        if index not in self._lassos or self._lassos[index].model is not model:
            self._lassos[index] = Lasso(model, self._penalty.roots[edges])
        thresholds = strengths[:, None] * self._penalty.weights[edges]
        return zip(*self._lassos[index].minima(at, gradient, thresholds, 1e-6 * self._tolerance), strict=True)


def _towards(at: np.ndarray, best: np.ndarray) -> np.ndarray:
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
