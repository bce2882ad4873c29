"""Newton's method for a large cohort, where most passes are over a sample of the people."""

from typing import NamedTuple

import numpy as np

from multimorbid.progression.optimise.newton import Newton, Tolerance, resumed_score, towards

_CORRECTION_HOLDS_WITHIN = 0.5
"""Of a log ratio. If the correction moves one by more, the sample has missed people who expect much of its events."""


class _Correction(NamedTuple):
    """What a sample's gradient was at one point, and by how much it fell short of everybody's."""

    rough: np.ndarray
    shortfall: np.ndarray


class SampledNewton(Newton):
    _is_rough = False
    _correction: _Correction | None = None

    def use_rough_score(self) -> None:
        """From now on, score only a sample of the people."""
        self._is_rough = True

    def adopt(self, wider: Newton) -> None:
        """It also uses the rough score as that does."""
        super().adopt(wider)
        if isinstance(wider, SampledNewton):
            indices, self._is_rough = self.objective.structure.indices_in(wider.objective.structure), wider._is_rough
            self._correction = wider._correction and _Correction(*(values[indices] for values in wider._correction))

    def start_on_pilot(self, tolerance: Tolerance) -> None:
        """Get near the maximum with the pilot sample, if there is one and the start is far."""
        if self.is_far and self.objective.has_pilot:
            self._is_rough = True
            self._at, self._is_rough = self.maximise(tolerance), False
            self._score_afresh(list(range(len(self.blocks))))

    def correct_rough_score(self, at: np.ndarray, fit: np.ndarray, gradient: np.ndarray) -> None:
        """Move to `at`, and make the rough score agree with this exact one there. Its error nearby is then tiny."""
        rough = resumed_score("score", self.objective, at, range(len(self.blocks)), roughly=True)[1]
        self._at, self._correction = at.copy(), _Correction(rough, gradient - rough)
        self._fit, self._gradient = map(np.add, (fit, gradient), self._log_density(self.prior, at))
        self._remodel(list(self.models), at, self._gradient)

    def finish_on_everybody(self, corrected_at: np.ndarray, maximum: np.ndarray, tolerance: Tolerance) -> np.ndarray:
        """The `maximum` of the corrected score, with the blocks that ended far from the correction solved exactly."""
        moved = np.abs(maximum - corrected_at)
        far = [
            index
            for index, block in enumerate(self.blocks)
            if index in self.unconverged or moved[self._flags(block)].max(initial=0.0) > _CORRECTION_HOLDS_WITHIN
        ]
        if not far:
            return maximum
        sampled, self._is_rough, self._correction = (self._is_rough, self._correction), False, None
        for indices in (self.blocks[index].indices for index in far):
            self._at[indices] = towards(corrected_at[indices], maximum[indices])
        self._score_afresh(far)
        maximum = self.maximise(tolerance)
        self._is_rough, self._correction = sampled
        return maximum

    def _score_afresh(self, wanted: list[int]) -> None:
        fit, gradient = self._evaluate(self._at, wanted)
        for index in wanted:
            indices = self.blocks[index].indices
            self._fit[index], self._gradient[indices] = fit[index], gradient[indices]
        self._remodel(wanted, self._at, self._gradient)

    def _score(self, at: np.ndarray, wanted: list[int]) -> tuple[np.ndarray, np.ndarray]:
        if not self._is_rough:
            return super()._score(at, wanted)
        fit, gradient = resumed_score("score", self.objective, at, wanted, roughly=True)
        if not self._correction:
            return self.objective.levelled(at, wanted, fit, gradient, self.prior)
        # The events that the sample misses grow and shrink with those that it holds.
        return fit, gradient + self._correction.shortfall * self.objective.growth(self._correction.rough, gradient)

    def _evaluate_trial(self, wanted: list[int]) -> tuple[np.ndarray, np.ndarray]:
        fit, gradient = super()._evaluate_trial(wanted)
        if self._correction:  # The corrected gradient is that of no formula, so it is integrated along the step.
            fit = self._fit + self._by_block((self._gradient + gradient) * (self._trial - self._at)) / 2
        return fit, gradient
