"""Changes seen only at visits."""

from collections.abc import Sequence

import numpy as np

from multimorbid.progression.optimise.prior import Prior


class PanelRates:
    """What the panels' objectives share: they take no short cuts."""

    has_rough_score = has_pilot = rescales = False

    def rescaled(self, information: np.ndarray, block: slice, gradient: np.ndarray) -> np.ndarray:
        return information

    def levelled(
        self, at: np.ndarray, wanted: Sequence[int], fit: np.ndarray, gradient: np.ndarray, prior: Prior
    ) -> tuple[np.ndarray, np.ndarray]:
        return fit, gradient

    def growth(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        return np.ones(len(later))
