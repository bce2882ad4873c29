"""Changes seen only at visits."""

import numpy as np


class PanelRates:
    """What the panels' objectives share: they take no short cuts."""

    has_rough_score = rescales = False

    def rescaled(self, information: np.ndarray, block: slice, gradient: np.ndarray) -> np.ndarray:
        return information

    def growth(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        return np.ones(len(later))
