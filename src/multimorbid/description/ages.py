"""Bands of age, and the standard populations that rates are weighted to."""

from typing import NamedTuple

import numpy as np

BAND = 5
OLDEST_BAND = 90
"""Five-year bands up to 90 and over are those in which standard populations and abridged life tables come."""
_STANDARDS = {
    # The European Standard Population of 2013, in thousands, and the WHO's for 2000 to 2025, in per cent.
    "europe": [5, 5.5, 5.5, 5.5, 6, 6, 6.5, 7, 7, 7, 7, 6.5, 6, 5.5, 5, 4, 2.5, 1.5, 1],
    "who": [
        *(8.86, 8.69, 8.60, 8.47, 8.22, 7.93, 7.61, 7.15, 6.59, 6.04),
        *(5.37, 4.55, 3.72, 2.96, 2.21, 1.52, 0.91, 0.44, 0.195),
    ],
}
_LEAST_COVERED = 0.95
"""A group with no person-time in more of the standard than this leaves is not comparable with the others."""


class AgeBands(NamedTuple):
    edges: np.ndarray
    """Where each band but the first begins. There are none if ages are unknown."""

    @classmethod
    def of(cls, has_ages: bool) -> "AgeBands":
        return cls(np.arange(BAND, OLDEST_BAND + 1 if has_ages else 0, BAND, dtype=float))

    @property
    def size(self) -> int:
        return len(self.edges) + 1

    @property
    def starts(self) -> np.ndarray:
        return np.append(0 if len(self.edges) else np.nan, self.edges)

    @property
    def ends(self) -> np.ndarray:
        return np.append(self.edges, np.nan)


def standard_weights(standard: str, person_years: np.ndarray) -> np.ndarray:
    """A share for each band, given the cohort's person-years in each. Ages that it never reaches are left out."""
    is_own = standard == "cohort" or len(person_years) == 1
    weights = person_years if is_own else np.array(_STANDARDS[standard]) * (person_years > 0)
    return weights / (weights.sum() or 1)


def weights_per_year(weights: np.ndarray, person_years: np.ndarray) -> np.ndarray:
    """What one event adds to a directly standardised rate. Bands are the last axis."""
    usable = weights * (person_years > 0)
    with np.errstate(invalid="ignore"):
        return usable / usable.sum(axis=-1, keepdims=True) / np.where(person_years > 0, person_years, 1)


def covers(weights: np.ndarray, person_years: np.ndarray) -> np.ndarray:
    return (person_years > 0) @ weights >= _LEAST_COVERED
