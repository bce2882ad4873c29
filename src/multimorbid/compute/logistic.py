"""Logistic regression by Newton's method. scikit-learn's costs more to import than this does to run."""

import numpy as np
from scipy.special import expit

_MOST_STEPS = 50
_LONGEST_STEP = 2.0


def fit_logistic(
    terms: np.ndarray,
    cases: np.ndarray,
    trials: np.ndarray,
    start: np.ndarray,
    *,
    tolerance: float,
    offset: np.ndarray | float = 0.0,
    ridge: float = 0.0,
) -> tuple[np.ndarray, bool]:
    """The coefficients of `terms` × rows, and whether they converged. The first is the intercept, and has no ridge.

    `cases` and `trials` may be weights.
    """
    precision, coefficients = np.append(0.0, np.full(len(terms) - 1, ridge)), start.astype(float)
    for _ in range(_MOST_STEPS):
        chance = expit(offset + coefficients @ terms)
        expected = trials * chance
        information = (terms * (expected * (1 - chance))) @ terms.T + np.diag(precision + 1e-9)
        step = np.linalg.solve(information, terms @ (cases - expected) - precision * coefficients)
        coefficients += step / max(np.abs(step).max() / _LONGEST_STEP, 1.0)
        if np.abs(step).max() < tolerance:
            return coefficients, True
    return coefficients, False
